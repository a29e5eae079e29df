package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// getSlots is get with the arguments NAMESPACE SUBJECT PREDICATE, or the first few.
func getSlots(path string, args []string, query ...string) request {
	return get(path, append(query, "namespace", argument(args, 0), "subject", argument(args, 1), "predicate", argument(args, 2))...)
}

func conflictsCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:   "conflicts [PATTERN [SUBJECT [PREDICATE]]]",
		Short: "List the slots whose claims differ",
		Example: `  peerd conflicts
  peerd conflicts 'facts/*' Project_Alpha --json`,
		Args: arguments(0, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return list(cmd.Context(), a, getSlots("/api/conflicts", args), pages, "conflicts", a.printConflicts)
		},
	}
	pages.flags(cmd)
	return cmd
}

func (a *app) printConflicts(page peer.ConflictPage) {
	if len(page.Conflicts) == 0 {
		a.warn("no conflict is open")
		return
	}
	rows := [][]string{{"NAMESPACE", "SUBJECT", "PREDICATE", "TYPE", "VERSION", "STRATEGY"}}
	for _, c := range page.Conflicts {
		rows = append(rows, []string{c.Namespace, c.Subject, c.Predicate, string(c.Type), string(c.Version), c.Strategy})
		for _, claim := range c.Claims {
			place := "claim"
			if c.Current != nil && c.Current.ID == claim.ID {
				place = "current"
			}
			rows = append(rows, []string{"  " + place + ": " + describeClaim(&claim)})
		}
		rows = append(rows, []string{"  why: " + c.Resolution.Rationale})
	}
	a.table(rows)
}

func resolveCommand(a *app) *cobra.Command {
	var in httpapi.ResolveRequest
	cmd := &cobra.Command{
		Use:   "resolve NAMESPACE SUBJECT PREDICATE [VALUE]",
		Short: "Settle a conflict, by a value or by --strategy",
		Long: `Settle a conflict, by a value or by --strategy.

The result replaces every claim. An agent that lost is refused if it repeats its
value, unless it passes the slot's current version.`,
		Example: `  peerd resolve facts Project_Alpha has_budget '$120,000' --reason 'agreed in review'
  peerd resolve facts Project_Alpha has_budget --strategy vote`,
		Args: arguments(3, 4),
	}
	flags, strategy := cmd.Flags(), strategyFlags(cmd)
	confidence := flags.Float64("confidence", 0, "from 0 to 1 (default: 1 with a value, the winner's with a strategy)")
	flags.StringVar(&in.Reason, "reason", "", "why, for the history")
	versionFlag(cmd, &in.IfVersion)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		in.Namespace, in.Subject, in.Predicate, in.Value = args[0], args[1], args[2], argument(args, 3)
		if flags.Changed("confidence") {
			in.Confidence = confidence
		}
		if in.Strategy, err = strategy(); err != nil {
			return err
		}
		return show(cmd.Context(), a, post("/api/conflicts/resolve", in), a.printResult)
	}
	return cmd
}

func whyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "why NAMESPACE SUBJECT PREDICATE",
		Short:   "Show every claim in a slot, and the rule that decided",
		Example: `  peerd why facts Project_Alpha has_budget`,
		Args:    arguments(3, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd.Context(), a, getSlots("/api/why", args), a.printWhy)
		},
	}
}

func (a *app) printWhy(why peer.Why) {
	var rows [][]string
	if why.Current != nil {
		rows = append(rows, []string{"current", describeClaim(why.Current)})
	}
	a.table(append(rows, []string{"strategy", why.Strategy}, []string{"why", why.Rationale}, []string{"version", string(why.Version)}))

	if len(why.Claims) > 0 {
		rows = [][]string{{""}, {"STATE", "OBJECT", "AGENT", "CONFIDENCE", "SCORE", "SOURCE", "WRITTEN", "RECEIVED HERE"}}
		for _, t := range why.Claims {
			source := cmp.Or(t.Source, "-")
			if t.Revision != "" {
				source += "@" + t.Revision
			}
			rows = append(rows, []string{string(t.State), t.Object, t.Agent, number(t.Confidence), number(t.Score), source, instant(t.Time), instant(t.Received)})
			if t.Rationale != "" && t.Rationale != why.Rationale {
				rows = append(rows, []string{"  " + t.Rationale})
			}
		}
		if why.Omitted > 0 {
			rows = append(rows, []string{fmt.Sprintf("and %d more, which `peerd events` lists", why.Omitted)})
		}
		a.table(rows)
	}
	if len(why.Refusals) > 0 {
		a.printf("")
		a.printRefusals(httpapi.RefusalPage{Refusals: why.Refusals})
	}
}

func refusalsCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:     "refusals [PATTERN]",
		Short:   "List the latest writes that this peer refused as stale",
		Example: `  peerd refusals facts`,
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return list(cmd.Context(), a, getSlots("/api/refusals", args), pages, "refusals", a.printRefusals)
		},
	}
	pages.flags(cmd)
	return cmd
}

func (a *app) printRefusals(page httpapi.RefusalPage) {
	if len(page.Refusals) == 0 {
		a.warn("no write was refused as stale here")
		return
	}
	rows := [][]string{{"REFUSED", "AGENT", "NAMESPACE", "SUBJECT", "PREDICATE", "OUTCOME", "EXPECTED", "OBSERVED", "KEY"}}
	for _, f := range page.Refusals {
		rows = append(rows, []string{
			instant(f.Time), f.Agent, f.Namespace, f.Subject, f.Predicate, f.Outcome,
			cmp.Or(string(f.Expected), "-"), string(f.Observed), cmp.Or(f.IdempotencyKey, "-"),
		})
	}
	a.table(rows)
}
