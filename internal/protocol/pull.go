package protocol

import (
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/reconcile"
	"github.com/factmesh/factmesh/internal/wire"
)

const (
	// replyTicks is the wait for a reply. It doubles with each failure on a
	// link, at most maxDoublings times, so a slow link still gets a large delta
	// across; and a reply that comes late is stored all the same.
	replyTicks   = 10
	maxDoublings = 3
	// barrenReplies is how many replies in a row may bring nothing new. Finding
	// a difference among billions takes fewer.
	barrenReplies = 32
	// turnTicks is how long one neighbour is pulled from while others wait.
	turnTicks = 300
)

// pull is the one reconciliation in progress. One at a time means that a peer
// that is far behind fetches each delta once, not once from each neighbour.
type pull struct {
	*reconcile.Pull
	from     *link
	round    uint64 // of the query that awaits its reply
	started  int
	deadline int
	storing  bool // a reply is being stored, so the neighbour is not late
	barren   int
	fruitful bool
}

// backoff keeps a neighbour that is slow, or that withholds what it announced,
// from standing in the way of the others.
type backoff struct {
	failures int
	pullAt   int
}

// index brings the reconciliation set up to date with the log.
func (n *Node) index() {
	n.indexed = n.cfg.Replica.Since(n.indexed, func(e *eventlog.Entry) {
		n.set.Insert(reconcile.Item{Height: e.Height, ID: e.ID})
	})
}

func (n *Node) startPull() {
	if n.pull != nil {
		return
	}
	var from *link
	for l := range n.members {
		if l.overdue && !n.ahead(&l.heard, n.cfg.Replica.Frontier().Digest) {
			l.overdue = false
		}
		if l.overdue && n.ticks >= l.pullAt && !n.wasteful(l) && (from == nil || l.failures < from.failures) {
			from = l
		}
	}
	if from != nil {
		from.overdue = false
		n.index()
		n.pull = &pull{Pull: reconcile.NewPull(&n.set), from: from, started: n.ticks}
		n.query(n.pull)
	}
}

// query sends p's next query, and reports whether there was one.
func (n *Node) query(p *pull) bool {
	n.rounds++
	p.round, p.deadline = n.rounds, n.ticks+replyTicks<<p.from.failures
	q, more := p.Next()
	if more {
		n.send(p.from, Message{Round: p.round, Query: &q})
	}
	return more
}

// endPull gives the next neighbour its turn.
func (n *Node) endPull(failed bool) {
	l, fruitful := n.pull.from, n.pull.fruitful
	n.pull = nil
	n.turn++
	switch {
	case failed:
		l.failures = min(l.failures+1, maxDoublings)
		l.pullAt = n.ticks + 1<<l.failures
	case fruitful:
		l.failures = 0
	default:
		// There was nothing to fetch. A summary without heads cannot show that,
		// so wait for the next one.
		l.pullAt, l.overdue, l.earlier = n.ticks+retryTicks, false, Summary{}
	}
	n.startPull()
}

// Arriving reports that part of a message from peer has come. A reply is not late
// while that goes on: asking again would queue a second copy behind it on a line
// that is slow already. A trickle still cannot keep the others from their turn.
func (n *Node) Arriving(peer string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.pull
	if p == nil || p.from.peer != peer {
		return
	}
	for l := range n.members {
		if l != p.from && l.overdue && n.ticks-p.started >= turnTicks {
			return
		}
	}
	p.deadline = max(p.deadline, n.ticks+replyTicks<<p.from.failures)
}

func (n *Node) tickPull() {
	switch p := n.pull; {
	case p == nil:
		n.startPull()
	case p.storing:
		p.deadline++
	case n.ticks >= p.deadline:
		n.endPull(true)
	}
}

func (n *Node) onQuery(l *link, round uint64, q *reconcile.Query) (rest func()) {
	n.index()
	var ids []delta.ID
	size := 0
	reply, err := n.set.Answer(*q, func(it reconcile.Item) bool {
		if size += n.cfg.Replica.Size(it.ID); size > limits.ReplyBytes && len(ids) > 0 {
			return false
		}
		ids = append(ids, it.ID)
		return true
	})
	if err != nil {
		n.cfg.Replica.Drop(err)
		return nil
	}
	return func() {
		m := Message{Round: round, Reply: &reply}
		if m.Deltas, err = n.cfg.Replica.Bytes(ids); err != nil {
			// Half an answer must not pass for a whole one.
			n.cfg.Logger.Error("a delta could not be read for a peer", "error", err)
			m = Message{Deltas: m.Deltas}
		}
		n.cfg.Network.Send(l.peer, wire.Marshal(&m))
	}
}

// onReply sends the next query before it stores, so the neighbour reads its disk
// while this peer writes its own.
func (n *Node) onReply(l *link, m *Message) (rest func()) {
	p := n.pull
	if p == nil || p.from != l || p.round != m.Round {
		return func() { _, _ = n.store(l.peer, m.Deltas) } // What fails is pulled again.
	}
	n.index()
	err := p.Absorb(*m.Reply)
	more := err == nil && n.ticks-p.started < turnTicks && n.query(p)
	p.storing = true
	return func() {
		grew, storeErr := n.store(l.peer, m.Deltas)
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.pull != p {
			return
		}
		p.storing, p.fruitful = false, p.fruitful || grew
		if p.barren++; grew {
			p.barren = 0
		}
		if failed := err != nil || storeErr != nil || p.barren > barrenReplies; failed || !more {
			n.endPull(failed)
		}
	}
}
