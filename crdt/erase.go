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
		n.slot, n.counts, n.undone = nil, false, false
		if Governing(n.kind) {
			n.object, n.extra = "", nil
		}
	}
}

// forget drops a stale slot whose history has all been erased.
func (s *Store) forget(sl *slot) {
	sl.drop(slices.Collect(sl.claims()))
	delete(s.stale, sl)
	s.slots.remove(sl)
	s.order.remove(sl)
	s.forgotten = append(s.forgotten, sl)
}

// release lets go of an erased slot's names, once no index has still to be told them.
func (sl *slot) release() {
	if sl.removed && !sl.queued {
		sl.Slot, sl.more = Slot{}, nil
	}
}

// Spent returns, oldest first, the operations that had been superseded or
// had expired by cutoff, with the deletions and void ones up to then. Erasing
// them, or any prefix of them, changes no value: whatever one of them superseded
// comes before it in the list.
func (s *Store) Spent(cutoff time.Time, load Loader) ([]ID, error) {
	stands := func(n *node) bool { return n.live && !n.expired(cutoff) || Governing(n.kind) }
	var spent []*node
	for sl := range s.selected(new(Filter)) {
		spent = append(spent, s.ledger.spent(sl, cutoff)...)
		old := sl.settled(cutoff)
		if !slices.ContainsFunc(sl.history(), func(n *node) bool { return old(n) && !stands(n) }) {
			continue
		}
		then, err := sl.replay(old, load)
		if err != nil {
			return nil, err
		}
		// Twins are erased together, so one that stands keeps them all.
		kept := map[uint32]bool{}
		for _, n := range slices.Concat(then.history(), sl.history()) {
			for _, x := range n.copies() {
				kept[x.arrival] = kept[x.arrival] || stands(n)
			}
		}
		for _, n := range sl.history() {
			if !kept[n.arrival] && slices.ContainsFunc(n.copies(), old) {
				spent = append(spent, n)
			}
		}
	}
	slices.SortFunc(spent, compareOrder)
	return ids(spent), nil
}

// settled returns a test for the operations up to cutoff. It stops short of any
// that a later Undo cancels or a later twin stands for, since what those come to
// is not yet in the past.
func (sl *slot) settled(cutoff time.Time) func(*node) bool {
	var horizon *node
	old := func(n *node) bool {
		return !n.written().After(cutoff) && (horizon == nil || compareOrder(n, horizon) < 0)
	}
	var reachingBack []*node
	for _, n := range sl.history() {
		if !n.follows() && n.first() {
			reachingBack = append(reachingBack, n)
		}
	}
	slices.SortFunc(reachingBack, compareOrder)
	for _, n := range slices.Backward(reachingBack) {
		if old(n) {
			break
		}
		for _, x := range append(n.cancelled(), n.copies()...) {
			if old(x) {
				horizon = x
			}
		}
	}
	return old
}
