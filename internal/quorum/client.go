package quorum

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

// retryTicks is how long a request waits to be sent again. It is also how long
// word from the leader is good for: with none so recent nothing is proposed, so
// that a call on the wrong side of a split can say that it wrote nothing.
const retryTicks = 5

// client takes the calls of this peer to the leader, which is whoever signed the
// tip of the ledger.
type client struct {
	calls []*Call
	// flights are the drafts that await an outcome. No more are made meanwhile,
	// so the calls that come share the next ones.
	flights []*flight

	// Asks are numbered from 1, and sent with an offset that an earlier run of
	// this peer has not used. One is open at a time.
	asked, answered, offset uint64
	ask                     request
	// promised is the tip that the open ask was answered with, until it is held.
	promised *delta.ID

	// heard is the leader that last gave word, and heardAt when.
	heard   delta.Author
	heardAt int
	nudge   request
}

// request is where and when something was last sent.
type request struct {
	peer string
	tick int
}

// due reports whether it is time to send to peer, and if so notes it.
func (r *request) due(peer string, now int) bool {
	if r.peer == peer && now-r.tick < retryTicks {
		return false
	}
	*r = request{peer, now}
	return true
}

type flight struct {
	*replica.Draft
	calls   []*Call
	sent    request
	refusal *refusal
}

// serve moves every call on as far as it can go.
func (n *Node) serve() {
	if len(n.calls) == 0 {
		return
	}
	tip := n.cfg.Replica.Tip()
	if tip == nil {
		n.open()
		return
	}
	if n.promised != nil && n.cfg.Replica.Holds(*n.promised) {
		n.answered, n.promised, n.ask = n.asked, nil, request{}
		n.hear(tip)
	}
	n.land()
	fresh := n.heard == tip.By.Key && n.ticks-n.heardAt < retryTicks && n.reaches(tip.By.Peer)
	var ready []*Call
	for _, c := range n.calls {
		switch {
		case c.done || c.flight != nil || c.careful && c.needs > n.answered:
		case c.blocked != nil && c.tried == moment{n.ticks, tip}:
		case c.Read != nil:
			n.conclude(c, n.cfg.Replica.Readable(c.Read.By, c.Read.Namespace, c.Read.Subject))
		case fresh && len(n.flights) == 0:
			ready = append(ready, c)
		}
	}
	if len(ready) > 0 {
		n.draft(ready, tip)
	}
	for _, f := range n.flights {
		if leader := f.At.By.Peer; f.refusal == nil && f.sent.due(leader, n.ticks) {
			n.send(leader, &message{Propose: &f.Proposal, verified: &f.Verified})
		}
	}
	if slices.ContainsFunc(n.calls, func(c *Call) bool { return !c.done && c.flight == nil && (!fresh || c.careful && c.needs > n.answered) }) {
		n.askTip(tip.By.Peer)
	}
}

func (n *Node) hear(tip *acl.Step) { n.heard, n.heardAt = tip.By.Key, n.ticks }

// open asks whichever peer is the first to start a group.
func (n *Node) open() {
	if n.nudge.due(n.cfg.Self, n.ticks) {
		for _, peer := range append(n.cfg.Links.Linked(), n.cfg.Self) {
			n.send(peer, &message{Open: true})
		}
	}
}

func (n *Node) askTip(leader string) {
	if n.offset == 0 {
		var random [8]byte
		if _, err := io.ReadFull(n.cfg.Random, random[:]); err != nil {
			return // The call runs out of time.
		}
		n.offset = binary.BigEndian.Uint64(random[:])>>1 | 1
	}
	if n.asked == n.answered {
		n.asked++
	}
	if n.ask.peer != leader {
		n.promised = nil // It may be of a group that is gone.
	}
	if n.ask.due(leader, n.ticks) {
		n.send(leader, &message{Ask: n.offset + n.asked})
	}
}

func (n *Node) onTold(from string, t *told) {
	if n.asked > n.answered && t.Ask == n.offset+n.asked && from == n.ask.peer && n.promised == nil {
		n.promised = &t.Tip
	}
}

func (n *Node) onRefusal(from string, r *refusal) {
	for _, f := range n.flights {
		if f.ID() == r.Delta && f.At.By.Peer == from {
			f.refusal = r
		}
	}
}

func (n *Node) onEnlisted(from string, key delta.Author) {
	for _, c := range n.calls {
		if c.Motion != nil && c.Motion.Seat != nil && c.Motion.Seat.Peer == from && c.flight == nil {
			c.Motion.Seat.Key = key
		}
	}
}

