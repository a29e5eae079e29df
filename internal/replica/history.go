package replica

import (
	"cmp"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/limits"
)

// Moment is a point in history: a time or an event. The zero value is the present.
type Moment struct {
	// Time takes in the operations stamped up to then.
	Time time.Time
	// Event takes in that operation and all that its author had seen.
	Event crdt.ID
}

func (m Moment) byEvent() bool { return m.Event != crdt.ID{} }

var errNoEvent = crdt.Invalid("id", "names no event that this agent can read here")

// past returns a test for the operations that m takes in, and its time. The test
// is nil for the present.
func (r *Replica) past(m Moment) (had func(crdt.ID, hlc.Timestamp) bool, then time.Time, _ error) {
	switch {
	case m.byEvent() && !m.Time.IsZero():
		return nil, then, crdt.Invalid("at", "is a time or an event, not both")
	case !m.Time.IsZero():
		until := hlc.At(m.Time).Wall
		return func(_ crdt.ID, stamp hlc.Timestamp) bool { return stamp.Wall <= until }, m.Time, nil
	case !m.byEvent():
		return nil, then, nil
	}
	e := r.graph.Get(m.Event.Delta)
	if e == nil {
		return nil, then, errNoEvent
	}
	behind := r.graph.Past(e)
	return func(id crdt.ID, _ hlc.Timestamp) bool {
		return behind(r.graph.Get(id.Delta)) && (id.Delta != e.ID || id.Index <= m.Event.Index)
	}, e.Stamp.Time(), nil
}

// viewAt shows the state at m under the rules of then. What has since become void
// or been erased is left out of it, as of every other read.
func (r *Replica) viewAt(m Moment) (crdt.View, error) {
	view := r.view()
	had, then, err := r.past(m)
	if had != nil {
		view.Now, view.Rules, view.Past = then, r.policy.AsOf(had), &crdt.Past{Includes: had, Load: r.shelf().load}
	}
	return view, err
}

// operation opens the delta of an operation on facts that c may read.
func (r *Replica) operation(shelf *shelf, c acl.Caller, id crdt.ID) (*opener, error) {
	if e := r.graph.Get(id.Delta); e == nil || e.Key.IsZero() || !r.policy.May(c, acl.Read, e.Namespace) {
		return nil, errNoEvent
	}
	o, err := shelf.open(id.Delta)
	if err == nil && int(id.Index) >= len(o.d.Ops) {
		return nil, errNoEvent
	}
	return o, err
}

// Why is every claim in a slot, the rule that decided, and the writes that this
// peer refused there as stale.
type Why struct {
	crdt.Explanation
	Refusals []Refusal `json:"refusals,omitempty"`
}

// Why explains a slot.
func (r *Replica) Why(c acl.Caller, ns string, slot crdt.Slot) (why Why, err error) {
	err = r.reading(c, ns, func(facts *crdt.Store) (err error) {
		shelf, left := r.shelf(), budget{limits.PageItems, limits.PageBytes}
		var failed error
		why.Explanation, err = facts.Explain(r.view(), slot, shelf.load, func(t *crdt.Trace) bool {
			var o *opener
			if o, failed = shelf.open(t.ID.Delta); failed != nil {
				return false
			}
			if t.Received = o.received; t.State == crdt.StateVoid {
				event, _, _ := r.event(c, o, int(t.ID.Index))
				t.Rationale = event.Void
			}
			left.spend(len(t.Object))
			return !left.full()
		})
		why.Refusals = r.refusals.matching(func(f *Refusal) bool { return f.Namespace == ns && f.slot() == slot })
		return cmp.Or(err, failed)
	})
	return why, err
}

// Undo returns the batch with which c cancels its operation id, or with redo set
// brings it back. The zero id means the latest that fits, in scope.
func (r *Replica) Undo(c acl.Caller, scope acl.Pattern, id crdt.ID, redo bool) (ns string, ops []crdt.Op, err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if err = r.authorizeScope(c, scope); err == nil && id == (crdt.ID{}) {
		id, err = r.latest(c, scope, redo)
	}
	if err != nil {
		return "", nil, err
	}
	o, err := r.operation(r.shelf(), c, id)
	if err != nil || !scope.Covers(o.d.Namespace) {
		return "", nil, cmp.Or(err, errNoEvent)
	}
	facts, err := r.facts(o.d.Namespace)
	if err == nil && redo {
		ops, err = facts.Redo(r.view(), c.Key, id)
	} else if err == nil {
		ops, err = facts.Undo(r.view(), c.Key, id)
	}
	return o.d.Namespace, ops, err
}

func (r *Replica) latest(c acl.Caller, scope acl.Pattern, redo bool) (crdt.ID, error) {
	fits, verb := (*crdt.Store).Undoable, "undo"
	if redo {
		fits, verb = (*crdt.Store).Redoable, "redo"
	}
	for pos := r.graph.Arrivals() - 1; pos >= 0; pos-- {
		e := r.graph.At(pos)
		if e.Pos != pos || e.Author != c.Key || e.Key.IsZero() || !r.sees(c, scope, e) {
			continue
		}
		facts, err := r.facts(e.Namespace)
		if err != nil {
			return crdt.ID{}, err
		}
		for i := int(e.Ops) - 1; i >= 0; i-- {
			if id := (delta.OpID{Delta: e.ID, Index: uint32(i)}); fits(facts, id) {
				return id, nil
			}
		}
	}
	return crdt.ID{}, crdt.Invalid("id", "was left out, and the agent has nothing to %s", verb)
}
