package protocol

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/parallel"
	"github.com/factmesh/factmesh/internal/reconcile"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

// TickInterval is how often Tick must be called. Every timeout counts ticks, so
// a clock that jumps disturbs none of them.
const TickInterval = 100 * time.Millisecond

// retryTicks is how long an unanswered request waits to be sent again.
const retryTicks = 5

// Network carries a node's messages. Its methods must not block or call back.
type Network interface {
	Send(peer string, frame []byte)
	// Publish gossips to every member.
	Publish(data []byte)
	// Admit says that the link to peer is a member's, and Drop ends it.
	Admit(peer string)
	Drop(peer string)
}

// Config is all that a node takes from outside. Every field but Loop is needed. The
// functions are called with no lock held.
type Config struct {
	// Self is this peer's name on the Network, which authenticates names.
	Self    string
	Replica *replica.Replica
	Network Network
	Now     func() time.Time
	Logger  *slog.Logger
	// Commit passes an offer to the replica and then calls Advance or Notice.
	// Unless wait is set, it may return first.
	Commit func(offer *replica.Offer, wait bool)
	Loop   parallel.Loop
	// Redeem grants what a ticket promises to key.
	Redeem func(secret [16]byte, key delta.Author) error
	// Confirmed is called when Holders may have grown.
	Confirmed func()
}

// Node is one peer's side of the protocol. It is safe for concurrent use, but
// the calls for one link must come in turn.
type Node struct {
	cfg   Config
	rider Rider

	mu      sync.Mutex
	ticks   int
	links   []*link // by peer, so that runs repeat
	hosted  []hosted
	joining *joining
	refused map[string]string // the last refusal from each peer that was dialled
	rulings int               // the policy that links were last checked against

	set     reconcile.Set
	indexed int // how many arrivals are in set
	pull    *pull
	rounds  uint64
	turn    int // rotates whatever is offered to one link at a time

	tracked map[delta.ID]*receipts
	mending mending
}

// link is what a node knows of one neighbour.
type link struct {
	peer   string
	dialed bool
	// member is set once the neighbour has shown a credential.
	member *neighbour
	// greetAt is the tick at which to say Hello, if it is still unanswered.
	greetAt int

	summaries
	backoff
	owed []delta.ID // receipts that it asked for and has not had
}

// New returns a node with no links.
func New(cfg Config) *Node {
	return &Node{cfg: cfg, refused: map[string]string{}, tracked: map[delta.ID]*receipts{}}
}

// Host adds an agent that the node may introduce itself as. Its credential may
// be nil if the log holds it.
func (n *Node) Host(id *acl.Identity, credential acl.Credential) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosted = append(n.hosted, hosted{id, credential})
	for _, l := range n.links {
		l.greetAt = n.ticks
		n.greet(l)
	}
}

func (n *Node) find(peer string) (int, bool) {
	return slices.BinarySearchFunc(n.links, peer, func(l *link, peer string) int { return strings.Compare(l.peer, peer) })
}

func (n *Node) link(peer string) *link {
	if i, ok := n.find(peer); ok {
		return n.links[i]
	}
	return nil
}

// members yields the links to members, starting from a different one each turn.
func (n *Node) members(yield func(*link) bool) {
	for i := range n.links {
		if l := n.links[(n.turn+i)%len(n.links)]; l.member != nil && !yield(l) {
			return
		}
	}
}

func (n *Node) send(l *link, m Message) { n.cfg.Network.Send(l.peer, wire.Marshal(&m)) }

// Connected reports a new link. The side that dialled speaks first, so a peer
// tells a stranger that calls it nothing.
func (n *Node) Connected(peer string, dialed bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.disconnect(peer)
	l := &link{peer: peer, dialed: dialed}
	i, _ := n.find(peer)
	n.links = slices.Insert(n.links, i, l)
	n.presentTicket()
	n.greet(l)
}

