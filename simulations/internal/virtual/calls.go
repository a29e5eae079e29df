package virtual

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
)

// Made is an operation that reached a disk. If its write failed, it may or may
// not turn up after a restart.
type Made struct {
	crdt.Content
	Delta *delta.Delta
	Index int
}

func (p *Peer) actor(agent string) (replica.Actor, error) {
	if p.node == nil {
		return replica.Actor{}, cluster.ErrDown
	}
	i := slices.IndexFunc(p.hosted, func(h *hosted) bool { return h.Name == agent })
	return replica.Actor{Identity: p.hosted[i].id}, nil
}

// Batch implements cluster.Peer.
func (p *Peer) Batch(agent, ns string, ops []crdt.Op) (_ []crdt.Result, err error) {
	w := &replica.Write{Namespace: ns}
	if w.By, err = p.actor(agent); err != nil {
		return nil, err
	}
	if w.Intents, err = crdt.Prepare(ops); err != nil {
		return nil, err
	}
	// The rules can change the kind of an operation, but not its tag.
	tags := make([][]byte, len(w.Intents))
	for i, in := range w.Intents {
		if in.IdempotencyKey != "" {
			tags[i] = w.By.Tag(ns, in.IdempotencyKey, in.Kind, in.Plaintext)
		}
	}
	written := p.tapped(func() { p.commit(w) })
	err = p.world.scan(written, func(d *delta.Delta) error {
		p.world.noteMade(w.Intents, tags, d)
		return nil
	})
	return w.Results, cmp.Or(err, w.Err)
}

// tapped returns what call writes to the disk, whether or not it is synced.
func (p *Peer) tapped(call func()) files {
	written := files{}
	p.Disk.tap = written
	call()
	p.Disk.tap = nil
	p.reap()
	return written
}

// scan visits the deltas among what was written to a disk.
func (w *World) scan(written files, visit func(*delta.Delta) error) error {
	scratch := newDisk(nil)
	scratch.load(written)
	log, err := eventlog.OpenStorage(context.Background(), scratch, w.id)
	if err != nil {
		return err
	}
	for record, err := range log.Scan(context.Background()) {
		if err == nil {
			err = visit(record.Delta)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteMade pairs intents with the operations of d, if that is a new delta of facts.
func (w *World) noteMade(intents []crdt.Intent, tags [][]byte, d *delta.Delta) {
	if !d.Sealed() || w.sealed[d.ID] {
		return
	}
	w.sealed[d.ID] = true
	next := 0
	for i, in := range intents {
		if next < len(d.Ops) && bytes.Equal(tags[i], d.Ops[next].Tag) { // Otherwise it was a retry.
			w.made = append(w.made, Made{in.Content, d, next})
			next++
		}
	}
}

// TakeMade returns the operations made since it was last called.
func (w *World) TakeMade() []Made {
	made := w.made
	w.made = nil
	return made
}

// Rows implements cluster.Peer.
func (p *Peer) Rows(agent, ns, subject, predicate string) ([]crdt.Row, error) {
	return p.RowsAt(agent, ns, subject, predicate, replica.Moment{})
}

// RowsAt is Rows at a moment.
func (p *Peer) RowsAt(agent, ns, subject, predicate string, at replica.Moment) ([]crdt.Row, error) {
	a, err := p.actor(agent)
	if err != nil {
		return nil, err
	}
	filter, err := crdt.NewFilter(subject, predicate)
	if err != nil {
		return nil, err
	}
	rows, err := p.replica.Rows(a.Caller(), ns, filter, replica.Page{At: at})
	return rows.Rows, err
}

// Events implements cluster.Peer.
func (p *Peer) Events(agent, ns string) ([]crdt.Event, error) {
	a, err := p.actor(agent)
	if err != nil {
		return nil, err
	}
	events, _, err := p.replica.Events(a.Caller(), replica.EventFilter{Namespace: acl.Pattern(ns)}, replica.Page{})
	return events, err
}

// Holds reports whether a running peer has an operation's delta, and its content.
func (p *Peer) Holds(id crdt.ID) (skeleton, content bool) {
	return p.replica.Holds(id.Delta), p.replica.HoldsContent(id)
}

// knownStatus is a status, which stands until another delta arrives.
type knownStatus struct {
	cluster.Status
	arrivals int
}

// Status implements cluster.Peer.
func (p *Peer) Status() cluster.Status {
	if p.node == nil {
		return cluster.Status{}
	}
	k := &p.known
	arrivals := p.replica.Since(k.arrivals, func(*eventlog.Entry) {})
	if k.Up() && arrivals == k.arrivals && !k.Waiting {
		return k.Status
	}
	*k = knownStatus{cluster.Status{Life: p.starts, Waiting: p.joining() != nil || p.replica.Exposed()}, arrivals}
	for _, h := range p.hosted {
		health := p.replica.Health(acl.Caller{Key: h.id.Key()})
		k.Digest, k.Deltas = health.Digest.String(), health.Deltas
		k.Waiting = k.Waiting || health.Keyless || health.Err != nil
	}
	return k.Status
}
