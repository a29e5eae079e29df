package crdt

import (
	"strings"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// Reserved begins the predicates under which Factmesh keeps records of its own,
// such as memories and feedback. They are facts in every way, but no part of the
// knowledge graph.
const Reserved = "factmesh:"

// MemoryPredicate begins the predicates of memories, whose object is their text.
const MemoryPredicate = Reserved + "memory"

// IsReserved reports whether the slot is one of Factmesh's own records.
func (s Slot) IsReserved() bool { return strings.HasPrefix(s.Predicate, Reserved) }

// IsMemory reports whether the slot holds a memory.
func (s Slot) IsMemory() bool { return strings.HasPrefix(s.Predicate, MemoryPredicate) }

// feed lets one index follow the store. It costs nothing until it is used.
type feed struct {
	followed bool
	queue    []*slot
	// relearned is set when feedback has changed, and with it any winner may have.
	relearned bool
}

// Touched takes at most n of the slots whose rows may have changed, other than
// by the passing of time, since they were last taken. At first that is every
// slot. It may run beside reads, but not beside itself or Taken.
func (s *Store) Touched(n int) []Slot {
	if !s.feed.followed {
		s.feed.followed, s.feed.queue = true, make([]*slot, 0, s.slots.len())
		s.touchAll()
	}
	if s.feed.relearned {
		s.feed.relearned = false
		s.Reconsider(false)
	}
	keys := make([]Slot, min(n, len(s.feed.queue)))
	for i := range keys {
		sl := s.feed.queue[i]
		keys[i], sl.queued = sl.Slot, false
		sl.release()
	}
	if s.feed.queue = s.feed.queue[len(keys):]; len(s.feed.queue) == 0 {
		s.feed.queue = nil
	}
	return keys
}

// Taken reports whether Touched has nothing to give.
func (s *Store) Taken() bool { return s.feed.followed && !s.feed.relearned && len(s.feed.queue) == 0 }

func (s *Store) touch(sl *slot) {
	if s.feed.followed && !sl.queued {
		s.feed.queue, sl.queued = append(s.feed.queue, sl), true
	}
}

func (s *Store) touchAll() {
	for sl := range s.slots.after(0) {
		s.touch(sl)
	}
}

// Reconsider tells Touched that the Rulebook has changed. Only a change of
// strategy can affect a slot with one claim.
func (s *Store) Reconsider(strategy bool) {
	if !s.feed.followed {
		return
	}
	if strategy {
		s.touchAll()
	}
	for sl := range s.varying {
		s.touch(sl)
	}
}

// Changes returns when the passing of time next changes the slot's rows, or zero
// if it never will.
func (s *Store) Changes(v View, key Slot) (next time.Time) {
	if s.governed(&v) {
		return s.clerk(v).changes(key)
	}
	sl := s.slots.get(key)
	if sl == nil || !sl.expiring() {
		return next
	}
	for n := range sl.claims() {
		if n.expires() && !n.expired(v.Now) && (next.IsZero() || n.extra.ExpiresAt.Before(next)) {
			next = n.extra.ExpiresAt
		}
	}
	return next
}

// Ref stands for a row in one word, so that an index need not copy it. It is good
// until the row's slot is next touched.
type Ref struct{ n *node }

// Ref returns what stands for a row that Rows has just given.
func (s *Store) Ref(row *Row) Ref {
	if row.Dispute != "" {
		return Ref{s.node(row.Rivals[0].ID)}
	}
	return Ref{s.node(row.ID)}
}

// Refs returns those of a slot's rows.
func (s *Store) Refs(v *View, key Slot) (refs []Ref) {
	if sl := s.slots.get(key); sl != nil && s.plain(v, sl) {
		return []Ref{{sl.register.all()[0]}}
	}
	for row := range s.Rows(*v, Filter{Slot: key}) {
		refs = append(refs, s.Ref(&row))
	}
	return refs
}

// plain reports whether the slot's only row is its only claim, with nothing to judge.
func (s *Store) plain(v *View, sl *slot) bool {
	return sl.lone() && v.Past == nil && !s.governed(v) && (v.Rules == nil || v.Rules.Strategy(s.namespace, sl.Predicate) == nil)
}

// Content returns the claim behind the row, which in a dispute is the best side.
// The caller must not change it, and must show only what Store.Row returns.
func (r Ref) Content() Content {
	return Content{Kind: r.n.kind, Slot: r.n.slot.Slot, Object: r.n.object, Confidence: r.n.confidence, Extra: r.n.extra}
}

// Row reads r through Rows, in a time that does not grow with its slot's values.
func (s *Store) Row(v View, r Ref) (row Row, ok bool) {
	sl := r.n.slot
	if r.n.live && s.plain(&v, sl) {
		s.showLone(&row, sl, v.Name)
		return row, true
	}
	return s.findRow(v, r)
}

func (s *Store) findRow(v View, r Ref) (Row, bool) {
	for row := range s.Rows(v, Filter{Slot: r.n.slot.Slot, only: r.n}) {
		// A change of trust alone can put another claim of the value on top.
		if s.Ref(&row) == r || row.Object == r.n.object && r.n.kind != delta.Append {
			return row, true
		}
	}
	return Row{}, false
}

// Slot returns where the claim was made, at any time, unless it has been erased.
func (r Ref) Slot() (_ Slot, ok bool) {
	if r.n == nil || r.n.slot == nil {
		return Slot{}, false
	}
	return r.n.slot.Slot, true
}

// Row returns how the claim would read alone, less what its delta would add.
func (c *Content) Row() Row {
	return Row{
		Subject: c.Subject, Predicate: c.Predicate, Object: c.Object,
		Confidence: c.Confidence.Float(), Provenance: c.Extra.provenance(),
	}
}

// Size returns about how many bytes the row's values take.
func (r *Row) Size() int {
	size := (1 + len(r.Agreeing)) * len(r.Object)
	for i := range r.Rivals {
		size += len(r.Rivals[i].Object)
	}
	if r.Vector != nil {
		size += 4 * len(r.Vector.Values)
	}
	return size
}
