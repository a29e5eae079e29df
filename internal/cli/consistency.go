package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/internal/limits"
)

func voterCommand(a *app) *cobra.Command {
	change := func(path string, cmd *cobra.Command) *cobra.Command {
		cmd.Args = arguments(1, 1)
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			return show(cmd.Context(), a, post(path, httpapi.VoterRequest{Peer: args[0]}), a.printVoters)
		}
		return cmd
	}
	cmd := parent("voter", "Choose the peers that order optimistic and locked namespaces",
		change("/api/voters", &cobra.Command{
			Use:     "add PEER",
			Short:   "Make a voter of a linked peer, by its ID or its agent's name in `peerd status`",
			Example: `  peerd voter add laptop`,
		}),
		change("/api/voters/remove", &cobra.Command{
			Use:     "remove PEER",
			Short:   "Take a peer out of the voters; one that is out of reach goes by its ID",
			Example: `  peerd voter remove laptop`,
		}),
		&cobra.Command{
			Use:     "list",
			Short:   "List the voters, as this peer knows them",
			Example: `  peerd voter list`,
			Args:    arguments(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error {
				return show(cmd.Context(), a, get("/api/voters"), a.printVoters)
			},
		},
		voterRecoverCommand(a))
	cmd.Example = `  peerd voter add laptop
  peerd voter list`
	return cmd
}

func voterRecoverCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Replace voters whose majority is gone for good with this peer",
		Long: `Replace voters whose majority is gone for good with this peer. It takes the founder key.

Commits that this peer does not hold become void, so let it catch up with every
survivor first. Every lease ends.`,
		Example: `  peerd voter recover --founder-key /media/safe/founder.key`,
		Args:    arguments(0, 0),
	}
	founderKey := a.founderKeyFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		key, err := founderKey()
		if err != nil {
			return err
		}
		return show(cmd.Context(), a, post("/api/voters/recover", httpapi.RecoverRequest{FounderKey: key}), a.printVoters)
	}
	return cmd
}

func (a *app) printVoters(list httpapi.VoterList) {
	if len(list.Voters) == 0 {
		a.warn("there are no voters yet: the network's first peer becomes one when a namespace is declared optimistic or locked")
		return
	}
	rows := [][]string{{"PEER", "LEADER", "REACHABLE"}}
	for _, v := range list.Voters {
		rows = append(rows, []string{v.Peer, strconv.FormatBool(v.Leader), strconv.FormatBool(v.Reachable)})
	}
	a.table(rows)
}

func leaseCommand(a *app) *cobra.Command {
	cmd := parent("lease", "Hold a locked namespace, or a subject in it, over several steps",
		leaseAcquireCommand(a), leaseRenewCommand(a), leaseReleaseCommand(a))
	cmd.Example = `  lease=$(peerd lease acquire rooms Room_1)
  peerd put rooms Room_1 booked_by alice --lease "$lease"
  peerd lease release rooms "$lease"`
	return cmd
}

func durationFlag(cmd *cobra.Command, name string, value time.Duration, usage string) *httpapi.Duration {
	return (*httpapi.Duration)(cmd.Flags().Duration(name, value, usage))
}

func leaseFlag(cmd *cobra.Command, token *uint64) {
	cmd.Flags().Uint64Var(token, "lease", 0, "in a locked namespace: act under the lease with this `token`")
}

func leaseAcquireCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "acquire NAMESPACE [SUBJECT]",
		Short:   "Wait for a lease, and print its token and nothing else",
		Example: `  peerd lease acquire rooms Room_1 --ttl 5m`,
		Args:    arguments(1, 2),
	}
	in := httpapi.LockRequest{
		TTL:  durationFlag(cmd, "ttl", httpapi.DefaultLeaseTime, "how long it lasts unless it is renewed"),
		Wait: durationFlag(cmd, "wait", limits.LeaseWait, "how long to wait for it"),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in.Namespace, in.Subject = args[0], argument(args, 1)
		return show(cmd.Context(), a, post("/api/leases", in), func(l httpapi.LeaseRequest) { a.printf("%d", l.Token) })
	}
	return cmd
}

func leaseRenewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "renew NAMESPACE TOKEN",
		Short:   "Make a lease last longer",
		Example: `  peerd lease renew rooms 7 --ttl 5m`,
	}
	in := httpapi.RenewRequest{TTL: durationFlag(cmd, "ttl", httpapi.DefaultLeaseTime, "how long it lasts from now")}
	return a.heldLeaseCommand(cmd, "/api/leases/renew", &in, &in.LeaseRequest, "lease %d is renewed")
}

func leaseReleaseCommand(a *app) *cobra.Command {
	var in httpapi.LeaseRequest
	return a.heldLeaseCommand(&cobra.Command{
		Use:     "release NAMESPACE TOKEN",
		Short:   "End a lease",
		Example: `  peerd lease release rooms 7`,
	}, "/api/leases/release", &in, &in, "lease %d has ended")
}

// heldLeaseCommand completes cmd as one that posts body, of which lease is part.
func (a *app) heldLeaseCommand(cmd *cobra.Command, path string, body any, lease *httpapi.LeaseRequest, done string) *cobra.Command {
	cmd.Args = arguments(2, 2)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		lease.Namespace = args[0]
		if lease.Token, err = strconv.ParseUint(args[1], 10, 64); err != nil {
			return usage(cmd, "%.40q is not a token that `peerd lease acquire` printed", args[1])
		}
		return show(cmd.Context(), a, post(path, body), func(struct{}) { a.printf(done, lease.Token) })
	}
	return cmd
}
