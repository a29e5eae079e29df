package peer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/replica"
)

// Status is the state of a peer, as one agent may see it.
type Status struct {
	PeerID  string   `json:"peer_id"`
	Network string   `json:"network"`
	Agent   string   `json:"agent"`
	Addrs   []string `json:"addrs"`
	// Peers are the members connected now.
	Peers []Neighbour `json:"peers"`
	// Unreachable are the other known members that could not be dialled.
	Unreachable []Absentee `json:"unreachable,omitempty"`
	// Facts counts the current values that the agent may read.
	Facts  int `json:"facts"`
	Deltas int `json:"deltas"`
	// Digest is of the log, and is equal on peers that have converged.
	Digest string `json:"digest"`
	// Incomplete lists the namespaces that await a content key or content.
	Incomplete []string `json:"incomplete,omitempty"`
	// Void counts the agent's own operations that were acknowledged and have no effect.
	Void int `json:"void,omitempty"`
	// Dropped counts, by reason, the deltas refused since the peer started.
	Dropped map[string]uint64 `json:"dropped,omitempty"`
	// BytesSent and BytesReceived count traffic since then.
	BytesSent     uint64 `json:"bytes_sent"`
	BytesReceived uint64 `json:"bytes_received"`
	// Warnings say in plain words what is wrong, and what to do about it.
	Warnings []string `json:"warnings,omitempty"`
	// Advice names risks where nothing is wrong yet.
	Advice []string `json:"advice,omitempty"`
}

// Neighbour is a connected peer.
type Neighbour struct {
	ID string `json:"id"`
	// Agent is the name that it introduced itself by.
	Agent string `json:"agent"`
	// InStep is true if it last reported the same log as this peer has.
	InStep bool `json:"in_step"`
	Deltas int  `json:"deltas"`
	// SkewSeconds is how far its clock is ahead of this peer's.
	SkewSeconds float64 `json:"skew_seconds"`
	// Relayed is true if the link runs through a relay.
	Relayed bool `json:"relayed,omitempty"`
}

// Status reports on the peer as its first agent sees it.
func (p *Peer) Status(ctx context.Context) (Status, error) {
	return p.agent(p.keys.Load().first()).Status(ctx)
}

// Status reports on the agent's peer.
func (a *Agent) Status(ctx context.Context) (Status, error) {
	return call(ctx, a, func(p *Peer) (Status, error) {
		health, traffic := p.replica.Health(a.actor.Caller()), p.mesh.Stats()
		s := Status{
			PeerID: p.ID(), Network: p.replica.Network().String(), Agent: a.name,
			Addrs: append([]string{}, p.Addrs()...), Peers: []Neighbour{},
			Facts: health.Facts, Deltas: health.Deltas, Digest: health.Digest.String(),
			Incomplete: health.Incomplete, Void: health.Void, Dropped: health.Dropped,
			BytesSent: traffic.BytesSent, BytesReceived: traffic.BytesReceived,
		}
		for _, n := range p.node.Neighbours() {
			s.Peers = append(s.Peers, Neighbour{ID: n.Peer, Agent: n.Agent, InStep: n.InStep, Deltas: n.Deltas, SkewSeconds: n.Skew.Round(time.Millisecond).Seconds()})
			if n.Wasteful {
				s.warn("%s (%s) has sent too much that is refused or has no effect, and is not heard for now; `peerd revoke` expels it", n.Agent, n.Peer)
			}
			if n.Skew.Abs() > hlc.MaxSkew {
				way := "ahead of"
				if n.Skew < 0 {
					way = "behind"
				}
				s.warn("the clock of %s (%s) is %v %s this one; set both right, since stamps break ties", n.Agent, n.Peer, n.Skew.Abs().Round(time.Second), way)
			}
		}
		p.reachability(&s)
		a.warnings(&s, health)
		return s, nil
	})
}

func (s *Status) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func (a *Agent) warnings(s *Status, health replica.Health) {
	p := a.peer
	if err := p.replica.Authorize(a.actor.Caller(), acl.Member, ""); err != nil {
		s.warn("%s cannot read or write: %v", a.name, explain(err))
	}
	if p.replica.Noticed(a.Key()) {
		s.warn("%s was removed from the network: it can write no more, and its writes that the removing admin had not received are void", a.name)
	}
	if health.Void > 0 {
		s.warn("%d operations by %s are void; `peerd events --void` says why, and an admin can issue them again", health.Void, a.name)
	}
	if health.Admins == 1 {
		s.Advice = append(s.Advice, "the network has only one admin; appoint another with `peerd admin add NAME`, and keep founder.key somewhere safe")
	}
	if err := p.upkeep.purgeErr.Load(); err != nil {
		s.warn("erased content is hidden, but is still in this peer's files: %v", *err)
	}
	if p.diskFull.Load() {
		s.warn("the last write found no room on the disk; free some space, and writes work again with no restart")
	}
	if err := p.storeErr.Load(); err != nil {
		s.warn("deltas from other peers cannot be stored, so this one falls behind (%v); free some space or repair the disk, and it catches up by itself", *err)
	}
	if health.Err != nil {
		s.warn("a namespace is closed because the store cannot be read (%v); restart the peer to repair it", health.Err)
	}
	for _, damage := range p.home.damage() {
		s.warn("%s", damage)
	}
	if health.Damaged > 0 {
		s.warn("%d stored records are damaged and were left out; other peers supply what they held", health.Damaged)
	}
	if health.Stranded > 0 {
		s.warn("%d stored deltas are hidden until earlier ones, lost to damage, come back; connect to a peer that has them", health.Stranded)
	}
	if health.Holes > 0 {
		s.warn("%d operations came without their content; it is being asked for from other peers", health.Holes)
	}
	for _, ns := range health.Incomplete {
		s.warn("namespace %q is incomplete until a peer passes on a key or content; if none has it, `peerd erase --missing` gives it up", ns)
	}
	refusals := p.node.Refusals()
	for _, id := range slices.Sorted(maps.Keys(refusals)) {
		s.warn("peer %s refuses this one: %s", id, refusals[id])
	}
}
