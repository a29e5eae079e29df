package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

func eventsCommand(a *app) *cobra.Command {
	var q peer.EventQuery
	var pages paging
	cmd := &cobra.Command{
		Use:   "events [PATTERN [SUBJECT [PREDICATE]]]",
		Short: "Print the audit trail, in the same order on every peer",
		Example: `  peerd events facts Project_Alpha has_budget
  peerd events --agent research --since 2030-01-31 --reverse --limit 20
  peerd events --void`,
		Args: arguments(0, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			r := getSlots("/api/events", args, "agent", q.Agent, "void", strconv.FormatBool(q.Void), "reverse", strconv.FormatBool(q.Reverse))
			return list(cmd.Context(), a, r.when("since", q.Since).when("until", q.Until), pages, "events", a.printEvents)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&q.Agent, "agent", "", "only those by this `agent`, a name or a key")
	timeFlag(cmd, &q.Since, "since", "none before then")
	timeFlag(cmd, &q.Until, "until", "none after then")
	flags.BoolVar(&q.Void, "void", false, "only the writes that have no effect, with the reason")
	flags.BoolVar(&q.Reverse, "reverse", false, "the latest first")
	pages.flags(cmd)
	return cmd
}

func (a *app) printEvents(page peer.EventPage) {
	if len(page.Events) == 0 {
		a.warn("no events match")
		return
	}
	rows := [][]string{{"TIME", "AGENT", "OP", "ACTION", "NAMESPACE", "WHAT"}}
	for i := range page.Events {
		e := &page.Events[i]
		what := describeEvent(e)
		if e.Previous != nil {
			what += "; before it: " + describeClaim(e.Previous)
		}
		rows = append(rows, []string{instant(e.Time), e.Agent, e.Op, string(e.Action), cmp.Or(e.Namespace, "-"), what}, []string{"  id " + e.ID.String()})
	}
	a.table(rows)
}

// describeEvent says what an event is about: a slot, or else policy.
func describeEvent(e *crdt.Event) string {
	what := e.Detail
	if e.Subject != "" {
		what = strings.TrimSuffix(e.Subject+" "+e.Predicate+" "+e.Object, " ")
	}
	if e.Confidence != nil {
		what += " (" + number(*e.Confidence) + ")"
	}
	if e.Reason != "" {
		what += "; reason: " + e.Reason
	}
	if e.Void != "" {
		what += "; void: " + e.Void
	}
	return strings.TrimPrefix(what, "; ")
}

func replayCommand(a *app) *cobra.Command {
	var at string
	var pages paging
	cmd := &cobra.Command{
		Use:   "replay NAMESPACE [SUBJECT [PREDICATE]] --at MOMENT",
		Short: "Print the values as they were at a time or an event",
		Long: `Print the values as they were at a time or an event. It changes nothing.

A time goes by the authors' clocks. An event gives all that its author had seen,
whatever the clocks did.`,
		Example: `  peerd replay facts --at 2030-01-31T09:00:00Z
  peerd replay facts Project_Alpha --at "$id"`,
		Args: arguments(1, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			if at == "" {
				return usage(cmd, "--at is needed: a time, a date, or an ID from `peerd events`")
			}
			if day, err := time.Parse(time.DateOnly, at); err == nil {
				at = day.Format(time.RFC3339)
			}
			return list(cmd.Context(), a, getSlots("/api/facts", args, "at", at), pages, "facts", a.printFacts)
		},
	}
	cmd.Flags().StringVar(&at, "at", "", "the `moment`: an RFC 3339 time, a date, or an event's ID")
	pages.flags(cmd)
	return cmd
}

func undoCommand(a *app) *cobra.Command {
	return a.undoingCommand(&cobra.Command{
		Use:   "undo [ID]",
		Short: "Cancel one of the agent's own operations; its latest by default",
		Long: `Cancel one of the agent's own operations; its latest by default.

What it had replaced or deleted stands again. The undo is a new event, and is refused
if another agent has changed the slot since.`,
		Example: `  peerd undo --as research --namespace facts`,
	})
}

func redoCommand(a *app) *cobra.Command {
	return a.undoingCommand(&cobra.Command{
		Use:     "redo [ID]",
		Short:   "Bring back an operation that was undone; the latest by default",
		Example: `  peerd redo --as research`,
	})
}

// undoingCommand completes cmd as the command for the route of its name.
func (a *app) undoingCommand(cmd *cobra.Command) *cobra.Command {
	var in httpapi.UndoRequest
	cmd.Flags().StringVar(&in.Namespace, "namespace", "", "look only in the namespaces that match this `pattern`")
	cmd.Args = arguments(0, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			if in.ID = new(crdt.ID); in.ID.UnmarshalText([]byte(args[0])) != nil {
				return usage(cmd, "%.80q is not an ID from a write or from `peerd events`", args[0])
			}
		}
		return show(cmd.Context(), a, post("/api/"+cmd.Name(), in), a.printResult)
	}
	return cmd
}
