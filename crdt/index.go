package crdt

import "hash/maphash"

// slotIndex finds slots by name. Keyed by a hash, its entries are a third of the
// size, and growing it touches no slot.
type slotIndex struct {
	byHash map[uint32]*slot
	// clashes has the few slots whose hash was taken.
	clashes map[Slot]*slot
}

var slotSeed = maphash.MakeSeed()

func (s Slot) hash() uint32 {
	return uint32(31*maphash.String(slotSeed, s.Subject) + maphash.String(slotSeed, s.Predicate))
}

func newSlotIndex() slotIndex { return slotIndex{map[uint32]*slot{}, map[Slot]*slot{}} }

// get returns nil if there is no such slot.
func (x slotIndex) get(key Slot) *slot {
	if sl := x.byHash[key.hash()]; sl != nil && sl.Slot == key {
		return sl
	}
	return x.clashes[key]
}

// obtain is get, but adds a slot that is missing and reports that it did.
func (x slotIndex) obtain(key Slot) (sl *slot, added bool) {
	h := key.hash()
	first := x.byHash[h]
	if first != nil && first.Slot == key {
		return first, false
	}
	if sl = x.clashes[key]; sl != nil {
		return sl, false
	}
	sl = &slot{Slot: key}
	if first == nil {
		x.byHash[h] = sl
	} else {
		x.clashes[key] = sl
	}
	return sl, true
}

func (x slotIndex) remove(sl *slot) {
	if h := sl.hash(); x.byHash[h] == sl {
		delete(x.byHash, h)
	}
	delete(x.clashes, sl.Slot)
}

func (x slotIndex) len() int { return len(x.byHash) + len(x.clashes) }
