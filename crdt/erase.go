package crdt

import (
	"slices"
	"time"
)

// Erase takes an operation out of its slot, as if its content had never arrived.
// Its skeleton stays, so what reached through it still does. Call Refold next.
func (s *Store) Erase(id ID) {
	if n := s.node(id); n != nil && n.slot != nil {
		s.invalidate(n.slot)
		n.slot, n.counts = nil, false
		if Governing(n.kind) {
			n.object, n.extra = "", nil
		}
	}
}

// forget drops a stale slot whose history has all been erased.
func (s *Store) forget(sl *slot) {
	sl.drop(slices.Collect(sl.claims()))
	delete(s.stale, sl)
	delete(s.slots, sl.Slot)
	s.order.remove(sl)
}

// Spent returns, in order of arrival, the operations that had been superseded or
// had expired by cutoff, with the deletions and void ones up to then. Erasing
// them, or any prefix of them, changes no read: whatever one of them superseded
// comes before it in the list.
func (s *Store) Spent(cutoff time.Time, load Loader) ([]ID, error) {
	old := func(n *node) bool { return !n.written().After(cutoff) }
	stands := func(n *node) bool { return n.live && !n.expired(cutoff) || Governing(n.kind) }
	var spent []*node
	for sl := range s.selected(new(Filter)) {
		spent = append(spent, s.ledger.spent(sl, cutoff)...)
		if !slices.ContainsFunc(sl.history, func(n *node) bool { return old(n) && !stands(n) }) {
			continue
		}
		then, err := sl.replay(old, load)
		if err != nil {
			return nil, err
		}
		// Twins are erased together, so one that stands keeps them all.
		kept := map[uint32]bool{}
		for _, n := range slices.Concat(then.history, sl.history) {
			for _, x := range n.copies() {
				kept[x.arrival] = kept[x.arrival] || stands(n)
			}
		}
		for _, n := range then.history {
			if !kept[n.arrival] {
				spent = append(spent, n)
			}
		}
	}
	return arrivalIDs(spent), nil
}
