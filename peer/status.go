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
	// Facts counts the current values that the agent may read.
	Facts  int `json:"facts"`
	Deltas int `json:"deltas"`
	// Digest is of the log, and is equal on peers that have converged.
	Digest string `json:"digest"`
	// Incomplete lists the namespaces that await a content key.
	Incomplete []string `json:"incomplete,omitempty"`
	// Dropped counts, by reason, the deltas refused since the peer started.
	Dropped map[string]uint64 `json:"dropped,omitempty"`
	// BytesSent and BytesReceived count traffic since then.
	BytesSent     uint64 `json:"bytes_sent"`
	BytesReceived uint64 `json:"bytes_received"`
	// Warnings say in plain words what is wrong, and what to do about it.
	Warnings []string `json:"warnings,omitempty"`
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
			Incomplete: health.Incomplete, Dropped: health.Dropped,
			BytesSent: traffic.BytesSent, BytesReceived: traffic.BytesReceived,
		}
		for _, n := range p.node.Neighbours() {
			s.Peers = append(s.Peers, Neighbour{n.Peer, n.Agent, n.InStep, n.Deltas, n.Skew.Round(time.Millisecond).Seconds()})
			if n.Skew.Abs() > hlc.MaxSkew {
				way := "ahead of"
				if n.Skew < 0 {
					way = "behind"
				}
				s.warn("the clock of %s (%s) is %v %s this one; set both right, since stamps break ties", n.Agent, n.Peer, n.Skew.Abs().Round(time.Second), way)
			}
		}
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
	if err := p.storeErr.Load(); err != nil {
		s.warn("deltas from other peers cannot be stored: %v", *err)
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
		s.warn("namespace %q is incomplete until a peer that reads it passes on a content key", ns)
	}
	refusals := p.node.Refusals()
	for _, id := range slices.Sorted(maps.Keys(refusals)) {
		s.warn("peer %s refuses this one: %s", id, refusals[id])
	}
}
