package simulations

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/simulations/internal/virtual"
)

// Crash cuts a peer's power. A random part of what it had not synced is lost.
// A real peer is cut off and closed instead.
type Crash struct {
	Peer string `yaml:"peer"`
	// MidWrite puts it off until the peer is next syncing its disk.
	MidWrite bool `yaml:"mid_write"`
}

func (s Crash) check(c *cast) error { return c.checkPeers("peer", s.Peer) }

func (s Crash) apply(r *run) {
	if s.MidWrite && r.world != nil {
		r.machine(s.Peer).Disk.Doomed = true
		r.fault("%s will crash in the middle of its next write", s.Peer)
		return
	}
	r.fault("%s crashes%s", s.Peer, but(r.peer(s.Peer).Stop()))
}

// Restart starts a peer, and crashes it first if it is running.
type Restart struct {
	Peer string `yaml:"peer"`
}

func (s Restart) check(c *cast) error { return c.checkPeers("peer", s.Peer) }

func (s Restart) apply(r *run) {
	p := r.peer(s.Peer)
	r.fault("%s restarts%s", s.Peer, but(errors.Join(p.Stop(), p.Start())))
}

// Join brings in a peer, which has stayed out until then. Its agents present
// tickets to the first peer.
type Join struct {
	Peer string `yaml:"peer"`
}

func (s Join) check(c *cast) error {
	if err := c.checkPeers("peer", s.Peer); err != nil {
		return err
	}
	p := c.peers[s.Peer]
	if p == 0 || c.Late[p] {
		return fmt.Errorf("%s is in the network already: the first peer founds it, and the others join once", s.Peer)
	}
	c.Late[p] = true
	return nil
}

func (s Join) apply(r *run) { r.fault("%s joins%s", s.Peer, but(r.peer(s.Peer).Start())) }

// Lie makes a member tamper with every delta that it sends.
type Lie struct {
	Peer string `yaml:"peer"`
	// How is "withhold" (content), "forge", "truncate" or "omit". With none, the
	// peer is honest again.
	How string `yaml:"how"`
}

func (s Lie) check(c *cast) error {
	if s.How != "" && virtual.Lies[s.How] == nil {
		return fmt.Errorf("how is %.60q, and must be one of %s, or left out to stop lying", s.How, list(slices.Sorted(maps.Keys(virtual.Lies))))
	}
	return c.checkPeers("peer", s.Peer)
}

func (s Lie) apply(r *run) {
	if r.machine(s.Peer).Lie = virtual.Lies[s.How]; s.How == "" {
		r.fault("%s is honest", s.Peer)
		return
	}
	r.fault("%s begins to %s what it sends", s.Peer, s.How)
}

// but ends a sentence with what went wrong, if anything did.
func but(err error) string {
	if err == nil {
		return ""
	}
	return ", but fails: " + err.Error()
}
