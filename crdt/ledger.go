package crdt

import (
	"iter"
	"slices"
)

// ledger keeps a namespace's dockets up to date, and knows which records rest on
// what. A store has none until it folds an operation of a governing kind.
type ledger struct {
	dockets map[*slot]*docket
	changed map[*slot]bool
	// resting has, for each ground, the slots with a standing record on it.
	resting map[ground]map[*slot]bool
}

// ground is what a record rests on: the slot of its source or its task, or a
// record that it derives from.
type ground struct {
	slot   Slot
	record ID
}

// grounds yields those of the standing records.
func (d *docket) grounds(yield func(ground) bool) {
	for _, r := range d.standing {
		if !yield(ground{slot: sourceSlot(r.content.Source)}) || !yield(ground{slot: taskSlot(r.content.Task)}) {
			return
		}
		for _, id := range r.content.DerivedFrom {
			if !yield(ground{record: id}) {
				return
			}
		}
	}
}

// file keeps the content of a governing operation, whatever becomes of it.
func (s *Store) file(n *node, c *Content) {
	if s.ledger == nil {
		s.ledger = &ledger{map[*slot]*docket{}, map[*slot]bool{}, map[ground]map[*slot]bool{}}
	}
	n.hold(c)
	s.ledger.note(n.slot)
}

func (l *ledger) note(sl *slot) {
	if l != nil {
		l.changed[sl] = true
	}
}

// settleLedger judges the changed slots again, and then examines every record
// that rests on them, however indirectly. So a read has nothing left to follow.
func (s *Store) settleLedger() {
	l := s.ledger
	if l == nil || len(l.changed) == 0 {
		return
	}
	var shaken []*slot
	affected := map[*slot]bool{}
	shake := func(slots iter.Seq[*slot]) {
		for sl := range slots {
			if !affected[sl] {
				affected[sl], shaken = true, append(shaken, sl)
			}
		}
	}
	for sl := range l.changed {
		shake(l.dependents(l.dockets[sl]))
		shake(slices.Values([]*slot{sl}))
		l.replace(sl)
	}
	l.changed = map[*slot]bool{}
	for i := 0; i < len(shaken); i++ {
		shake(l.dependents(l.dockets[shaken[i]]))
	}
	var stale []*record
	for _, sl := range shaken {
		if s.touch(sl); l.dockets[sl] != nil {
			stale = append(stale, l.dockets[sl].standing...)
		}
	}
	for _, r := range stale {
		r.examined = false
	}
	c := clerk{store: s}
	for _, r := range stale {
		c.until(r)
	}
}

// dependents yields the slots that rest on d, which may be nil.
func (l *ledger) dependents(d *docket) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		if d == nil {
			return
		}
		grounds := []ground{{slot: d.slot.Slot}}
		for _, r := range d.standing { // What rests on any other is under review already.
			for _, twin := range r.copies() {
				grounds = append(grounds, ground{record: twin.id()})
			}
		}
		for _, g := range grounds {
			for sl := range l.resting[g] {
				if !yield(sl) {
					return
				}
			}
		}
	}
}

// replace gives sl a new docket, or none if no governing operation is left in it.
func (l *ledger) replace(sl *slot) {
	if old := l.dockets[sl]; old != nil {
		for g := range old.grounds {
			if delete(l.resting[g], sl); len(l.resting[g]) == 0 {
				delete(l.resting, g)
			}
		}
	}
	if !slices.ContainsFunc(sl.history(), func(n *node) bool { return Governing(n.kind) }) {
		delete(l.dockets, sl)
		return
	}
	l.dockets[sl] = newDocket(sl)
	for g := range l.dockets[sl].grounds {
		if l.resting[g] == nil {
			l.resting[g] = map[*slot]bool{}
		}
		l.resting[g][sl] = true
	}
}
