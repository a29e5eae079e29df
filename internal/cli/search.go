package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/embeddings"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// anyWords is the most arguments of a command that takes a text unquoted.
const anyWords = 1 << 16

func searchCommand(a *app) *cobra.Command {
	var in httpapi.SearchRequest
	cmd := &cobra.Command{
		Use:   "search QUERY",
		Short: "Find facts and memories by their words, best first",
		Example: `  peerd search Project_Alpha budget
  peerd search 'who works on the API' --namespace 'facts/*' --limit 5`,
		Args: arguments(1, anyWords),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Query = strings.Join(args, " ")
			return show(cmd.Context(), a, post("/api/search", in), func(found peer.Found) {
				rows := [][]string{{"SCORE", "NAMESPACE", "SUBJECT", "PREDICATE", "OBJECT"}}
				for _, hit := range found.Facts {
					if hit.Dispute != "" {
						hit.Object = "(disputed: " + hit.Dispute + ")"
					}
					rows = append(rows, []string{rounded(hit.Score), hit.Namespace, hit.Subject, hit.Predicate, hit.Object})
				}
				a.results(rows, found.TextOnly, found.Incomplete)
				a.warnIfStale(found.Stale)
			})
		},
	}
	flags := cmd.Flags()
	scopeFlag(cmd, &in.Namespace)
	leaseFlag(cmd, &in.Lease)
	flags.StringArrayVar(&in.Kinds, "kind", nil, "only claims of this `kind`; repeats")
	flags.IntVar(&in.Limit, "limit", 20, "the most to print")
	return cmd
}

func scopeFlag(cmd *cobra.Command, pattern *string) {
	cmd.Flags().StringVar(pattern, "namespace", "", "only in the namespaces that match this `pattern`")
}

func rounded(x float64) string { return fmt.Sprintf("%.3g", x) }

const textOnlyWarning = "the embeddings endpoint failed, so only words were used"

// results prints a table under its heading, and what the reader should know of it.
func (a *app) results(rows [][]string, textOnly, incomplete bool) {
	if len(rows) > 1 {
		a.table(rows)
	} else {
		a.warn("nothing was found")
	}
	if textOnly {
		a.warn(textOnlyWarning)
	}
	if incomplete {
		a.warn("some writes cannot be read here yet, so there may be more")
	}
}

// embedding is the flags that name an embeddings endpoint. They count in the
// process that has the directory open.
type embedding struct{ url, model string }

func (e *embedding) flags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&e.url, "embeddings-url", "", "embed writes and queries at this OpenAI-compatible `URL`; any key goes in PEERD_EMBEDDINGS_KEY")
	flags.StringVar(&e.model, "embeddings-model", "", "`name` of the model there")
}

// embedder returns the option that those flags ask for.
func (a *app) embedder() (peer.Option, error) {
	switch e := a.embedding; {
	case e.url == "" && e.model == "":
		return peer.WithEmbedder(nil), nil
	case e.url == "" || e.model == "":
		return nil, errors.New("embeddings need both --embeddings-url and --embeddings-model")
	}
	client, err := embeddings.New(a.embedding.url, a.embedding.model, a.Getenv("PEERD_EMBEDDINGS_KEY"))
	return peer.WithEmbedder(client), err
}

func feedbackCommand(a *app) *cobra.Command {
	var wrong bool
	cmd := &cobra.Command{
		Use:   "feedback NAMESPACE SUBJECT PREDICATE OBJECT",
		Short: "Say that a value turned out right, which rates the agents that claimed it or another",
		Long: `Say that a value turned out right, which rates the agents that claimed it or another.

It leaves the slot as it is. A namespace set to --strategy learned weighs claims by the ratings.`,
		Example: `  peerd feedback facts Project_Alpha has_budget '$150,000'
  peerd feedback facts Project_Alpha has_budget '$100,000' --wrong`,
		Args: arguments(4, 4),
		RunE: func(cmd *cobra.Command, args []string) error {
			in := httpapi.FeedbackRequest{Namespace: args[0], Subject: args[1], Predicate: args[2], Object: args[3], Right: new(!wrong)}
			return show(cmd.Context(), a, post("/api/feedback", in), func(crdt.Result) {
				a.printf("noted; `peerd reliability %s` shows the ratings", in.Namespace)
			})
		},
	}
	cmd.Flags().BoolVar(&wrong, "wrong", false, "it turned out wrong instead")
	return cmd
}

func reliabilityCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "reliability NAMESPACE",
		Short:   "List what feedback has found of each agent",
		Example: `  peerd reliability facts`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd.Context(), a, get("/api/reliability", "namespace", args[0]), func(out httpapi.Reliabilities) {
				rows := [][]string{{"AGENT", "RATED", "RIGHT", "ACCURACY"}}
				for _, r := range out.Agents {
					rows = append(rows, []string{r.Agent, strconv.Itoa(r.Rated), strconv.Itoa(r.Right), rounded(r.Accuracy)})
				}
				a.results(rows, false, false)
			})
		},
	}
}
