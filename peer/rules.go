package peer

import (
	"context"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

// SetRules changes the rules of a namespace, or of one predicate in it, on every
// peer. Rules left nil stay as they are. Every member can read rules, and with
// them the predicate's name. It needs an admin.
func (a *Agent) SetRules(ctx context.Context, ns, predicate string, rules acl.Rules) error {
	return change(ctx, a, func(p *Peer) error {
		ns, err := crdt.Namespace(ns)
		if err == nil && predicate != "" {
			predicate = crdt.Normalize(predicate)
			err = crdt.CheckText("predicate", predicate, limits.TermBytes)
		}
		if err != nil {
			return err
		}
		if rules.Inverse != nil {
			rules.Inverse = new(crdt.Normalize(*rules.Inverse))
		}
		return p.replica.SetRules(a.actor, ns, predicate, rules)
	})
}

// Namespace is a namespace with its rules.
type Namespace = replica.Namespace

// Namespaces lists those in use that match pattern and that the agent may read.
// The empty pattern matches all.
func (a *Agent) Namespaces(ctx context.Context, pattern string) ([]Namespace, error) {
	return call(ctx, a, func(p *Peer) ([]Namespace, error) {
		scope, err := scopeOf(pattern)
		if err != nil {
			return nil, err
		}
		return p.replica.Namespaces(a.actor.Caller(), scope)
	})
}

// SetTrust sets the weight, from 0 to 1,000, that an agent's confidence is
// multiplied by in a namespace. With no namespace it holds wherever no other is
// set. The default is 1, and a nil weight goes back to it. It needs an admin.
func (a *Agent) SetTrust(ctx context.Context, ns, agent string, weight *float64) error {
	return change(ctx, a, func(p *Peer) (err error) {
		if ns != "" {
			if ns, err = crdt.Namespace(ns); err != nil {
				return err
			}
		}
		var w *crdt.Weight
		if weight != nil {
			w = new(crdt.Weight)
			if *w, err = crdt.NewWeight(*weight); err != nil {
				return err
			}
		}
		return p.replica.SetTrust(a.actor, ns, agent, w)
	})
}

// Trusts lists the weights that have been set and that bear on what a may read.
func (a *Agent) Trusts(ctx context.Context) ([]acl.Trusted, error) {
	return call(ctx, a, func(p *Peer) ([]acl.Trusted, error) { return p.replica.Trusts(a.actor.Caller()) })
}