// Disconnected reports the end of a link.
func (n *Node) Disconnected(peer string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.disconnect(peer)
}

func (n *Node) disconnect(peer string) {
	if i, ok := n.find(peer); ok {
		if n.pull != nil && n.pull.from == n.links[i] {
			n.pull = nil
		}
		n.links = slices.Delete(n.links, i, i+1)
	}
}

// Receive handles one frame. It returns once any deltas in it are on disk,
// which is the back-pressure on the link.
func (n *Node) Receive(peer string, frame []byte) {
	var m Message
	if err := wire.Unmarshal(frame, &m); err != nil {
		n.cfg.Replica.Drop(err)
		n.cfg.Replica.Waste(n.agentAt(peer), len(frame))
		return
	}
	n.mu.Lock()
	var rest func()
	if l := n.link(peer); l != nil {
		rest = n.handle(l, &m)
	}
	n.mu.Unlock()
	if rest != nil {
		rest()
	}
}

// handle does what needs the lock, and returns what is left: the work that
// waits for the disk.
func (n *Node) handle(l *link, m *Message) (rest func()) {
	switch {
	case m.Hello != nil:
		n.onHello(l, m.Hello)
	case m.Refusal != nil:
		return n.onRefusal(l, m.Refusal)
	case m.Redeem != nil:
		return func() { n.onRedeem(l.peer, m.Redeem) }
	case m.Welcome != nil:
		return n.onWelcome(l, m.Welcome)
	case l.member == nil:
		// Only members are heard. This one's Hello may still be on its way.
	case m.Summary != nil:
		n.onSummary(l, m.Summary)
	case m.Query != nil:
		return n.onQuery(l, m.Round, m.Query)
	case m.Reply != nil:
		return n.onReply(l, m)
	case m.Deltas != nil:
		return func() { _, _ = n.store(l.peer, m.Deltas) } // A hole that stays is asked for again.
	case m.Want != nil:
		return func() { n.onWant(l.peer, m.Want) }
	case m.Ask != nil:
		n.onAsk(l, m.Ask)
	case m.Held != nil:
		n.onHeld(l, m.Held)
		return n.cfg.Confirmed
	case m.Quorum != nil && n.rider != nil:
		return func() { n.rider.Receive(l.peer, m.Quorum) }
	}
	return nil
}

// Advance tells the node that the replica may have changed, and gossips what is new.
func (n *Node) Advance() {
	n.SendUnsent()
	n.Notice()
}

// Notice is Advance for a caller that will see to SendUnsent.
func (n *Node) Notice() {
	n.mu.Lock()
	n.checkMembers()
	for l := range n.members {
		n.sendReceipts(l)
	}
	n.mu.Unlock()
	if n.rider != nil {
		n.rider.Advance()
	}
}

// Tick moves time on by TickInterval.
func (n *Node) Tick() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ticks++
	n.turn++
	n.presentTicket()
	for _, l := range n.links {
		n.greet(l)
	}
	n.tickSummaries()
	n.tickPull()
	n.tickReceipts()
	n.tickMending()
}

// Neighbour describes a connected member.
type Neighbour struct {
	Peer string
	// Agent is the name that it introduced itself by.
	Agent string
	// InStep is true if its last summary matches this peer's log.
	InStep bool
	// Deltas is how many it last said it held.
	Deltas int
	// Skew is how far its clock is ahead of this peer's.
	Skew time.Duration
	// Wasteful is true while no delta is taken from it.
	Wasteful bool
}

// Neighbours lists the connected members, by peer.
func (n *Node) Neighbours() (list []Neighbour) {
	n.mu.Lock()
	defer n.mu.Unlock()
	digest := n.cfg.Replica.Frontier().Digest
	for _, l := range n.links {
		if l.member != nil {
			list = append(list, Neighbour{l.peer, l.member.name, l.heard.Digest == digest, l.heard.Deltas, l.skew, n.wasteful(l)})
		}
	}
	return list
}
