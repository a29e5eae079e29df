package mcpserver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/memgraph"
	"github.com/factmesh/factmesh/peer"
)

// graphs are the indexes of the namespaces that have been used as graphs. All
// who may read a namespace read the same, so they share one.
type graphs struct {
	mu   sync.Mutex
	open map[string]*graph
}

// graph follows one namespace. It has no goroutine: each call catches it up, as
// its own agent, which also checks that agent's right to read.
type graph struct {
	users int // guarded by graphs.mu

	// mu is held from a call's first read to its last write, so that calls on
	// this peer take effect one after another.
	mu        sync.Mutex
	namespace string
	// index is nil if it has to be read afresh.
	index  *memgraph.Index
	cursor string
	// expiries says when subjects change by time alone, and due is no later than any.
	expiries map[string]time.Time
	due      time.Time
}

// withGraph calls f with the caller's graph, up to date and to itself.
func withGraph[T any](ctx context.Context, c call, f func(*memgraph.Index) (T, error)) (none T, _ error) {
	ns, err := crdt.Namespace(c.namespace)
	if err != nil {
		return none, err
	}
	g := c.graphs.take(ns)
	defer c.graphs.release(g)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.catchUp(ctx, c.as); err != nil {
		return none, err
	}
	return f(g.index)
}

func (gs *graphs) take(ns string) *graph {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if gs.open[ns] == nil {
		gs.open[ns] = &graph{namespace: ns}
	}
	gs.open[ns].users++
	return gs.open[ns]
}

// release forgets an empty graph, so that naming namespaces costs no memory.
func (gs *graphs) release(g *graph) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if g.users--; g.users == 0 && (g.index == nil || g.index.Empty()) {
		delete(gs.open, g.namespace)
	}
}

// catchUp moves the cursor only once the index has followed, so it may fail anywhere.
func (g *graph) catchUp(ctx context.Context, as *peer.Agent) error {
	if g.index == nil {
		return g.load(ctx, as)
	}
	w, err := as.Watch(ctx, g.namespace, g.cursor)
	if err != nil {
		return err
	}
	stale := g.expired(as.Now())
	for {
		ready, err := w.Ready(ctx)
		if err != nil {
			return err
		} else if !ready {
			break
		}
		change, err := w.Next(ctx)
		if err != nil {
			return err
		} else if change.Subject == "" { // An erasure or a rule may change any.
			return g.load(ctx, as)
		}
		stale[change.Subject] = true
	}
	for subject := range stale {
		rows, err := as.Get(ctx, g.namespace, subject, "")
		if err != nil {
			return err
		}
		g.index.Set(subject, rows)
		delete(g.expiries, subject)
		g.noteExpiries(rows)
	}
	g.cursor = w.Cursor()
	return nil
}

func (g *graph) load(ctx context.Context, as *peer.Agent) error {
	w, err := as.Watch(ctx, g.namespace, peer.FromNow)
	if err != nil {
		return err
	}
	g.index = nil
	if rules, err := rulesOf(ctx, as, g.namespace); err != nil {
		return err
	} else if set(rules.Governed) || set(rules.AuditReads) {
		// A record changes state with other slots, and the audit cannot see into an index.
		return fmt.Errorf("%q is governed or has its reads audited, so it cannot hold the graph: use get_facts there", g.namespace)
	}
	rows, err := as.Get(ctx, g.namespace, "", "")
	if err != nil {
		return err
	}
	g.index, g.cursor, g.expiries, g.due = memgraph.NewIndex(rows), w.Cursor(), map[string]time.Time{}, time.Time{}
	g.noteExpiries(rows)
	return nil
}

func (g *graph) noteExpiries(rows []crdt.Row) {
	for i := range rows {
		if at := rows[i].ExpiresAt; !at.IsZero() {
			g.expiries[rows[i].Subject], g.due = sooner(g.expiries[rows[i].Subject], at), sooner(g.due, at)
		}
	}
}

// expired returns the subjects that time has changed.
func (g *graph) expired(now time.Time) map[string]bool {
	subjects := map[string]bool{}
	if now.Before(g.due) {
		return subjects
	}
	g.due = time.Time{}
	for subject, at := range g.expiries {
		if g.due = sooner(g.due, at); !now.Before(at) {
			subjects[subject] = true
		}
	}
	return subjects
}

// sooner takes a zero t as never.
func sooner(t, u time.Time) time.Time {
	if t.IsZero() || u.Before(t) {
		return u
	}
	return t
}

// edit makes the change that plan asks for, once however often the call is sent.
// A change too large for one batch takes several. The last is made under the call's
// key, and each before it under that key and its number.
func edit[T any](ctx context.Context, c call, plan func(*memgraph.Edit) (T, error)) (T, error) {
	return withGraph(ctx, c, func(x *memgraph.Index) (out T, _ error) {
		earlier, finished, err := c.earlier(ctx)
		if err != nil {
			return out, err
		}
		e := x.Edit(earlier...)
		if out, err = plan(e); err != nil || finished {
			return out, err
		}
		batches, err := crdt.Batches(e.Ops)
		if err != nil {
			return out, fmt.Errorf("nothing was changed: %w", err)
		}
		for i, ops := range batches {
			if c.key != "" {
				ops[0] = ops[0].With(crdt.IdempotencyKey(c.batchKey(len(earlier)+i, i == len(batches)-1)))
			}
			if _, err = c.as.Batch(ctx, c.namespace, ops...); err != nil && i > 0 {
				return out, fmt.Errorf("only %d of the %d parts of the change were made, so repeat the call: %w", i, len(batches), err)
			} else if err != nil {
				return out, err
			}
		}
		return out, nil
	})
}

func (c call) batchKey(n int, last bool) string {
	if last {
		return c.key
	}
	return fmt.Sprintf("%s/%d", c.key, n)
}

// earlier returns the deltas that previous tries of c wrote.
func (c call) earlier(ctx context.Context) (deltas []delta.ID, finished bool, _ error) {
	for last := false; c.key != ""; {
		id, err := c.as.Keyed(ctx, c.namespace, c.batchKey(len(deltas), last))
		found := !id.Delta.IsZero()
		if found {
			deltas = append(deltas, id.Delta)
		}
		if err != nil || last {
			return deltas, found, err
		}
		last = !found
	}
	return nil, false, nil
}
