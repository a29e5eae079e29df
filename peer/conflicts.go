package peer

import (
	"cmp"
	"context"
	"errors"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

// CheckConflict returns what Write would, but for the ID, and writes nothing. The
// version is the slot's present one, so it can be passed to IfVersion.
func (a *Agent) CheckConflict(ctx context.Context, ns string, fact crdt.Fact, opts ...crdt.Option) (crdt.Result, error) {
	return a.Preview(ctx, ns, crdt.Write(fact, opts...))
}

// Preview is CheckConflict for any operation.
func (a *Agent) Preview(ctx context.Context, ns string, op crdt.Op) (crdt.Result, error) {
	return call(ctx, a, func(p *Peer) (crdt.Result, error) {
		w, err := a.prepare(ns, []crdt.Op{op})
		if err == nil {
			p.replica.Preview(w)
		}
		return last(w.Results, cmp.Or(err, w.Err))
	})
}

// ConflictQuery selects conflicts. Every field is optional.
type ConflictQuery struct {
	// Namespace may be a pattern.
	Namespace, Subject, Predicate string
	// Limit and Cursor are as in Query.
	Limit  int
	Cursor string
}

// ConflictPage is open conflicts, in order of namespace, subject and predicate.
type ConflictPage struct {
	Conflicts []crdt.Conflict `json:"conflicts"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Conflicts lists the slots whose claims differ.
func (a *Agent) Conflicts(ctx context.Context, q ConflictQuery) (ConflictPage, error) {
	return call(ctx, a, func(p *Peer) (page ConflictPage, err error) {
		scope, badScope := scopeOf(q.Namespace)
		filter, err := crdt.NewFilter(q.Subject, q.Predicate)
		if err = cmp.Or(badScope, err); err == nil {
			page.Conflicts, page.Next, err = p.replica.Conflicts(a.actor.Caller(), scope, filter, replica.Page{Limit: q.Limit, Cursor: q.Cursor})
		}
		return page, err
	})
}

// slotOf checks and normalises the names of one slot.
func slotOf(ns, subject, predicate string) (string, crdt.Slot, error) {
	ns, err := crdt.Namespace(ns)
	slot := crdt.SlotKey(subject, predicate)
	return ns, slot, cmp.Or(err, crdt.CheckText("subject", slot.Subject, limits.TermBytes), crdt.CheckText("predicate", slot.Predicate, limits.TermBytes))
}

// Resolve settles a slot by a value or a strategy, in place of every claim there.
// An agent that lost is then refused, as stale, if it repeats its value without
// the current version.
func (a *Agent) Resolve(ctx context.Context, ns, subject, predicate string, choice crdt.Choice) (crdt.Result, error) {
	return call(ctx, a, func(p *Peer) (crdt.Result, error) {
		ns, slot, err := slotOf(ns, subject, predicate)
		if err != nil {
			return crdt.Result{}, err
		}
		ops, err := p.replica.Resolve(a.actor.Caller(), ns, slot, choice)
		if err != nil {
			return crdt.Result{}, err
		}
		return last(a.commit(ctx, ns, ops))
	})
}

// OnConflict calls hook, on a goroutine of its own, whenever a write from now on,
// local or remote, leaves a conflict in a namespace that matches pattern. Calls
// come one at a time and hold up no writer, and hook may call the agent. It goes on
// until ctx is done or the peer closes, and logs any other reason to stop.
func (a *Agent) OnConflict(ctx context.Context, pattern string, hook func(crdt.Conflict)) error {
	w, err := a.Watch(ctx, cmp.Or(pattern, "*"), FromNow)
	if err != nil {
		return err
	}
	go func() {
		if err := w.tellConflicts(ctx, hook); ctx.Err() == nil && !errors.Is(err, ErrClosed) {
			a.peer.opts.logger.Error("a conflict hook has stopped", "agent", a.name, "error", err)
		}
	}()
	return nil
}

func (w *Watcher) tellConflicts(ctx context.Context, hook func(crdt.Conflict)) error {
	type slot struct{ namespace, subject, predicate string }
	type state struct {
		crdt.Version
		crdt.ConflictType
	}
	// Changes that are read together may tell of one conflict.
	told := map[slot]state{}
	for {
		change, err := w.Next(ctx)
		if err != nil {
			return err
		}
		at := slot{change.Namespace, change.Subject, change.Predicate}
		if change.ConflictType == "" {
			delete(told, at) // An undo can open the very same conflict again.
			continue
		}
		if told[at] == (state{change.Version, change.ConflictType}) {
			continue
		}
		page, err := w.agent.Conflicts(ctx, ConflictQuery{Namespace: at.namespace, Subject: at.subject, Predicate: at.predicate})
		if err != nil && !errors.Is(err, acl.ErrDenied) {
			return err
		}
		if len(told) > limits.PageItems {
			clear(told)
		}
		for _, conflict := range page.Conflicts {
			if now := (state{conflict.Version, conflict.Type}); told[at] != now {
				told[at] = now
				hook(conflict)
			}
		}
	}
}

// Why is every claim in a slot, the rule that decided, and the writes that this
// peer refused there as stale.
type Why = replica.Why

// Why explains how a slot came to read as it does.
func (a *Agent) Why(ctx context.Context, ns, subject, predicate string) (Why, error) {
	return call(ctx, a, func(p *Peer) (Why, error) {
		ns, slot, err := slotOf(ns, subject, predicate)
		if err != nil {
			return Why{}, err
		}
		return p.replica.Why(a.actor.Caller(), ns, slot)
	})
}

// Refusal is the trace of a write that this peer refused as stale.
type Refusal = replica.Refusal

// Refusals returns, latest first, those of the last 1,000 that are in namespaces
// which match pattern and which the agent may read.
func (a *Agent) Refusals(ctx context.Context, pattern string) ([]Refusal, error) {
	return call(ctx, a, func(p *Peer) ([]Refusal, error) {
		scope, err := scopeOf(pattern)
		if err != nil {
			return nil, err
		}
		return p.replica.Refusals(a.actor.Caller(), scope)
	})
}
