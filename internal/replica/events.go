package replica

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/limits"
)

// timeline orders deltas by stamp. It catches up with the log when it is read,
// so writes never pay for it.
type timeline struct {
	mu      sync.Mutex // reads run together
	entries *btree.BTreeG[*eventlog.Entry]
	next    int
}

func byStamp() *btree.BTreeG[*eventlog.Entry] {
	less := func(a, b *eventlog.Entry) bool { return eventlog.CompareStamps(a, b) < 0 }
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

func (t *timeline) of(graph *eventlog.Graph) *btree.BTreeG[*eventlog.Entry] {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries = byStamp()
	}
	for ; t.next < graph.Arrivals(); t.next++ {
		t.entries.Load(graph.At(t.next))
	}
	return t.entries
}

// EventFilter selects events. An empty field matches everything.
type EventFilter struct {
	// Since and Until are the earliest and the latest time.
	Since, Until time.Time
	// Agent is an author's name or key.
	Agent     string
	Namespace acl.Pattern
	// Slots needs an exact Namespace, if it names anything.
	Slots crdt.Filter
	// Void keeps only the operations on facts that can be read and do not count.
	Void bool
	// Reverse puts the latest first.
	Reverse bool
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
func (r *Replica) Events(c acl.Caller, f EventFilter, page Page) (events []crdt.Event, next string, _ error) {
	var after crdt.ID
	left, err := page.start(&after)
	if err != nil {
		return nil, "", err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if err := r.authorizeScope(c, f.Namespace); err != nil {
		return nil, "", err
	}
	entries, only, err := r.candidates(&f, r.graph.Get(after.Delta))
	if err != nil {
		return nil, "", err
	} else if page.Cursor != "" && r.graph.Get(after.Delta) == nil {
		return nil, "", errBadCursor
	}
	var key delta.Author
	byKey := key.UnmarshalText([]byte(f.Agent)) == nil
	for e := range entries {
		if !r.sees(c, f.Namespace, e) || f.Void && r.voided[e] == 0 ||
			f.Agent != "" && f.Agent != r.policy.Name(e.Author) && (!byKey || key != e.Author) {
			continue
		}
		o, err := r.open(e)
		if err != nil {
			return nil, "", err
		}
		for n := range o.d.Ops {
			i, passed := n, n <= int(after.Index)
			if f.Reverse {
				i = len(o.d.Ops) - 1 - n
				passed = i >= int(after.Index)
			}
			if e.ID == after.Delta && passed || only != nil && !only[o.d.OpID(i)] {
				continue
			}
			event, content, shown := r.event(c, o, i)
			if !shown || f.Void && (content == nil || event.Void == "") {
				continue
			}
			if facts, _ := r.facts(e.Namespace); event.Void == "" && !facts.Copy(event.ID).First {
				continue // A retry is no event of its own. narrate returns the error.
			}
			if left.full() {
				return r.finishPage(events, page, true)
			}
			left.spend(len(event.Object))
			events = append(events, event)
		}
	}
	return r.finishPage(events, page, false)
}

// finishPage narrates events, and cuts the page short if their previous claims
// make it too large.
func (r *Replica) finishPage(events []crdt.Event, page Page, more bool) (_ []crdt.Event, next string, _ error) {
	if err := r.narrate(events); err != nil {
		return nil, "", err
	}
	left := budget{page.Limit, limits.PageBytes}
	for i := 0; i < len(events) && page.Limit > 0; i++ {
		if left.full() {
			events, more = events[:i], true
			break
		}
		left.spend(len(events[i].Object) + len(cmp.Or(events[i].Previous, &crdt.Claim{}).Object))
	}
	if more {
		next = encodeCursor(events[len(events)-1].ID)
	}
	return events, next, nil
}

// candidates yields in order the deltas within f's times, starting at from if
// that is set. Given slots, it yields only their deltas, and says which of the
// operations are theirs. So one slot's history costs the same in any log.
func (r *Replica) candidates(f *EventFilter, from *eventlog.Entry) (_ iter.Seq[*eventlog.Entry], only map[crdt.ID]bool, _ error) {
	var ordered *btree.BTreeG[*eventlog.Entry]
	if f.Slots.Slot == (crdt.Slot{}) {
		ordered = r.timeline.of(&r.graph)
	} else {
		if f.Namespace == "" || !f.Namespace.Exact() {
			return nil, nil, crdt.Invalid("namespace", "must be given, and not as a pattern, along with a subject or a predicate")
		}
		facts, err := r.facts(string(f.Namespace))
		if err != nil {
			return nil, nil, err
		}
		ordered, only = byStamp(), map[crdt.ID]bool{}
		for _, id := range facts.History(f.Slots) {
			ordered.Load(r.graph.Get(id.Delta))
			only[id] = true
		}
	}
	first, last := &eventlog.Entry{Stamp: hlc.Timestamp{Wall: math.MinInt64}}, &eventlog.Entry{Stamp: hlc.Timestamp{Wall: math.MaxInt64}}
	if !f.Since.IsZero() {
		first.Stamp = hlc.At(f.Since)
	}
	if !f.Until.IsZero() {
		last.Stamp = hlc.At(f.Until)
	}
	last.Stamp.Logical, last.ID = math.MaxUint32, delta.ID(bytes.Repeat([]byte{0xff}, len(last.ID)))
	return func(yield func(*eventlog.Entry) bool) {
		within := func(e *eventlog.Entry) bool {
			return eventlog.CompareStamps(first, e) <= 0 && eventlog.CompareStamps(e, last) <= 0 && yield(e)
		}
		if f.Reverse {
			ordered.Descend(cmp.Or(from, last), within)
		} else {
			ordered.Ascend(cmp.Or(from, first), within)
		}
	}, only, nil
}

// narrate says what each event came to.
func (r *Replica) narrate(events []crdt.Event) error {
	counting := map[string][]*crdt.Event{}
	for i := range events {
		switch e := &events[i]; {
		case e.Void != "":
			e.Action = crdt.Voided
		case e.Detail != "":
			e.Action = crdt.PolicyChanged
		default:
			counting[e.Namespace] = append(counting[e.Namespace], e)
		}
	}
	for _, ns := range slices.Sorted(maps.Keys(counting)) {
		facts, err := r.facts(ns)
		if err == nil {
			err = facts.Narrate(r.view(), counting[ns], r.shelf().load)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// event describes one operation, with its content if that can be read. Policy is
// shown to admins and to the agents that it concerns, and that of one namespace to
// its readers.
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
			if facts, _ := r.facts(d.Namespace); opened.Kind == delta.Undo && facts.IsRedo(event.ID) {
				event.Op = "redo"
			}
			content, void = &opened, o.verdict(&opened)
		}
		shown = d.Ops[i].Kind != delta.Consult // Those are for Reads.
	} else {
		var concerns []delta.Author
		event.Detail, concerns, void = r.policy.Describe(d, i)
		void = cmp.Or(void, o.void)
		shown = event.Detail != "" &&
			(d.Namespace != "" && len(concerns) == 0 || r.policy.May(c, acl.Admin, "") || c.Within == nil && slices.Contains(concerns, c.Key))
	}
	if void != nil {
		event.Void = void.Error()
	}
	return event, content, shown
}
