package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// rightsFlags adds a flag for all that can be granted.
func rightsFlags(cmd *cobra.Command, p *acl.Permissions) {
	patternFlags(cmd, p)
	cmd.Flags().StringArrayVar(&p.Roles, "role", nil, "has the rights of this `role`: reader, writer, reviewer or one of your own")
	cmd.Flags().BoolVar(&p.Admin, "admin", false, "may do everything, and grant it")
}

// patternFlags adds a flag for each right on namespaces.
func patternFlags(cmd *cobra.Command, p *acl.Permissions) {
	flags := cmd.Flags()
	flags.StringArrayVar(&p.Read, "read", nil, "may read the namespaces that match this `pattern`; each of these repeats")
	flags.StringArrayVar(&p.Propose, "propose", nil, "may read and propose in this `pattern`")
	flags.StringArrayVar(&p.Append, "append", nil, "may read and add in this `pattern`")
	flags.StringArrayVar(&p.Write, "write", nil, "may read and change anything in this `pattern`")
	flags.StringArrayVar(&p.Approve, "approve", nil, "may read and approve in this `pattern`")
}

const noRights = "none"

// describeRights returns p as in "read *, write facts/*".
func describeRights(p acl.Permissions) string { return cmp.Or(p.String(), noRights) }

func inviteCommand(a *app) *cobra.Command {
	in := httpapi.InviteRequest{Expires: new(httpapi.Duration)}
	cmd := &cobra.Command{
		Use:   "invite NAME",
		Short: "Print a ticket with which one other peer joins as NAME",
		Long: `Print a ticket with which one other peer joins as NAME.

Whoever presents it first gets its rights, so pass it on as you would a password.
This peer's daemon must be running when it is used.`,
		Example: `  peerd invite writer --read '*' --write 'facts/*'
  peerd invite standby --admin --expires 15m`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Name = args[0]
			out, raw, err := call[httpapi.Invitation](cmd.Context(), a, post("/api/invites", in))
			if problem, ok := errors.AsType[*httpapi.Problem](err); ok && problem.Code == httpapi.CodeNoAddress {
				return fmt.Errorf("%w, as in `peerd run %s`", err, reachableFlag)
			} else if err != nil {
				return err
			}
			if !daemonRuns(a.dir) {
				a.warn("no daemon is running on %s; the ticket works only while `peerd run` listens on %s", a.dir, strings.Join(out.Addrs, " or "))
			}
			if describeRights(in.Permissions) == noRights {
				a.warn("the ticket gives no rights, so its peer will only store and relay; --read and --write give some")
			}
			if out.LoopbackOnly {
				a.warn("the ticket holds only loopback addresses; for another machine, restart with `peerd run %s` and invite again", reachableFlag)
			}
			return render(a, raw, func(out httpapi.Invitation) { a.printf("%s", out.Ticket) })
		},
	}
	rightsFlags(cmd, &in.Permissions)
	cmd.Flags().DurationVar((*time.Duration)(in.Expires), "expires", peer.DefaultTicketLife, "how long the ticket is good for")
	return cmd
}

func agentCommand(a *app) *cobra.Command {
	cmd := parent("agent", "Add and list agents, and make their tokens",
		agentAddCommand(a), agentJoinCommand(a), agentListCommand(a), agentTokenCommand(a), agentExportCommand(a))
	cmd.Example = `  peerd agent add research --read '*' --write 'facts/*'
  peerd agent token research`
	return cmd
}

func agentAddCommand(a *app) *cobra.Command {
	var in httpapi.AgentRequest
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Host an agent on this peer",
		Long: `Host an agent on this peer. It takes an admin.

Repeating it is safe: it grants the rights that the agent never had, and takes none away.`,
		Example: `  peerd agent add research --read '*' --write 'facts/*' --write 'research/*'`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Name = args[0]
			_, badName := acl.AgentName(in.Name)
			_, badRights := in.Permissions.List()
			if err := cmp.Or(badName, badRights); err != nil {
				return err
			}
			a.mayFound = true
			return show(cmd.Context(), a, post("/api/agents", in), a.printHosted)
		},
	}
	rightsFlags(cmd, &in.Permissions)
	return cmd
}

func agentJoinCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "join TICKET",
		Short:   "Host the agent of a ticket, on a peer that is already in its network",
		Example: `  peerd agent join factmesh1...`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.needDaemon(cmd.Context(), "a ticket"); err != nil {
				return err
			}
			return show(cmd.Context(), a, post("/api/invites/redeem", httpapi.RedeemRequest{Ticket: args[0]}), a.printHosted)
		},
	}
}

func (a *app) printHosted(agent httpapi.HostedAgent) {
	a.printf("%s is hosted here, with the key %s", agent.Name, agent.Key)
}

func agentListCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the network's agents; any but an admin sees only itself",
		Example: `  peerd agent list`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return list(cmd.Context(), a, get("/api/agents"), pages, "agents", a.printAgents)
		},
	}
	pages.flags(cmd)
	return cmd
}

func (a *app) printAgents(page httpapi.AgentPage) {
	rows := [][]string{{"NAME", "KEY", "HOSTED", "RIGHTS"}}
	for _, m := range page.Agents {
		hosted, rights := "elsewhere", describeRights(m.Permissions)
		if m.Hosted {
			hosted = "here"
		}
		if m.Removed {
			rights = "removed"
		}
		rows = append(rows, []string{m.Name, m.Key.String()[:12], hosted, rights})
	}
	a.table(rows)
}

func agentExportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "export NAME",
		Short: "Print a hosted agent's identity, with which any number of peers run as it",
		Long: `Print a hosted agent's identity, with which any number of peers run as it.

It holds the private key, and is good until the agent is expelled.`,
		Example: `  (umask 077; peerd agent export worker > worker.json)
  peerd run --dir /data --identity worker.json`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.as = args[0]; a.as == "" {
				return usage(cmd, "NAME is empty")
			}
			id, raw, err := call[peer.Identity](cmd.Context(), a, post("/api/agents/export", httpapi.Acting{}))
			if err != nil {
				return err
			}
			if len(id.Addrs) == 0 {
				a.warn("this peer knows no address to put in the identity, so `peerd run --identity` will need --peer")
			}
			a.printJSON(raw)
			return nil
		},
	}
}
