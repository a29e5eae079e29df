package crdt

import (
	"iter"
	"maps"
	"slices"
)

// Touched returns the slots whose rows may have changed since the last call, and
// on the first call all of them. It lets one index follow the store, and costs
// nothing until it is used. It may run beside reads, but not beside itself. The
// sequence is a copy, in no order.
func (s *Store) Touched() iter.Seq[Slot] {
	touched := s.touched
	if s.touched = map[Slot]bool{}; touched == nil {
		return slices.Values(slices.Collect(maps.Keys(s.slots)))
	}
	for sl := range s.varying {
		if sl.expiring > 0 && len(sl.register) > 1 { // Time alone can change the winner.
			touched[sl.Slot] = true
		}
	}
	return maps.Keys(touched)
}

func (s *Store) touch(sl *slot) {
	if s.touched != nil {
		s.touched[sl.Slot] = true
	}
}

// Reconsider tells Touched that the Rulebook has changed. Only a change of
// strategy can affect a slot with one claim.
func (s *Store) Reconsider(strategy bool) {
	if s.touched == nil {
		return
	}
	slots := maps.Keys(s.varying)
	if strategy {
		slots = maps.Values(s.slots)
	}
	for sl := range slots {
		s.touch(sl)
	}
}
