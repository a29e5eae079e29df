package peer

import (
	"context"

	"github.com/factmesh/factmesh/crdt"
)

// Feedback says that a value of a slot turned out right, and so its rivals wrong,
// or that it turned out wrong. That rates the other agents that claim them now,
// and never a itself. The strategy crdt.Learned weighs claims by those ratings.
// It needs the right to append, and leaves the slot as it is.
func (a *Agent) Feedback(ctx context.Context, ns, subject, predicate, object string, right bool) (crdt.Result, error) {
	return call(ctx, a, func(p *Peer) (crdt.Result, error) {
		ns, slot, err := slotOf(ns, subject, predicate)
		if err != nil {
			return crdt.Result{}, err
		}
		op, err := p.replica.Feedback(a.actor.Caller(), ns, slot, object, right)
		if err != nil {
			return crdt.Result{}, err
		}
		return last(a.commit(ctx, ns, []crdt.Op{op}))
	})
}

// Reliability lists what feedback has found of each agent in a namespace, the most
// accurate first. It is the same on every peer.
func (a *Agent) Reliability(ctx context.Context, ns string) ([]crdt.Reliability, error) {
	return call(ctx, a, func(p *Peer) ([]crdt.Reliability, error) {
		ns, err := crdt.Namespace(ns)
		if err != nil {
			return nil, err
		}
		return p.replica.Reliabilities(a.actor.Caller(), ns)
	})
}
