package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// graphFlags are those that go with each kind of query, besides the ones for all.
var graphFlags = map[string][]string{
	"a pattern": {"subject", "predicate", "object", "stated", "depth", "format"},
	"NODE":      {"to", "predicate", "directed", "depth", "format"},
	"--ask":     {"ask", "depth", "format"},
	"--central": {"central", "predicate"},
}

func graphCommand(a *app) *cobra.Command {
	var ask httpapi.KnowledgeRequest
	cmd := &cobra.Command{
		Use:   "graph [NODE]",
		Short: "Query the facts as a graph, or draw it",
		Long: `Query the facts as a graph, or draw it.

With no NODE it lists the facts that fit a pattern, with those that follow from
predicates set --transitive, --symmetric or --inverse. With one it lists the facts
around that node, or with --to those on a shortest path.`,
		Example: `  peerd graph --subject Paris --predicate located_in
  peerd graph Alice --depth 2 --format dot | dot -Tsvg > alice.svg
  peerd graph Alice --to Project_Alpha --format mermaid
  peerd graph --ask 'what does Alice work on' --threshold 0.5
  peerd graph --central --limit 10`,
		Args: arguments(0, 1),
	}
	flags := cmd.Flags()
	scopeFlag(cmd, &ask.Namespace)
	leaseFlag(cmd, &ask.Lease)
	subject := flags.String("subject", "", "only facts with this `subject`")
	predicate := flags.String("predicate", "", "only facts with this `predicate`")
	object := flags.String("object", "", "only facts with this `object`")
	stated := flags.Bool("stated", false, "leave out inferred facts")
	to := flags.String("to", "", "find a shortest path from NODE to this `node`")
	directed := flags.Bool("directed", false, "from NODE, follow facts only from subject to object")
	flags.StringVar(&ask.Query, "ask", "", "start from the facts that match these `words`")
	central := flags.Bool("central", false, "rank the nodes by PageRank")
	depth := flags.Int("depth", 0, "the most facts in a path (default: 1 around NODE, 2 with --ask, else any)")
	flags.Float64Var(&ask.Threshold, "threshold", 0, "the least confidence, multiplied along a path")
	flags.IntVar(&ask.Limit, "limit", 0, "the most to print (default 1000, or 100 with --ask)")
	format := flags.String("format", "table", "`format`: table, dot or mermaid")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given := func(flag string) string {
			return map[bool]string{true: flags.Lookup(flag).Value.String()}[flags.Changed(flag)]
		}
		query := func(path string, more ...string) request {
			return get(path, append(more, "namespace", ask.Namespace, "predicate", *predicate,
				"depth", given("depth"), "confidence_threshold", given("threshold"), "limit", given("limit"), "lease", given("lease"))...)
		}
		kind, r := "a pattern", query("/api/graph", "subject", *subject, "object", *object, "stated", strconv.FormatBool(*stated))
		switch {
		case len(args) > 0 && flags.Changed("to"):
			kind, r = "NODE", query("/api/graph/path", "node", args[0], "to", *to, "directed", strconv.FormatBool(*directed))
		case len(args) > 0:
			kind, r = "NODE", query("/api/graph/neighbours", "node", args[0], "directed", strconv.FormatBool(*directed))
		case flags.Changed("ask"):
			if flags.Changed("depth") {
				ask.Depth = depth
			}
			kind, r = "--ask", post("/api/knowledge/query", ask)
		case *central:
			kind, r = "--central", query("/api/graph/central")
		}
		for _, flag := range []string{"subject", "predicate", "object", "stated", "to", "directed", "ask", "central", "depth", "format"} {
			if flags.Changed(flag) && !slices.Contains(graphFlags[kind], flag) {
				return usage(cmd, "--%s does not go with %s", flag, kind)
			}
		}
		draw := map[string]func(peer.Subgraph){"table": a.printEdges, "dot": a.printDOT, "mermaid": a.printMermaid}[*format]
		switch {
		case draw == nil:
			return usage(cmd, "--format is %q, and must be table, dot or mermaid", *format)
		case *central:
			return show(cmd.Context(), a, r, a.printCentral)
		}
		return show(cmd.Context(), a, r, func(g peer.Subgraph) {
			if draw(g); g.Truncated {
				a.warn("there may be more: narrow the query, or raise --limit")
			}
		})
	}
	return cmd
}

