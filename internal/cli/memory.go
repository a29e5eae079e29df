package cli

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/memory"
)

func memoryCommand(a *app) *cobra.Command {
	cmd := parent("memory", "Remember and recall things in words",
		memoryStoreCommand(a), memoryRetrieveCommand(a), memoryGetCommand(a), memoryForgetCommand(a),
		memoryConsolidateCommand(a), memoryFeedbackCommand(a), memoryTransferCommand(a))
	cmd.Example = `  peerd memory store 'Alice prefers short reports'
  peerd memory retrieve 'how does Alice like her reports'`
	a.tierFlags(cmd.PersistentFlags())
	return cmd
}

// tierFlags count in the process that has the directory open.
func (a *app) tierFlags(flags *pflag.FlagSet) {
	c, d := &a.tiers, memory.Defaults()
	flags.IntVar(&c.WorkingItems, "working-items", d.WorkingItems, "the most working memories of an agent")
	flags.DurationVar(&c.WorkingSpan, "working-span", d.WorkingSpan, "how long each is kept")
	flags.IntVar(&c.ShortTermItems, "short-term-items", d.ShortTermItems, "the most short-term memories of an agent")
	flags.DurationVar(&c.ShortTermSpan, "short-term-span", d.ShortTermSpan, "how long each is kept")
	flags.Float64Var(&c.ShortTermFrom, "short-term-from", d.ShortTermFrom, "the least `importance` of a short-term memory")
	flags.Float64Var(&c.LongTermFrom, "long-term-from", d.LongTermFrom, "the least `importance` of a long-term memory")
	flags.StringVar(&c.Collective, "collective", d.Collective, "the `namespace` of the collective tier")
	flags.DurationVar(&c.Every, "consolidate-every", d.Every, "how often memories are consolidated; -1s for never")
}

func memoryStoreCommand(a *app) *cobra.Command {
	var in httpapi.StoreRequest
	cmd := &cobra.Command{
		Use:   "store TEXT",
		Short: "Remember something, and print its ID",
		Example: `  peerd memory store 'Alice prefers short reports'
  peerd memory store 'the build is red' --importance 0.4
  peerd memory store 'Bob: we ship on Friday' --conversation standup --namespace team`,
		Args: arguments(1, anyWords),
	}
	flags := cmd.Flags()
	importance := flags.Float64("importance", 0, "from 0 to 1; it picks the tier, which is long_term without it")
	flags.StringVar((*string)(&in.Tier), "tier", "", "`tier`: working, short_term, long_term or collective")
	flags.StringVar(&in.Type, "type", "", "a `type` to recall it by (default episodic)")
	flags.StringVar(&in.Namespace, "namespace", "", "keep it for good in this `namespace`")
	flags.StringVar(&in.Conversation, "conversation", "", "the `name` of the conversation that it is a turn of")
	flags.StringArrayVar(&in.Associations, "association", nil, "a `keyword`, or the ID of a related memory; repeats")
	timeFlag(cmd, &in.OccurredAt, "occurred-at", "when it happened")
	metadata := flags.String("metadata", "", "a `JSON` object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if in.Content, in.Metadata = strings.Join(args, " "), json.RawMessage(*metadata); flags.Changed("importance") {
			in.Importance = importance
		}
		if err := in.Check(); err != nil {
			return err
		}
		a.mayFound = true
		return show(cmd.Context(), a, post("/api/memory/store", in), func(s memory.Stored) {
			if a.printf("%s", s.ID); s.TextOnly {
				a.warn(textOnlyWarning)
			}
			if s.Tier == memory.Working && a.needDaemon(cmd.Context(), "") != nil {
				a.warn("with no daemon running, a working memory that is not important ends with this command")
			}
		})
	}
	return cmd
}

func memoryRetrieveCommand(a *app) *cobra.Command {
	var in httpapi.RetrieveRequest
	cmd := &cobra.Command{
		Use:     "retrieve QUERY",
		Aliases: []string{"recall"},
		Short:   "Recall the memories that best answer a query",
		Example: `  peerd memory retrieve 'when do we ship' --top-k 3`,
		Args:    arguments(1, anyWords),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Text = strings.Join(args, " ")
			return show(cmd.Context(), a, post("/api/memory/retrieve", in), func(r memory.Recollection) {
				rows := [][]string{{"SCORE", "ID", "TIER", "CONTENT"}}
				for _, m := range r.Memories {
					rows = append(rows, []string{rounded(m.Score), m.ID, string(m.Tier), m.Content})
				}
				a.results(rows, r.TextOnly, r.Incomplete)
				a.warnIfStale(r.Stale)
			})
		},
	}
	scopeFlag(cmd, &in.Namespace)
	cmd.Flags().IntVar(&in.TopK, "top-k", 10, "the most to print")
	cmd.Flags().StringArrayVar(&in.Types, "type", nil, "only memories of this `type`; repeats")
	return cmd
}

func memoryGetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "get ID",
		Short:   "Print one memory",
		Example: `  peerd memory get m0647a1c2d3e4f55b6c7d8e9f --json`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd.Context(), a, get("/api/memory", "id", args[0]), func(m memory.Memory) { a.printMemories(m) })
		},
	}
}

func (a *app) printMemories(memories ...memory.Memory) {
	rows := [][]string{{"ID", "TIER", "NAMESPACE", "IMPORTANCE", "CONTENT"}}
	for _, m := range memories {
		rows = append(rows, []string{m.ID, string(m.Tier), m.Namespace, number(m.Importance), m.Content})
	}
	a.results(rows, false, false)
}

func memoryForgetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "forget ID",
		Short:   "Delete one memory; the history keeps it until it is erased",
		Example: `  peerd memory forget m0647a1c2d3e4f55b6c7d8e9f`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd.Context(), a, post("/api/memory/forget", httpapi.ForgetRequest{ID: args[0]}), func(m memory.Memory) { a.printMemories(m) })
		},
	}
}

func memoryConsolidateCommand(a *app) *cobra.Command {
	var in httpapi.ConsolidateRequest
	cmd := &cobra.Command{
		Use:     "consolidate",
		Short:   "Promote, prune, merge near-duplicates and find patterns",
		Example: `  peerd memory consolidate --strategy merge --namespace team`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd.Context(), a, post("/api/memory/consolidate", in), func(r memory.Report) {
				a.printf("promoted %d, pruned %d, merged %d, patterns %d", len(r.Promoted), len(r.Pruned), len(r.Merged), len(r.Patterns))
				for _, p := range r.Patterns {
					a.printf("  %s %s %s", p.Subject, memory.PatternPredicate, p.Object)
				}
			})
		},
	}
	cmd.Flags().StringVar((*string)(&in.Strategy), "strategy", "", "only this `step`: promote, prune, merge or patterns")
	cmd.Flags().StringVar(&in.Namespace, "namespace", "", "this shared `namespace`, in place of the agent's own")
	return cmd
}

func memoryFeedbackCommand(a *app) *cobra.Command {
	var in httpapi.OutcomeRequest
	cmd := &cobra.Command{
		Use:   "feedback success|failure [ID...]",
		Short: "Report how a task went, which raises or lowers the memories that it used",
		Example: `  peerd memory feedback success m0647a1c2d3e4f55b6c7d8e9f --task deploy-41
  peerd memory feedback failure --approach 'restart the database first'`,
		Args: arguments(1, anyWords),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] != "success" && args[0] != "failure" {
				return usage(cmd, "the outcome is %.40q, and must be success or failure", args[0])
			}
			in.Success, in.Memories = new(args[0] == "success"), args[1:]
			return show(cmd.Context(), a, post("/api/memory/feedback", in), func(out httpapi.OutcomeReply) {
				rows := [][]string{{"ID", "SUCCESSES", "FAILURES", "RATE"}}
				for _, m := range out.Memories {
					rows = append(rows, []string{m.ID, strconv.Itoa(m.Successes), strconv.Itoa(m.Failures), rounded(m.SuccessRate)})
				}
				a.table(rows)
			})
		},
	}
	cmd.Flags().StringVar(&in.Task, "task", "", "a `name` for the attempt, which makes repeating the command safe")
	cmd.Flags().StringVar(&in.Approach, "approach", "", "how it was done, in `words`; kept as a procedural memory")
	return cmd
}

func memoryTransferCommand(a *app) *cobra.Command {
	var in httpapi.TransferRequest
	cmd := &cobra.Command{
		Use:   "transfer TOPIC",
		Short: "Copy an agent's own memories that hold every word of a topic",
		Example: `  peerd memory transfer Project_Alpha --from research --to writer
  peerd memory transfer Project_Alpha --as research --namespace team`,
		Args: arguments(1, anyWords),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Topic = strings.Join(args, " ")
			return show(cmd.Context(), a, post("/api/memory/transfer", in), func(out httpapi.TransferReply) { a.printMemories(out.Memories...) })
		},
	}
	cmd.Flags().StringVar(&in.From, "from", "", "the `agent` whose memories they are (default: the one that acts)")
	cmd.Flags().StringVar(&in.To, "to", "", "the `agent` whose own namespace gets them")
	cmd.Flags().StringVar(&in.Namespace, "namespace", "", "the shared `namespace` that gets them, in place of --to")
	return cmd
}
