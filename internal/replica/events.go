package replica

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// timeline orders deltas by stamp. It catches up with the log when it is read,
// so writes never pay for it.
type timeline struct {
	mu      sync.Mutex // reads run together
	entries *btree.BTreeG[*eventlog.Entry]
	next    int
}

func (t *timeline) of(graph *eventlog.Graph) *btree.BTreeG[*eventlog.Entry] {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		less := func(a, b *eventlog.Entry) bool { return eventlog.CompareStamps(a, b) < 0 }
		t.entries = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	}
	for ; t.next < graph.Arrivals(); t.next++ {
		t.entries.Load(graph.At(t.next))
	}
	return t.entries
}

// EventFilter selects events. An empty field matches everything.
type EventFilter struct {
	// Since is the earliest time.
	Since time.Time
	// Agent is an author's name or key.
	Agent     string
	Namespace acl.Pattern
}

// authorizeScope refuses a single namespace that c may not read. A pattern is
// never refused: it yields the part that c may read.
func (r *Replica) authorizeScope(c acl.Caller, scope acl.Pattern) (err error) {
	if scope != "" && scope.Exact() {
		_, err = r.policy.Authorize(c, acl.Read, string(scope))
	} else {
		_, err = r.policy.Authorize(c, acl.Member, "")
	}
	return err
}

// sees reports whether e is within scope and may hold something for c.
func (r *Replica) sees(c acl.Caller, scope acl.Pattern, e *eventlog.Entry) bool {
	if e.Namespace == "" {
		return scope == ""
	}
	return (scope == "" || scope.Covers(e.Namespace)) && r.policy.May(c, acl.Read, e.Namespace)
}

// Events returns the audit trail that c may read, in the order of stamps, which
// is the same on every peer.
func (r *Replica) Events(c acl.Caller, f EventFilter, page Page) (events []crdt.Event, next string, err error) {
	left, err := page.budget()
	if err != nil {
		return nil, "", err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if err := r.authorizeScope(c, f.Namespace); err != nil {
		return nil, "", err
	}
	var from *eventlog.Entry
	var after crdt.ID
	if page.Cursor != "" {
		if decodeCursor(page.Cursor, &after) != nil || r.graph.Get(after.Delta) == nil {
			return nil, "", errBadCursor
		}
		from = r.graph.Get(after.Delta)
	} else if !f.Since.IsZero() {
		from = &eventlog.Entry{Stamp: hlc.At(f.Since)}
	}
	visit := func(e *eventlog.Entry) bool {
		if !r.sees(c, f.Namespace, e) || f.Agent != "" && f.Agent != r.policy.Name(e.Author) && f.Agent != e.Author.String() {
			return true
		}
		var d *delta.Delta
		if d, err = r.read(e); err != nil {
			return false
		}
		o := r.opener(e, d)
		for i := range d.Ops {
			if e.ID == after.Delta && i <= int(after.Index) {
				continue
			}
			event, _, shown := r.event(c, &o, i)
			if !shown {
				continue
			}
			if left.full() {
				next = encodeCursor(events[len(events)-1].ID)
				return false
			}
			left.spend(len(event.Object))
			events = append(events, event)
		}
		return true
	}
	if ordered := r.timeline.of(&r.graph); from == nil {
		ordered.Scan(visit)
	} else {
		ordered.Ascend(from, visit)
	}
	return events, next, err
}

// event describes one operation, with its content if that can be read. Policy is
// shown to admins and to the agents that it concerns.
func (r *Replica) event(c acl.Caller, o *opener, i int) (event crdt.Event, content *crdt.Content, shown bool) {
	d := o.d
	event = crdt.Event{
		ID: d.OpID(i), Op: d.Ops[i].Kind.String(), Time: d.Stamp.Time(),
		Agent: r.policy.Name(d.Author), Author: d.Author, Namespace: d.Namespace,
	}
	var void error
	if d.Sealed() {
		var opened crdt.Content
		if opened, void = o.content(i); void == nil {
			opened.Describe(&event)
			content, void = &opened, o.verdict(i)
		}
		shown = true
	} else {
		var concerns []delta.Author
		if event.Detail, concerns, void = r.policy.Describe(d, i); !o.counts {
			void = cmp.Or(void, acl.ErrRevoked)
		}
		shown = event.Detail != "" && (r.policy.May(c, acl.Admin, "") || c.Within == nil && slices.Contains(concerns, c.Key))
	}
	if void != nil {
		event.Void = void.Error()
	}
	return event, content, shown
}
