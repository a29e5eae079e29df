package peer

import (
	"context"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// Home returns the namespace that the agent was granted for its own memories.
func (a *Agent) Home() string { return acl.Home(a.Key()) }

// HomeOf returns the Home of the agent with that name or key.
func (a *Agent) HomeOf(ctx context.Context, agent string) (string, error) {
	return call(ctx, a, func(p *Peer) (string, error) {
		if err := p.replica.Authorize(a.actor.Caller(), acl.Member, ""); err != nil {
			return "", err
		}
		key, _, err := p.replica.Find(agent)
		if err != nil {
			return "", err
		}
		return acl.Home(key), nil
	})
}

// Authorize returns why the agent lacks a right on a namespace, or nil.
func (a *Agent) Authorize(ctx context.Context, right acl.Right, ns string) error {
	_, err := call(ctx, a, func(p *Peer) (_ struct{}, err error) {
		if ns, err = crdt.Namespace(ns); err == nil {
			err = p.replica.Authorize(a.actor.Caller(), right, ns)
		}
		return struct{}{}, err
	})
	return err
}

// Now returns the time by the peer's clock.
func (a *Agent) Now() time.Time { return a.peer.opts.now() }
