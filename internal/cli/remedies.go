package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

func takeBackCommand(a *app) *cobra.Command {
	var in httpapi.TakeBackRequest
	cmd := &cobra.Command{
		Use:   "take-back NAME",
		Short: "Void what an agent wrote, so that what it replaced stands again",
		Long: `Void what an agent wrote, so that what it replaced or deleted stands again. It takes
an admin. The content is kept, and reissue brings back what was sound.

It covers what has reached this peer. Revoke the agent first, which voids the rest.`,
		Example: `  peerd take-back scraper --since 2030-01-31T09:00:00Z --dry-run
  peerd take-back scraper --namespace 'facts/*'`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Agent = args[0]
			return show(cmd.Context(), a, post("/api/take-back", in), a.printTakenBack)
		},
	}
	flags := cmd.Flags()
	flags.Func("namespace", "only in the namespaces that match this `pattern`", func(pattern string) error {
		in.Namespace = &pattern
		return nil
	})
	timeFlag(cmd, &in.Since, "since", "only from then on, by the agent's own clock")
	flags.Func("from-event", "only the event with this `ID` and all that it had not seen, whatever the agent's clock said", func(id string) error {
		return in.FromEvent.UnmarshalText([]byte(id))
	})
	flags.BoolVar(&in.DryRun, "dry-run", false, "list what would be taken back, and change nothing")
	return cmd
}

func (a *app) printTakenBack(taken peer.TakenBack) {
	a.printOperations(taken.Events)
	if more := taken.Operations - len(taken.Events); more > 0 {
		a.printf("and %d more", more)
	}
	if taken.DryRun {
		a.printf("operations that would be taken back: %d; nothing was changed", taken.Operations)
	} else {
		a.printf("operations taken back: %d", taken.Operations)
	}
}

func (a *app) printOperations(events []crdt.Event) {
	var rows [][]string
	for _, e := range events {
		rows = append(rows, []string{e.ID.String(), e.Time.UTC().Format(time.RFC3339), e.Agent, e.Op, e.Namespace, e.Subject, e.Predicate, e.Object})
	}
	a.table(rows)
}

func reissueCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "reissue ID...",
		Short: "Make void operations of one namespace anew, as the admin's own",
		Example: `  peerd events --void
  peerd reissue $(peerd events facts --void --json | jq -r '.events[].id')`,
		RunE: func(cmd *cobra.Command, args []string) error {
			in := httpapi.ReissueRequest{IDs: make([]crdt.ID, len(args))}
			for i, text := range args {
				if err := in.IDs[i].UnmarshalText([]byte(text)); err != nil {
					return fmt.Errorf("%w; `peerd events --void` lists the IDs", err)
				}
			}
			return show(cmd.Context(), a, post("/api/reissue", in), func(reply httpapi.BatchReply) {
				for _, result := range reply.Results {
					a.printResult(result)
				}
			})
		},
	}
}

func eraseCommand(a *app) *cobra.Command {
	var in httpapi.EraseRequest
	cmd := &cobra.Command{
		Use:   "erase NAMESPACE [SUBJECT [PREDICATE]]",
		Short: "Destroy content and its history, on every peer",
		Long: `Destroy content and its history, on every peer. It takes an admin, and cannot be undone.

It returns once the content is out of this peer's files. Other peers follow as they hear
of it. Backups made earlier still hold it.`,
		Example: `  peerd erase crm alice phone
  peerd erase crm alice
  peerd erase customers/acme --all`,
		Args: arguments(1, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (len(args) > 1) == (in.All || in.Missing) || in.All && in.Missing {
				return usage(cmd, "give one of SUBJECT, --all and --missing")
			}
			if in.Namespace = args[0]; len(args) > 1 {
				in.Subject = &args[1]
			}
			if len(args) > 2 {
				in.Predicate = &args[2]
			}
			return show(cmd.Context(), a, post("/api/erase", in), a.printErased)
		},
	}
	cmd.Flags().BoolVar(&in.All, "all", false, "erase the whole namespace, but not those below it")
	cmd.Flags().BoolVar(&in.Missing, "missing", false, "give up the writes that this peer cannot get or open, so that the namespace is complete")
	return cmd
}

func (a *app) printErased(erased peer.Erased) {
	a.printf("operations erased: %d", erased.Operations)
	if len(erased.Survivors) > 0 {
		a.printf("these were written at the same time and survive; erase again to take them too:")
		a.printOperations(erased.Survivors)
	}
	for _, warning := range erased.Warnings {
		a.warn("%s", warning)
	}
}