// draft has the replica check and sign calls, or settle them.
func (n *Node) draft(calls []*Call, tip *acl.Step) {
	r := n.cfg.Replica
	defer n.cfg.Links.SendUnsent() // A key may have been made.
	var writes []*replica.Write
	owners := map[*replica.Write]*Call{}
	for _, c := range calls {
		if c.blocked = nil; c.Write != nil {
			c.Write.Current = c.needs <= n.answered
			writes, owners[c.Write] = append(writes, c.Write), c
		} else if s := c.Motion.Seat; s != nil && s.Key == (delta.Author{}) {
			if n.nudge.due(s.Peer, n.ticks) {
				n.send(s.Peer, &message{Enlist: []delta.ID{tip.ID}})
			}
		} else if d, err := r.Move(c.Motion); err != nil {
			n.conclude(c, err)
		} else {
			n.launch(d, c)
		}
	}
	if len(writes) == 0 {
		return
	}
	drafts, later := r.Propose(writes)
	for _, d := range drafts {
		aboard := make([]*Call, len(d.Writes))
		for i, w := range d.Writes {
			aboard[i] = owners[w]
		}
		n.launch(d, aboard...)
	}
	for _, w := range later {
		delete(owners, w)
	}
	for _, w := range writes {
		if c := owners[w]; c != nil && c.flight == nil {
			n.conclude(c, w.Err)
		}
	}
}

func (n *Node) launch(d *replica.Draft, calls ...*Call) {
	f := &flight{Draft: d, calls: calls}
	n.flights = append(n.flights, f)
	for _, c := range calls {
		c.flight, c.deadline = f, n.ticks+ticksIn(limits.QuorumWait)
	}
}

// land ends the flights whose outcome is known.
func (n *Node) land() {
	r := n.cfg.Replica
	for _, f := range slices.Clone(n.flights) {
		// The tip is read first: a commit that it does not include is not missed.
		tip := r.Tip()
		deposed := tip.By.Key != f.At.By.Key
		if deposed || r.Committed(f.ID()) || f.refusal != nil && r.Holds(f.refusal.Tip) {
			n.settle(f, tip)
		}
	}
}

// settle ends a flight that is either committed or never will be.
func (n *Node) settle(f *flight, tip *acl.Step) {
	committed := n.cfg.Replica.Dismiss(f.Draft)
	n.flights = slices.DeleteFunc(n.flights, func(x *flight) bool { return x == f })
	for _, c := range f.calls {
		switch c.flight = nil; {
		case c.done:
		case committed && c.Write != nil:
			c.finish(c.Write.Err)
		case committed:
			c.finish(n.granted(c.Motion, f.ID()))
		case f.refusal != nil && f.refusal.Reason != "" && c.Write != nil:
			c.finish(fmt.Errorf("%w by the voters (%.300s)", acl.ErrDenied, f.refusal.Reason))
		case f.refusal != nil && f.refusal.Reason != "":
			c.finish(crdt.Invalid("request", "was refused by the voters: %.300s", f.refusal.Reason))
		case c.Write != nil && f.refusal != nil:
			c.Write.Alone = true // so that a contended slot holds up no other
		}
	}
	n.hear(tip)
	for _, c := range n.calls {
		if c.blocked == nil && c.flight == nil && (c.Motion == nil || c.Motion.Seat == nil) {
			c.deadline = n.ticks + ticksIn(limits.QuorumWait)
		}
	}
	if slices.ContainsFunc(n.calls, func(c *Call) bool { return !c.done }) {
		n.cfg.Wake()
	}
}

// granted checks that a committed motion got the lease that it was for, if any.
func (n *Node) granted(m *replica.Motion, id delta.ID) error {
	if m.Lease == nil || m.Lease.TTL == 0 {
		return nil
	}
	for _, l := range n.cfg.Replica.Leases(m.Namespace) {
		if l.Asked == id || l.Token == m.Lease.Token {
			m.Lease.Token = l.Token
			return nil
		}
	}
	return fmt.Errorf("%w: it ran out before the voters' answer came", acl.ErrLeaseLost)
}

// ground ends one call of a flight whose outcome is not known. The flight goes on
// for the others, if there are any.
func (n *Node) ground(f *flight, c *Call) {
	if f.refusal != nil {
		c.finish(n.noQuorum())
	} else {
		c.finish(fmt.Errorf("the voters did not answer in time, so %w", replica.ErrOutcome))
	}
	if !slices.ContainsFunc(f.calls, func(c *Call) bool { return !c.done }) {
		n.cfg.Replica.Dismiss(f.Draft)
		n.flights = slices.DeleteFunc(n.flights, func(x *flight) bool { return x == f })
		n.cfg.Wake()
	}
}
