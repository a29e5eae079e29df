package virtual

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

// Change is a change of rules or trust that reached a disk.
type Change struct {
	ID        delta.OpID
	Stamp, At hlc.Timestamp
}

// Key returns an agent's key.
func (w *World) Key(name string) delta.Author {
	return w.agents[slices.IndexFunc(w.agents, func(a *agent) bool { return a.Name == name })].id.Key()
}

// TakeChanges returns those made since it was last called.
func (w *World) TakeChanges() []Change {
	changes := w.changes
	w.changes = nil
	return changes
}

// SetRules implements cluster.Peer.
func (p *Peer) SetRules(agent, ns, predicate string, rules acl.Rules) error {
	return p.change(agent, func(by replica.Actor) error { return p.replica.SetRules(by, ns, predicate, rules) })
}

// SetTrust implements cluster.Peer.
func (p *Peer) SetTrust(agent, ns, who string, trust *float64) error {
	return p.change(agent, func(by replica.Actor) (err error) {
		var weight *crdt.Weight
		if trust != nil {
			weight = new(crdt.Weight)
			*weight, _ = crdt.NewWeight(*trust) // The step has checked it.
		}
		return p.replica.SetTrust(by, ns, who, weight)
	})
}

func (p *Peer) change(agent string, do func(replica.Actor) error) error {
	by, err := p.actor(agent)
	if err != nil {
		return err
	}
	written := p.tapped(func() {
		err = do(by)
		p.node.Advance()
	})
	return cmp.Or(p.world.scan(written, p.world.noteChange), err)
}

func (w *World) noteChange(d *delta.Delta) error {
	if len(d.Ops) != 1 || d.Ops[0].Kind != delta.SetRules && d.Ops[0].Kind != delta.SetTrust {
		return nil
	}
	var content struct {
		Name  string        `cbor:"1,keyasint,omitempty"`
		Value any           `cbor:"2,keyasint"`
		At    hlc.Timestamp `cbor:"3,keyasint"`
	}
	err := wire.Unmarshal(d.Ops[0].Content, &content)
	w.changes = append(w.changes, Change{d.OpID(0), d.Stamp, content.At})
	return err
}

// Resolve implements cluster.Peer.
func (p *Peer) Resolve(agent, ns string, slot crdt.Slot, choice crdt.Choice) (crdt.Result, error) {
	return p.derived(agent, ns, func(c acl.Caller) ([]crdt.Op, error) { return p.replica.Resolve(c, ns, slot, choice) })
}

// Undo implements cluster.Peer.
func (p *Peer) Undo(agent, ns string, redo bool) (crdt.Result, error) {
	return p.derived(agent, ns, func(c acl.Caller) ([]crdt.Op, error) {
		_, ops, err := p.replica.Undo(c, acl.Pattern(ns), crdt.ID{}, redo)
		return ops, err
	})
}

// derived makes the batch that derive returns.
func (p *Peer) derived(agent, ns string, derive func(acl.Caller) ([]crdt.Op, error)) (crdt.Result, error) {
	by, err := p.actor(agent)
	if err != nil {
		return crdt.Result{}, err
	}
	ops, err := derive(by.Caller())
	if err != nil {
		return crdt.Result{}, err
	}
	results, err := p.Batch(agent, ns, ops)
	if err != nil {
		return crdt.Result{}, err
	}
	return results[len(results)-1], nil
}
