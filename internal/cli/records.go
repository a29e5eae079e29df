package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

func upkeepFlags(cmd *cobra.Command, u *crdt.Upkeep) {
	cmd.Flags().StringVar(&u.Owner, "owner", "", "in a governed namespace: the `name` of who answers for the record")
	timeFlag(cmd, &u.ReviewAt, "review-at", "in a governed namespace: when the record goes under review")
}

func recordID(cmd *cobra.Command, text string, id *crdt.ID) error {
	if id.UnmarshalText([]byte(text)) != nil {
		return usage(cmd, "%.80q is not an ID from a proposal or from `peerd review`", text)
	}
	return nil
}

func approveCommand(a *app) *cobra.Command {
	var in httpapi.ApproveRequest
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Validate a proposal, or confirm a record that is under review",
		Long: `Validate a proposal, or confirm a record that is under review.

It takes the approve right, and another agent than the proposer. The record replaces
the one that its slot had, and stands for 90 days unless a date is named.`,
		Example: `  peerd approve ID --as lead --review-at 2030-06-01
  peerd approve ID --as lead --revision v8 --reason 'the limit is unchanged'`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := recordID(cmd, args[0], &in.ID); err != nil {
				return err
			}
			if cmd.Flags().Changed("if-version") && in.IfVersion == "" {
				return usage(cmd, "--if-version is empty")
			}
			return show(cmd.Context(), a, post("/api/records/approve", in), a.printResult)
		},
	}
	upkeepFlags(cmd, &in.Upkeep)
	flags := cmd.Flags()
	flags.StringVar(&in.Revision, "revision", "", "the `revision` of its source that it was checked against")
	flags.StringVar(&in.Reason, "reason", "", "why, for the history")
	flags.StringVar((*string)(&in.IfVersion), "if-version", "", "refuse unless the slot is at this `version`")
	return cmd
}

func withdrawCommand(a *app) *cobra.Command {
	var in httpapi.WithdrawRequest
	cmd := &cobra.Command{
		Use:   "withdraw ID",
		Short: "End a record or a proposal for good",
		Long: `End a record or a proposal for good. What it had replaced does not return.

It takes the approve right, except for the agent's own proposal before it is approved.`,
		Example: `  peerd withdraw ID --as lead --reason 'the project was cancelled'`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := recordID(cmd, args[0], &in.ID); err != nil {
				return err
			}
			return show(cmd.Context(), a, post("/api/records/withdraw", in), a.printResult)
		},
	}
	cmd.Flags().StringVar(&in.Reason, "reason", "", "why, for the history")
	return cmd
}

func reviewCommand(a *app) *cobra.Command {
	var pages paging
	var owner string
	cmd := &cobra.Command{
		Use:   "review [PATTERN]",
		Short: "List the records that are proposed, overdue or disputed, and why",
		Example: `  peerd review
  peerd review decisions --owner platform`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return list(cmd.Context(), a, get("/api/review", "namespace", argument(args, 0), "owner", owner), pages, "facts", func(page peer.FactPage) {
				if len(page.Facts) == 0 && !page.Incomplete {
					a.warn("nothing awaits review")
					return
				}
				a.printFacts(page)
			})
		},
	}
	cmd.Flags().StringVar(&owner, "owner", "", "only the records that this `owner` answers for")
	pages.flags(cmd)
	return cmd
}

// printRecords prints rows of governed namespaces.
func (a *app) printRecords(records []crdt.Row) {
	rows := [][]string{{"STATE", "NAMESPACE", "SUBJECT", "PREDICATE", "KIND", "OWNER", "OBJECT"}}
	for _, f := range records {
		r, story := f.Record, []string{"proposed by " + f.Agent}
		if f.Source != "" {
			story = append(story, "source "+strings.TrimSuffix(f.Source+"@"+f.Revision, "@"))
		}
		if r.Approver != "" {
			story = append(story, "approved by "+r.Approver+" on "+r.ApprovedAt.Format(time.DateOnly))
		}
		if !r.ReviewAt.IsZero() {
			story = append(story, "review on "+r.ReviewAt.Format(time.DateOnly))
		}
		rows = append(rows, []string{string(r.State), f.Namespace, f.Subject, f.Predicate, f.Kind, r.Owner, f.Object})
		if r.Why != "" {
			rows = append(rows, []string{"  why: " + r.Why})
		}
		rows = append(rows, []string{"  " + strings.Join(story, "; ")}, []string{"  id " + f.ID.String() + ", version " + string(f.Version)})
	}
	a.table(rows)
}

