package cli

import (
	"cmp"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/httpapi"
)

func trustCommand(a *app) *cobra.Command {
	set := a.weighCommand(2, &cobra.Command{
		Use:   "set AGENT WEIGHT",
		Short: "Multiply an agent's confidence by a weight from 0 to 1000",
		Long: `Multiply an agent's confidence by a weight from 0 to 1000. It takes an admin.

The weight is 1 unless set. It ranks the claims that are already there too.`,
		Example: `  peerd trust set scraper 0.5
  peerd trust set finance 2 --namespace budgets`,
	})
	lift := a.weighCommand(1, &cobra.Command{
		Use:     "lift AGENT",
		Short:   "Take back a weight that was set",
		Example: `  peerd trust lift finance --namespace budgets`,
	})
	cmd := parent("trust", "Weigh agents' claims", set, lift, trustListCommand(a))
	cmd.Example = `  peerd trust set scraper 0.5
  peerd trust list`
	return cmd
}

// weighCommand completes cmd as one that takes an agent, and perhaps a weight.
func (a *app) weighCommand(count int, cmd *cobra.Command) *cobra.Command {
	var in httpapi.TrustRequest
	cmd.Flags().StringVar(&in.Namespace, "namespace", "", "in this `namespace` only (default: wherever no other weight is set)")
	cmd.Args = arguments(count, count)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("namespace") && in.Namespace == "" {
			return usage(cmd, "--namespace is empty")
		}
		now := "no weight of its own"
		if in.Agent = args[0]; len(args) > 1 {
			weight, err := strconv.ParseFloat(args[1], 64)
			if err != nil || math.IsNaN(weight) || math.IsInf(weight, 0) {
				return usage(cmd, "the weight %.40q is not a number", args[1])
			}
			in.Weight, now = &weight, "the weight "+number(weight)
		}
		return show(cmd.Context(), a, post("/api/trust", in), func(struct{}) {
			a.printf("%s has %s in %s", in.Agent, now, cmp.Or(in.Namespace, "*"))
		})
	}
	return cmd
}

func trustListCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the weights that are set",
		Example: `  peerd trust list`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return list(cmd.Context(), a, get("/api/trust"), pages, "trust", func(page httpapi.TrustPage) {
				rows := [][]string{{"AGENT", "NAMESPACE", "WEIGHT"}}
				for _, t := range page.Trust {
					rows = append(rows, []string{t.Agent, cmp.Or(t.Namespace, "*"), number(t.Weight)})
				}
				a.table(rows)
			})
		},
	}
	pages.flags(cmd)
	return cmd
}
