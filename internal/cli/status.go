package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/peer"
)

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Report on the peer, its neighbours and anything that is wrong",
		Example: `  peerd status
  peerd status --json`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd.Context(), a, get("/api/status"), a.printStatus)
		},
	}
}

func (a *app) printStatus(s peer.Status) {
	daemon := "not running, so nothing syncs; start it with `peerd run`"
	if daemonRuns(a.dir) {
		daemon = a.link.url
	} else if len(s.Addrs) > 0 {
		daemon = "not running; a `peerd mcp` or `peerd watch` syncs in its place, at " + a.link.url
	}
	rows := [][]string{
		{"directory", a.dir}, {"daemon", daemon}, {"agent", s.Agent}, {"peer", s.PeerID}, {"network", s.Network},
		{"facts", strconv.Itoa(s.Facts)}, {"deltas", strconv.Itoa(s.Deltas)}, {"digest", s.Digest},
	}
	if s.Void > 0 {
		rows = append(rows, []string{"void", strconv.Itoa(s.Void)})
	}
	for _, addr := range s.Addrs {
		rows = append(rows, []string{"address", addr})
	}
	for _, n := range s.Peers {
		state := "in step"
		if !n.InStep {
			state = fmt.Sprintf("syncing, has %d deltas", n.Deltas)
		}
		if n.Relayed {
			state += ", through a relay"
		}
		rows = append(rows, []string{"connected", fmt.Sprintf("%s (%s): %s", n.Agent, n.ID, state)})
	}
	for _, absent := range s.Unreachable {
		rows = append(rows, []string{"unreachable", absent.ID + ": " + absent.Error})
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Dropped)) {
		rows = append(rows, []string{"dropped", fmt.Sprintf("%d %s", s.Dropped[reason], reason)})
	}
	for _, warning := range s.Warnings {
		rows = append(rows, []string{"warning", warning})
	}
	for _, advice := range s.Advice {
		rows = append(rows, []string{"advice", advice})
	}
	a.table(rows)
}
