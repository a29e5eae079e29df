package cli

import (
	"encoding"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// rule is a field of acl.Rules, as the command line sets and lifts it.
type rule struct {
	flag string
	// field is the address of the field. Its value may be a bool, a string, a
	// number or an encoding.TextUnmarshaler.
	field any
	usage string
}

// rulesOf has a line for each field of acl.Rules.
func rulesOf(r *acl.Rules) []rule {
	return []rule{
		{"strategy", &r.Strategy, ""}, // It takes several flags: see strategyFlags.
		{"owner", &r.Owner, "only this `agent` may change the facts"},
		{"append-only", &r.AppendOnly, "every write is an entry that stands, and none can be replaced or removed"},
		{"retention", &r.Retention, "erase content this `long` after it was superseded or expired, as in 30d"},
		{"governed", &r.Governed, "every write is a proposal, and reads show only what is approved and still valid"},
		{"audit-reads", &r.AuditReads, "note in the log who reads what, for admins to see"},
		{"allow-credentials", &r.AllowCredentials, "let writes hold private keys and tokens"},
		{"transitive", &r.Transitive, "with --predicate: infer a to c from a to b and b to c"},
		{"symmetric", &r.Symmetric, "with --predicate: infer b to a from a to b"},
		{"inverse", &r.Inverse, "with --predicate: this `predicate` says the same the other way round"},
	}
}

func (r rule) pointer() reflect.Value { return reflect.ValueOf(r.field).Elem() }

// lift points the field at a zero value, and returns that pointer.
func (r rule) lift() any {
	r.pointer().Set(reflect.New(r.pointer().Type().Elem()))
	return r.pointer().Interface()
}

func (r rule) isSwitch() bool { return r.pointer().Type().Elem().Kind() == reflect.Bool }

func (r rule) set(text string) error {
	if text == "" { // An unset shell variable must not lift a restriction.
		return errors.New("it is empty; --lift takes a rule away")
	}
	value := r.lift()
	if t, ok := value.(encoding.TextUnmarshaler); ok {
		return t.UnmarshalText([]byte(text))
	}
	if v := r.pointer().Elem(); v.Kind() == reflect.String {
		v.SetString(text)
		return nil
	}
	return json.Unmarshal([]byte(text), value)
}

// strategyFlags adds the flags that describe a strategy. The function returns it,
// or nil if none of them was given.
func strategyFlags(cmd *cobra.Command) func() (*crdt.Strategy, error) {
	var s crdt.Strategy
	flags := cmd.Flags()
	flags.StringVar(&s.Name, "strategy", "", "settle rival claims by this `name`: "+strings.Join(crdt.Strategies(), ", ")+" or func:NAME")
	flags.Func("half-life", "with confidence: halve a claim's score for each such `span` of age, as in 12h or 30d", func(text string) error {
		return s.HalfLife.UnmarshalText([]byte(text))
	})
	flags.StringSliceVar(&s.Sources, "sources", nil, "with freshest: only claims from these `sources` can win, with commas between")
	flags.StringSliceVar(&s.Authority, "authority", nil, "with authority: these `agents` and role:NAME win, the highest first, with commas between")
	return func() (*crdt.Strategy, error) {
		switch {
		case !slices.ContainsFunc([]string{"strategy", "half-life", "sources", "authority"}, flags.Changed):
			return nil, nil
		case s.Name == "":
			return nil, usage(cmd, "--strategy needs a name, and --half-life, --sources and --authority go with it")
		}
		return &s, s.Check()
	}
}

func namespaceCommand(a *app) *cobra.Command {
	cmd := parent("namespace", "Set and list the rules of namespaces", namespaceSetCommand(a), namespaceListCommand(a))
	cmd.Example = `  peerd namespace set facts --strategy vote
  peerd namespace list`
	return cmd
}

func namespaceSetCommand(a *app) *cobra.Command {
	var in httpapi.RulesRequest
	var lifted, names []string
	cmd := &cobra.Command{
		Use:   "set NAMESPACE",
		Short: "Change the rules of a namespace, or of one predicate in it",
		Long: `Change the rules of a namespace, or of one predicate in it, on every peer. It takes an admin.

Rules that are not named stay as they are. A predicate has its namespace's rules
wherever it has none of its own.`,
		Example: `  peerd namespace set facts --strategy confidence --half-life 30d
  peerd namespace set facts --predicate has_budget --strategy authority --authority finance,role:lead
  peerd namespace set rooms --consistency locked
  peerd namespace set tasks --predicate status --owner supervisor
  peerd namespace set tasks --predicate evidence --append-only
  peerd namespace set tasks --predicate status --lift owner`,
		Args: arguments(1, 1),
	}
	flags, rules := cmd.Flags(), rulesOf(&in.Rules)
	flags.StringVar(&in.Predicate, "predicate", "", "change the rules of this `predicate` only")
	flags.StringVar((*string)(&in.Consistency), "consistency", "", "declare its `level` before the first write, for good: eventual, optimistic or locked")
	strategy := strategyFlags(cmd)
	for _, r := range rules {
		switch names = append(names, r.flag); {
		case r.usage == "":
		case r.isSwitch():
			flags.BoolFunc(r.flag, r.usage, r.set)
		default:
			flags.Func(r.flag, r.usage, r.set)
		}
	}
	flags.StringSliceVar(&lifted, "lift", nil, "take away these `rules`: "+strings.Join(names, ", "))

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if in.Strategy, err = strategy(); err != nil {
			return err
		}
		for _, name := range lifted {
			switch i := slices.Index(names, name); {
			case i < 0:
				return usage(cmd, "--lift takes %s, not %q", strings.Join(names, ", "), name)
			case flags.Changed(name):
				return usage(cmd, "%s is both set and lifted", name)
			default:
				rules[i].lift()
			}
		}
		if flags.Changed("predicate") && in.Predicate == "" {
			return usage(cmd, "--predicate is empty")
		}
		if err := in.Check(); err != nil {
			return err
		}
		if in.Rules == (acl.Rules{}) && in.Consistency == "" {
			return usage(cmd, "name a rule to set or to lift")
		}
		if in.Namespace, err = crdt.Namespace(args[0]); err != nil {
			return err
		}
		// No agent can be named in a network that is yet to be founded.
		a.mayFound = in.Owner == nil && (in.Strategy == nil || in.Strategy.Authority == nil)
		return show(cmd.Context(), a, post("/api/namespaces", in), func(n peer.Namespace) { a.printNamespaces(n) })
	}
	return cmd
}

func namespaceListCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:     "list [PATTERN]",
		Short:   "List the namespaces that the agent may read, with their rules",
		Example: `  peerd namespace list 'facts/*'`,
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r := get("/api/namespaces", "namespace", argument(args, 0))
			return list(cmd.Context(), a, r, pages, "namespaces", func(page httpapi.NamespacePage) { a.printNamespaces(page.Namespaces...) })
		},
	}
	pages.flags(cmd)
	return cmd
}

func (a *app) printNamespaces(namespaces ...peer.Namespace) {
	rows := [][]string{{"NAMESPACE", "PREDICATE", "FACTS", "CONSISTENCY", "RULES"}}
	for _, n := range namespaces {
		rows = append(rows, []string{n.Name, "", strconv.Itoa(n.Facts), string(n.Consistency), n.Rules.String()})
		for _, predicate := range slices.Sorted(maps.Keys(n.Predicates)) {
			rows = append(rows, []string{n.Name, predicate, "", "", n.Predicates[predicate].String()})
		}
	}
	a.table(rows)
}
