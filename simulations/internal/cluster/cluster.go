package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// ErrDown answers a call to a peer that is not running.
var ErrDown = errors.New("the peer is not running")

// Layout is who lives where. Peers are known by their index, and the first
// founds the network.
type Layout struct {
	Peers []string
	// Late marks the peers that stay out until they are first started.
	Late []bool
	// Agents begins with the admin, on the first peer. Every peer hosts one.
	Agents []Agent
}

// Agent is one key, and the peers that hold it.
type Agent struct {
	Name   string
	Rights acl.Permissions
	Peers  []int
}

// Hosted lists the agents of a peer.
func (l *Layout) Hosted(peer int) (agents []*Agent) {
	for i := range l.Agents {
		if slices.Contains(l.Agents[i].Peers, peer) {
			agents = append(agents, &l.Agents[i])
		}
	}
	return agents
}

// Cluster is a network of peers, and the time that they share.
type Cluster interface {
	Peer(i int) Peer
	// Now is the time since the cluster was made, and Advance lets d of it pass.
	Now() time.Duration
	Advance(d time.Duration)
	// Connect keeps links between those peers only for which reach holds.
	Connect(reach func(a, b int) bool)
	// Sent counts the bytes that all peers have sent.
	Sent() uint64
	Close() error
}

// Peer is one machine. Start and Stop do nothing if it is in that state already.
type Peer interface {
	Start() error
	Stop() error
	// SetSkew sets how far its clock is ahead.
	SetSkew(d time.Duration)
	// Backup copies its log. Restore puts the last copy in place of the log of a
	// stopped peer.
	Backup() error
	Restore() error

	Batch(agent, ns string, ops []crdt.Op) ([]crdt.Result, error)
	// Resolve and Undo return the result of the last operation that they make.
	Resolve(agent, ns string, slot crdt.Slot, choice crdt.Choice) (crdt.Result, error)
	Undo(agent, ns string, redo bool) (crdt.Result, error)
	// Records lists those of a governed namespace, in every state.
	Records(agent, ns string) ([]crdt.Row, error)
	Approve(agent, ns string, id crdt.ID, approval crdt.Approval) (crdt.Result, error)
	Withdraw(agent, ns string, id crdt.ID) (crdt.Result, error)
	Report(agent, ns string, report crdt.Report) error
	SetRules(agent, ns, predicate string, rules acl.Rules) error
	SetTrust(agent, ns, who string, trust *float64) error
	// Rows takes an empty subject or predicate to mean all.
	Rows(agent, ns, subject, predicate string) ([]crdt.Row, error)
	Events(agent, ns string) ([]crdt.Event, error)
	Status() Status
}

// Status is the state of a peer. One that is down has the zero value.
type Status struct {
	// Life numbers the peer's starts, from 1.
	Life   int
	Digest string
	Deltas int
	// Waiting is set while it lacks a ticket's answer, a key or a readable disk, or
	// has erased content to purge.
	Waiting bool
}

// Up reports whether the peer is running.
func (s Status) Up() bool { return s.Life > 0 }
