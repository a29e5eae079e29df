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

func (x slotIndex) add(sl *slot) {
	if h := sl.hash(); x.byHash[h] == nil {
		x.byHash[h] = sl
	} else {
		x.clashes[sl.Slot] = sl
	}
}

func (x slotIndex) remove(sl *slot) {
	if h := sl.hash(); x.byHash[h] == sl {
		delete(x.byHash, h)
	}
	delete(x.clashes, sl.Slot)
}

func (x slotIndex) len() int { return len(x.byHash) + len(x.clashes) }
