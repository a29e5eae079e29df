package quorum

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

// Config is all that a node takes from outside. Every field is needed.
type Config struct {
	// Self is this peer's name on the links.
	Self    string
	Replica *replica.Replica
	Links   *protocol.Node
	Now     func() time.Time
	Random  io.Reader
	Logger  *slog.Logger
	// Commit is as in protocol.Config.
	Commit func(offer *replica.Offer, wait bool)
	// Wake asks for Work to be called soon, and must not block. A node that is no
	// voter, and has no call to serve, is never woken.
	Wake func()
}

// Node is one peer's part in the quorum: a client of the leader, and perhaps a
// voter. Work needs one caller at a time; the other methods are safe at any time.
type Node struct {
	cfg Config
	// engaged is set while a tick or a change to the log could give it work.
	engaged atomic.Bool

	mu    sync.Mutex
	inbox inbox

	ticks int
	client
	seat  *seat  // nil unless it founded the network, or has been asked to vote
	voter *voter // nil unless it votes
}

type inbox struct {
	calls, cancelled []*Call
	messages         []*message
	bytes, ticks     int
}

// Open returns a node that rides on cfg.Links.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	n := &Node{cfg: cfg}
	state, err := cfg.Replica.LoadSeat(ctx)
	if err == nil && state != nil {
		n.seat, err = decodeSeat(state)
	}
	if err != nil {
		return nil, fmt.Errorf("read this voter's seat: %w", err)
	}
	n.engaged.Store(n.sits())
	cfg.Links.Carry(n)
	return n, nil
}

// sits reports whether it has a seat, other than one that waits for the first group.
func (n *Node) sits() bool { return n.seat != nil && n.cfg.Replica.Tip() != nil }

func (n *Node) enqueue(add func(*inbox)) {
	n.mu.Lock()
	add(&n.inbox)
	n.engaged.Store(true)
	n.mu.Unlock()
	n.cfg.Wake()
}

// Submit starts a call.
func (n *Node) Submit(c *Call) { n.enqueue(func(in *inbox) { in.calls = append(in.calls, c) }) }

// Cancel has a call done at the next Work, whatever has become of it.
func (n *Node) Cancel(c *Call) {
	n.enqueue(func(in *inbox) { in.cancelled = append(in.cancelled, c) })
}

// Queued counts the calls that Work has yet to see.
func (n *Node) Queued() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.inbox.calls)
}

// Receive implements protocol.Rider.
func (n *Node) Receive(peer string, body []byte) {
	m := &message{from: peer}
	if err := wire.Unmarshal(body, m); err != nil {
		n.cfg.Replica.Drop(err)
		return
	}
	n.enqueue(func(in *inbox) {
		if in.bytes += len(body); in.bytes <= limits.ProposalBytes {
			in.messages = append(in.messages, m)
		}
	})
}

// Advance implements protocol.Rider.
func (n *Node) Advance() {
	if n.engaged.Load() {
		n.cfg.Wake()
	}
}

// Tick moves time on by protocol.TickInterval.
func (n *Node) Tick() {
	if n.engaged.Load() {
		n.enqueue(func(in *inbox) { in.ticks = 1 }) // Those missed during a stall are not made up.
	}
}

func ticksIn(d time.Duration) int {
	return int((d + protocol.TickInterval - 1) / protocol.TickInterval)
}

// Work does what has been queued, and whatever the log now allows. It waits for
// the disk, and for nothing else.
func (n *Node) Work() {
	n.mu.Lock()
	in := n.inbox
	n.inbox = inbox{}
	n.mu.Unlock()

	n.ticks += in.ticks
	n.begin(in.calls)
	n.attend()
	for _, m := range in.messages {
		n.handle(m)
	}
	n.serve()
	if v := n.voter; v != nil {
		if err := v.work(in.ticks > 0); err != nil {
			n.cfg.Logger.Error("this voter starts over from what is on its disk", "error", err)
			n.voter, n.seat.restUntil = nil, n.ticks+retryTicks
		}
		n.land()
	}
	n.expire(in.cancelled, in.ticks > 0)

	n.mu.Lock()
	defer n.mu.Unlock()
	n.engaged.Store(n.sits() || len(n.calls)+len(n.inbox.calls) > 0)
}

func (n *Node) handle(m *message) {
	switch {
	case m.Refusal != nil:
		n.onRefusal(m.from, m.Refusal)
	case m.Told != nil:
		n.onTold(m.from, m.Told)
	case m.Enlist != nil:
		n.onEnlist(m.from, m.Enlist)
	case m.Enlisted != nil:
		n.onEnlisted(m.from, *m.Enlisted)
	case m.Open:
		if n.seat != nil && n.cfg.Replica.Opens(n.seat.id.Key()) {
			if err := n.install(n.seat.id); err != nil {
				n.cfg.Logger.Error("the group of voters could not be started", "error", err)
			}
		}
	case n.voter != nil:
		n.voter.receive(m)
	}
}

// send delivers to this peer too. What is for its own voter is handled in the
// same round of work.
func (n *Node) send(peer string, m *message) {
	switch m.from = n.cfg.Self; {
	case peer != n.cfg.Self:
		n.cfg.Links.Post(peer, wire.Marshal(m))
	case m.Propose != nil || m.Ask != 0:
		n.handle(m)
	default:
		n.enqueue(func(in *inbox) { in.messages = append(in.messages, m) })
	}
}

func (n *Node) reaches(peer string) bool {
	return peer == n.cfg.Self || slices.Contains(n.cfg.Links.Linked(), peer)
}

// attend makes the voter run if, and only if, the ledger gives this peer a seat.
func (n *Node) attend() {
	if n.seat == nil {
		return
	}
	tip := n.cfg.Replica.Tip()
	if tip == nil || !slices.ContainsFunc(tip.Voters, n.seat.is) {
		if n.voter = nil; n.cfg.Replica.Retired(n.seat.id.Key()) {
			n.vacate()
		}
		return
	}
	if n.voter != nil && n.voter.overtaken(tip) {
		n.voter = nil
	}
	if n.voter == nil && n.ticks >= n.seat.restUntil && n.seat.fits(n.cfg.Replica) {
		n.voter = newVoter(n, tip)
	}
}

// replaceGroup has the founder key install a group on a new seat.
func (n *Node) replaceGroup(founder *acl.Identity) error {
	if err := n.takeSeat(); err != nil {
		return err
	}
	return n.install(founder)
}

// install starts a group with this peer as its only voter.
func (n *Node) install(by *acl.Identity) error {
	err := n.cfg.Replica.Install(by, acl.Seat{Peer: n.cfg.Self, Key: n.seat.id.Key()})
	n.cfg.Links.SendUnsent()
	n.attend()
	return err
}

func (n *Node) onEnlist(from string, heads []delta.ID) {
	if !n.cfg.Replica.Holds(heads...) {
		return // A voter that is far behind would hold up the group.
	}
	if n.seat == nil {
		if err := n.takeSeat(); err != nil {
			n.cfg.Logger.Error("this peer cannot become a voter", "error", err)
			return
		}
	}
	n.send(from, &message{Enlisted: new(n.seat.id.Key())})
}

// raftID is the number that Raft knows a seat by. It is never one of those that
// the library reserves.
func raftID(key delta.Author) uint64 { return binary.BigEndian.Uint64(key[:])>>1 | 1 }