func sourceCommand(a *app) *cobra.Command {
	revise := a.reportCommand(2, func(args []string) crdt.Report { return crdt.Report{Source: args[0], Revision: args[1]} }, &cobra.Command{
		Use:     "revise SOURCE REVISION",
		Short:   "Put under review every record that cites another revision of a source",
		Example: `  peerd source revise docs/limits.md v8`,
	})
	closing := a.reportCommand(1, func(args []string) crdt.Report { return crdt.Report{Source: args[0], Close: true} }, &cobra.Command{
		Use:     "close SOURCE",
		Short:   "Expire, for good, every record that cites a source",
		Example: `  peerd source close docs/old-plan.md --reason 'deleted'`,
	})
	cmd := parent("source", "Report that a source has changed or is gone", revise, closing)
	cmd.Example = revise.Example
	return cmd
}

func taskCommand(a *app) *cobra.Command {
	closing := a.reportCommand(1, func(args []string) crdt.Report { return crdt.Report{Task: args[0], Close: true} }, &cobra.Command{
		Use:     "close TASK",
		Short:   "Expire, for good, every record that is tied to a task",
		Example: `  peerd task close incident-42`,
	})
	cmd := parent("task", "Report that a task is over", closing)
	cmd.Example = closing.Example
	return cmd
}

// reportCommand completes cmd as one that makes a report from count arguments.
func (a *app) reportCommand(count int, report func(args []string) crdt.Report, cmd *cobra.Command) *cobra.Command {
	var namespace, reason string
	cmd.Flags().StringVar(&namespace, "namespace", "", "only in the governed namespaces that match this `pattern`")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the history")
	cmd.Args = arguments(count, count)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("namespace") && namespace == "" { // An unset shell variable must not mean everywhere.
			return usage(cmd, "--namespace is empty")
		}
		in := httpapi.ReportRequest{Namespace: namespace, Report: report(args)}
		in.Reason = reason
		return show(cmd.Context(), a, post("/api/records/report", in), func(r peer.Reported) {
			if len(r.Records) == 0 {
				a.warn("it is noted in %s, and no record there is affected; the name must be as the records give it", strings.Join(r.Namespaces, ", "))
				return
			}
			state := crdt.StateUnderReview
			if in.Close {
				state = crdt.StateWithdrawn
			}
			rows := [][]string{{"STATE", "NAMESPACE", "SUBJECT", "PREDICATE", "ID"}}
			for _, l := range r.Records {
				rows = append(rows, []string{string(state), l.Namespace, l.Subject, l.Predicate, l.ID.String()})
			}
			a.table(rows)
		})
	}
	return cmd
}

func readsCommand(a *app) *cobra.Command {
	var pages paging
	var agent, record string
	var since time.Time
	cmd := &cobra.Command{
		Use:   "reads NAMESPACE",
		Short: "List who read which record, when and why; it takes an admin",
		Example: `  peerd namespace set decisions --audit-reads
  peerd get decisions --as research --read-reason 'ticket 42'
  peerd reads decisions --agent research`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r := get("/api/reads", "namespace", args[0], "agent", agent, "record", record).when("since", since)
			return list(cmd.Context(), a, r, pages, "reads", a.printReads)
		},
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only the reads by this `agent`")
	cmd.Flags().StringVar(&record, "record", "", "only the reads that showed the record with this `ID`")
	timeFlag(cmd, &since, "since", "only the reads from then on")
	pages.flags(cmd)
	return cmd
}

func (a *app) printReads(page peer.ReadPage) {
	if len(page.Reads) == 0 {
		a.warn("no reads match; they are noted only where `peerd namespace set --audit-reads` has asked for it")
		return
	}
	rows := [][]string{{"TIME", "AGENT", "SUBJECT", "PREDICATE", "RECORD", "REASON"}}
	for _, read := range page.Reads {
		for _, l := range read.Records {
			rows = append(rows, []string{instant(read.Time), read.Agent, cmp.Or(l.Subject, "(erased)"), cmp.Or(l.Predicate, "-"), l.ID.String(), cmp.Or(read.Reason, "-")})
		}
	}
	a.table(rows)
}
