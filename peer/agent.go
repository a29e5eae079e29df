package peer

import (
	"context"
	"errors"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
)

// Agent is an identity on a peer. It can do what its grants allow and no more,
// whatever other agents the peer hosts.
type Agent struct {
	peer  *Peer
	name  string
	actor replica.Actor
	token *heldToken // nil unless it came from Authenticate
}

// Name returns the name that the agent was registered or invited under.
func (a *Agent) Name() string { return a.name }

// Key returns its public key, which is its identity.
func (a *Agent) Key() delta.Author { return a.actor.Key() }

// call runs f as one call by a, which Close waits for.
func call[T any](ctx context.Context, a *Agent, f func(*Peer) (T, error)) (result T, err error) {
	if err := a.peer.enter(ctx); err != nil {
		return result, err
	}
	defer a.peer.leave()
	if a.token != nil && !a.token.valid(a) {
		return result, ErrToken
	}
	if result, err = f(a.peer); a.peer.replica.Audits() {
		if refused := a.audit(ctx, result, err); refused != nil {
			return *new(T), refused
		}
	}
	return result, explain(err)
}

// change is call for a change of policy, which peers and watchers are told of.
func change(ctx context.Context, a *Agent, f func(*Peer) error) error {
	_, err := call(ctx, a, func(p *Peer) (struct{}, error) {
		defer p.advance()
		p.tryLogReads() // while their readers still have the right
		return struct{}{}, f(p)
	})
	return err
}

// explain puts an error in the terms of a hosted agent, which is no stranger.
func explain(err error) error {
	if errors.Is(err, acl.ErrStranger) {
		return ErrNotCaughtUp
	}
	return err
}

// Write claims the one value of a subject and predicate. It replaces the agent's
// own earlier claim. Other agents' claims stay, and the most confident wins; the
// result says which. To correct them instead, pass crdt.IfVersion.
func (a *Agent) Write(ctx context.Context, ns string, fact crdt.Fact, opts ...crdt.Option) (crdt.Result, error) {
	return a.Do(ctx, ns, crdt.Write(fact, opts...))
}

// Add claims one of many values that hold together.
func (a *Agent) Add(ctx context.Context, ns string, fact crdt.Fact, opts ...crdt.Option) (crdt.Result, error) {
	return a.Do(ctx, ns, crdt.Add(fact, opts...))
}

// Remove takes out an added value. A concurrent Add of it survives.
func (a *Agent) Remove(ctx context.Context, ns, subject, predicate, object string, opts ...crdt.Option) (crdt.Result, error) {
	return a.Do(ctx, ns, crdt.Remove(subject, predicate, object, opts...))
}

// Retract withdraws the agent's own claims. The best rival then stands.
func (a *Agent) Retract(ctx context.Context, ns, subject, predicate string, opts ...crdt.Option) (crdt.Result, error) {
	return a.Do(ctx, ns, crdt.Retract(subject, predicate, opts...))
}

// Delete clears every claim that this peer has seen. A concurrent write survives.
func (a *Agent) Delete(ctx context.Context, ns, subject, predicate string, opts ...crdt.Option) (crdt.Result, error) {
	return a.Do(ctx, ns, crdt.Delete(subject, predicate, opts...))
}

// Do makes one operation.
func (a *Agent) Do(ctx context.Context, ns string, op crdt.Op) (crdt.Result, error) {
	return last(a.Batch(ctx, ns, op))
}

// Batch makes all of ops, in order, or none. Every peer shows them together.
// Versions are checked against the state before the batch, and the results
// describe the state after it. Once a batch has been queued, ctx no longer
// interrupts it, so its error means that nothing was written. The one exception is
// ErrUnknownOutcome, in an optimistic or locked namespace.
func (a *Agent) Batch(ctx context.Context, ns string, ops ...crdt.Op) ([]crdt.Result, error) {
	return call(ctx, a, func(*Peer) ([]crdt.Result, error) { return a.commit(ctx, ns, ops) })
}

func (a *Agent) commit(ctx context.Context, ns string, ops []crdt.Op) (_ []crdt.Result, err error) {
	defer func(start time.Time) { a.peer.meters.wrote(start, len(ops), err) }(time.Now())
	w, err := a.prepare(ns, ops)
	if err != nil {
		return nil, err
	}
	textOnly, err := a.embedClaims(ctx, w.Namespace, w.Intents)
	if err != nil {
		return nil, err
	}
	results, err := a.peer.write(ctx, w)
	textOnly.mark(results)
	return results, err
}

func (a *Agent) prepare(ns string, ops []crdt.Op) (w *replica.Write, err error) {
	w = &replica.Write{By: a.actor}
	if w.Namespace, err = crdt.Namespace(ns); err == nil {
		w.Intents, err = crdt.PrepareIn(onEveryCore, ops, spent.take(len(ops)))
	}
	return w, err
}

// Keyed returns the operation that the agent has made in ns under an idempotency
// key, or the zero ID. It is for a retry whose operations depend on what it reads,
// and so cannot simply be repeated.
func (a *Agent) Keyed(ctx context.Context, ns, key string) (crdt.ID, error) {
	return call(ctx, a, func(p *Peer) (crdt.ID, error) {
		ns, err := crdt.Namespace(ns)
		if err != nil {
			return crdt.ID{}, err
		}
		return p.replica.Keyed(a.actor, ns, key)
	})
}

// last returns the result that tells of a whole batch on one slot.
func last(results []crdt.Result, err error) (crdt.Result, error) {
	if err != nil {
		return crdt.Result{}, err
	}
	return results[len(results)-1], nil
}
