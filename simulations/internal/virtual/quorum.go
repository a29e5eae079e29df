package virtual

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/quorum"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

// workTime bounds how long the quorum's work waits to be done.
const workTime = time.Millisecond

// ordering is a running peer's part in the quorum.
type ordering struct {
	*quorum.Node
	woken bool
	open  []*quorum.Call
}

func (p *Peer) openQuorum() (err error) {
	p.quorum.Node, err = quorum.Open(context.Background(), quorum.Config{
		Self: p.name, Replica: p.replica, Links: p.node, Now: p.Clock, Random: p.world.random, Logger: silent, Commit: p.offer,
		Wake: func() {
			if !p.quorum.woken {
				p.quorum.woken = true
				p.after(p.world.upTo(workTime), func() {
					p.quorum.woken = false
					p.quorum.Work()
				})
			}
		},
	})
	return err
}

// order starts a call. done is called later, and by a crash with replica.ErrOutcome.
func (p *Peer) order(c *quorum.Call, done func(error)) {
	c.Done = func(err error) {
		p.quorum.open = slices.DeleteFunc(p.quorum.open, func(x *quorum.Call) bool { return x == c })
		if err == nil && p.replica.Tip() != nil {
			p.world.relied = append(p.world.relied, p.replica.Tip().ID)
		}
		p.world.after(0, func() { done(err) })
	}
	p.quorum.open = append(p.quorum.open, c)
	p.quorum.Submit(c)
}

func (p *Peer) dropCalls() {
	for _, c := range slices.Clone(p.quorum.open) {
		c.Done(fmt.Errorf("its peer crashed, so %w", replica.ErrOutcome))
	}
}

// Caller is an agent on a peer, and the lease that it acts under, if any.
type Caller struct {
	Peer  *Peer
	Agent string
	Lease uint64
}

func (c Caller) actor() (replica.Actor, error) {
	by, err := c.Peer.actor(c.Agent)
	by.Lease = c.Lease
	return by, err
}

// Write makes an operation in an ordered namespace.
func (c Caller) Write(ns string, op crdt.Op, done func(error)) {
	by, err := c.actor()
	w := &replica.Write{By: by, Namespace: ns}
	if err == nil {
		w.Intents, err = crdt.Prepare([]crdt.Op{op})
	}
	if err != nil {
		done(err)
		return
	}
	c.Peer.order(&quorum.Call{Write: w}, done)
}

// Read reads a slot in an ordered namespace.
func (c Caller) Read(ns string, slot crdt.Slot, done func([]crdt.Row, error)) {
	by, err := c.actor()
	if err != nil {
		done(nil, err)
		return
	}
	r := c.Peer.replica
	c.Peer.order(&quorum.Call{Read: &quorum.Read{By: by, Namespace: ns, Subject: slot.Subject}}, func(err error) {
		var page replica.Rows
		if err == nil {
			page, err = r.Rows(by.Caller(), ns, crdt.Filter{Slot: slot}, replica.Page{Strict: &by})
		}
		done(page.Rows, err)
	})
}

// Move makes a motion.
func (c Caller) Move(m *replica.Motion, done func(error)) {
	var err error
	if m.By, err = c.actor(); err != nil {
		done(err)
		return
	}
	c.Peer.order(&quorum.Call{Motion: m}, done)
}

// Survives reports whether the peer, which must be running, holds every commit that
// a call has been answered by.
func (p *Peer) Survives() bool { return p.replica.Holds(p.world.relied...) }

// Recover installs a group with this peer, which must be running, as its only voter.
func (p *Peer) Recover(done func(error)) { p.order(&quorum.Call{Founder: p.world.founder}, done) }

// Waits reports whether the peer has the caller's lease as waiting its turn.
func (c Caller) Waits(ns string) bool {
	if c.Peer.node != nil {
		for _, l := range c.Peer.replica.Leases(ns) {
			if l.Token == c.Lease {
				return l.Since == nil
			}
		}
	}
	return false
}

// After runs f once d has passed.
func (w *World) After(d time.Duration, f func()) { w.after(d, f) }

// Voters names the voters, the leader first, as the running peer that is furthest
// on has them.
func (w *World) Voters() (names []string) {
	var furthest uint64
	for _, p := range w.Peers {
		if p.node == nil {
			continue
		}
		if tip := p.replica.Tip(); tip != nil && tip.Seq > furthest {
			furthest, names = tip.Seq, nil
			for _, v := range tip.Voters {
				if names = append(names, v.Peer); v.Peer == tip.By.Peer {
					names[0], names[len(names)-1] = v.Peer, names[0]
				}
			}
		}
	}
	return names
}

// neglect takes the precondition out of a proposal, if the peer is careless.
func (p *Peer) neglect(frame []byte) []byte {
	var m protocol.Message
	var body struct {
		Propose *replica.Proposal `cbor:"3,keyasint"`
	}
	if !p.Careless || wire.Unmarshal(frame, &m) != nil || wire.Unmarshal(m.Quorum, &body) != nil || body.Propose == nil {
		return frame
	}
	body.Propose.Touches = nil
	return wire.Marshal(protocol.Message{Quorum: wire.Marshal(body)})
}