func (a *app) printCentral(c peer.Centrality) {
	rows := [][]string{{"RANK", "IN", "OUT", "NODE"}}
	for _, n := range c.Nodes {
		rows = append(rows, []string{rounded(n.Rank), strconv.Itoa(n.In), strconv.Itoa(n.Out), n.Name})
	}
	a.results(rows, false, c.Incomplete)
	if a.warnIfStale(c.Stale); c.Truncated {
		a.warn("only part of the graph was counted: narrow it with --namespace or --predicate")
	}
}

func (a *app) printEdges(g peer.Subgraph) {
	rows := [][]string{{"SUBJECT", "PREDICATE", "OBJECT", "CONFIDENCE", "SUPPORT", "NAMESPACE", "HOW"}}
	for _, e := range g.Facts {
		how, steps := "after ", e.Path[:len(e.Path)-1]
		if e.Inferred {
			how, steps = "inferred from ", e.Path
		}
		var told []string
		for _, s := range steps {
			told = append(told, s.Subject+" "+s.Predicate+" "+s.Object)
		}
		if how += strings.Join(told, ", "); len(steps) == 0 {
			how = "stated"
		}
		rows = append(rows, []string{e.Subject, e.Predicate, e.Object, rounded(e.Confidence), strconv.Itoa(e.Support), e.Namespace, how})
	}
	a.results(rows, false, g.Incomplete)
	a.warnIfStale(g.Stale)
}

// drawing is the lines of a format, with a node's number and label, or with an
// edge's two numbers and label.
type drawing struct {
	node, stated, inferred string
	quote                  func(string) string
}

// draw names nodes by number, so that a user's text is only ever a quoted label.
func (a *app) draw(g peer.Subgraph, d drawing) {
	const longestLabel = 80
	label := func(text string) string {
		if runes := []rune(text); len(runes) > longestLabel {
			text = string(runes[:longestLabel]) + "…"
		}
		return d.quote(escape(text))
	}
	numbers := map[string]int{}
	node := func(name string) int {
		if name = crdt.Normalize(name); numbers[name] == 0 {
			numbers[name] = len(numbers) + 1
			a.writeLine(fmt.Sprintf(d.node, numbers[name], label(name)))
		}
		return numbers[name]
	}
	for _, e := range g.Facts {
		line, text := d.stated, e.Predicate
		if e.Inferred {
			line = d.inferred
		}
		if e.Confidence < 1 {
			text += " " + rounded(e.Confidence)
		}
		if e.Support > 1 {
			text += fmt.Sprintf(" (%d agents)", e.Support)
		}
		a.writeLine(fmt.Sprintf(line, node(e.Subject), node(e.Object), label(text)))
	}
}

func (a *app) printDOT(g peer.Subgraph) {
	a.writeLine("digraph facts {")
	a.draw(g, drawing{
		`  n%d [label="%s"];`, `  n%d -> n%d [label="%s"];`, `  n%d -> n%d [label="%s", style=dashed];`,
		strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace,
	})
	a.writeLine("}")
}

func (a *app) printMermaid(g peer.Subgraph) {
	a.writeLine("flowchart LR")
	a.draw(g, drawing{`  n%d["%s"]`, `  n%d -->|"%[3]s"| n%[2]d`, `  n%d -.->|"%[3]s"| n%[2]d`, func(text string) string {
		// Mermaid reads HTML, Markdown and directives even within quotes.
		var quoted strings.Builder
		for _, r := range text {
			if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,()", r) {
				quoted.WriteRune(r)
			} else {
				fmt.Fprintf(&quoted, "#%d;", r)
			}
		}
		return cmp.Or(quoted.String(), " ")
	}})
}
