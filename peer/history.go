package peer

import (
	"context"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

// EventQuery selects events. Every field is optional.
type EventQuery struct {
	// Namespace may be a pattern. Without it, changes of rights are included.
	Namespace string
	// Subject and Predicate need one exact Namespace.
	Subject, Predicate string
	// Agent is an author's name or key.
	Agent        string
	Since, Until time.Time
	// Void keeps only the writes that have no effect.
	Void bool
	// Reverse puts the latest first.
	Reverse bool
	// Limit and Cursor are as in Query.
	Limit  int
	Cursor string
}

// EventPage is part of the audit trail.
type EventPage struct {
	Events []crdt.Event `json:"events"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Events returns the operations that the agent may read, those that lost or are
// void included. They are in order of their stamps, the same on every peer. A
// delta that arrives late takes its place in the past; Watch misses none.
func (a *Agent) Events(ctx context.Context, q EventQuery) (EventPage, error) {
	return call(ctx, a, func(p *Peer) (page EventPage, err error) {
		f := replica.EventFilter{Since: q.Since, Until: q.Until, Agent: crdt.Normalize(q.Agent), Void: q.Void, Reverse: q.Reverse}
		if f.Slots, err = crdt.NewFilter(q.Subject, q.Predicate); err == nil && q.Namespace != "" {
			f.Namespace, err = acl.ParsePattern("namespace", q.Namespace)
		}
		if err == nil {
			page.Events, page.Next, err = p.replica.Events(a.actor.Caller(), f, replica.Page{Limit: q.Limit, Cursor: q.Cursor})
		}
		return page, err
	})
}

// Moment is a point in history: a time or an event. The zero value is the present.
type Moment = replica.Moment

// Past is the facts as they were at one moment.
type Past struct {
	agent *Agent
	at    Moment
}

// ReplayTo returns the state at a moment, ranked by the rules of then. A time
// goes by the authors' clocks. An event gives all that its author had seen, and
// is exact whatever the clocks did. The agent's rights are today's, and what has
// since been erased or become void is left out.
func (a *Agent) ReplayTo(at Moment) Past { return Past{a, at} }

// Get is as Agent.Get.
func (p Past) Get(ctx context.Context, ns, subject, predicate string) ([]crdt.Row, error) {
	page, err := p.List(ctx, Query{Namespace: ns, Subject: subject, Predicate: predicate})
	return page.Facts, err
}

// Read returns the values that held every word of query.
func (p Past) Read(ctx context.Context, ns, query string) ([]crdt.Row, error) {
	page, err := p.List(ctx, Query{Namespace: ns, Words: query})
	return page.Facts, err
}

// List is as Agent.List.
func (p Past) List(ctx context.Context, q Query) (FactPage, error) {
	q.At = p.at
	return p.agent.List(ctx, q)
}

// Undo cancels one of the agent's own operations by a new event, so that what it
// had replaced or deleted stands again. It fails with crdt.ErrChanged if another
// agent has changed the slot since. The zero id means the agent's latest in the
// namespaces that match pattern, or in all if that is empty.
func (a *Agent) Undo(ctx context.Context, pattern string, id crdt.ID) (crdt.Result, error) {
	return a.undo(ctx, pattern, id, false)
}

// Redo brings back an operation that was undone. id names it or its undo, and
// is otherwise as for Undo.
func (a *Agent) Redo(ctx context.Context, pattern string, id crdt.ID) (crdt.Result, error) {
	return a.undo(ctx, pattern, id, true)
}

func (a *Agent) undo(ctx context.Context, pattern string, id crdt.ID, redo bool) (crdt.Result, error) {
	return call(ctx, a, func(p *Peer) (crdt.Result, error) {
		scope, err := scopeOf(pattern)
		if err != nil {
			return crdt.Result{}, err
		}
		ns, ops, err := p.replica.Undo(a.actor.Caller(), scope, id, redo)
		if err != nil {
			return crdt.Result{}, err
		}
		return last(a.commit(ctx, ns, ops))
	})
}
