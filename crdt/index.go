package crdt

import (
	"hash/maphash"
	"iter"
)

// slotIndex holds the slots, numbered as they were made, and finds them by name. A
// peer has millions. Beside a map of pointers, this takes less memory and a quarter
// off the time of a fold, and gives the garbage collector less to follow.
type slotIndex struct {
	// table is open addressing with linear probes. Its length is a power of two.
	table         []slotEntry
	shelves       []*[shelfSlots]slot
	made, removed uint32
}

// shelfSlots fill one of the allocator's size classes.
const shelfSlots = 63

type slotEntry struct {
	hash   uint32
	number uint32 // from 1; 0 in a free entry
}

var slotSeed = maphash.MakeSeed()

// HashNames is seeded anew in each process.
func (s Slot) HashNames() uint64 {
	return 31*maphash.String(slotSeed, s.Subject) + maphash.String(slotSeed, s.Predicate)
}

func (s Slot) hash() uint32 { return uint32(s.HashNames()) }

func (x *slotIndex) at(number uint32) *slot {
	return &x.shelves[(number-1)/shelfSlots][(number-1)%shelfSlots]
}

func (x *slotIndex) entry(i uint32) *slotEntry { return &x.table[i&uint32(len(x.table)-1)] }

// probe returns the slot with this key and where it is entered, or nil and where it would be.
func (x *slotIndex) probe(key Slot, hash uint32) (*slot, uint32) {
	for i := hash; ; i++ {
		if e := x.entry(i); e.number == 0 {
			return nil, i
		} else if e.hash == hash && x.at(e.number).Slot == key {
			return x.at(e.number), i
		}
	}
}

// get returns nil if there is no such slot.
func (x *slotIndex) get(key Slot) *slot {
	if x.made == 0 {
		return nil
	}
	sl, _ := x.probe(key, key.hash())
	return sl
}

// obtain is get, but adds a slot that is missing.
func (x *slotIndex) obtain(key Slot) *slot {
	if old := x.table; x.len() >= len(old)/4*3 {
		x.table = make([]slotEntry, max(8, 2*len(old)))
		for _, e := range old {
			if e.number != 0 {
				x.enter(e)
			}
		}
	}
	hash := key.hash()
	sl, i := x.probe(key, hash)
	if sl != nil {
		return sl
	}
	if x.made%shelfSlots == 0 {
		x.shelves = append(x.shelves, new([shelfSlots]slot))
	}
	x.made++
	*x.entry(i), sl = slotEntry{hash, x.made}, x.at(x.made)
	sl.Slot = key
	return sl
}

// enter puts e in the first free entry from its hash on.
func (x *slotIndex) enter(e slotEntry) {
	i := e.hash
	for x.entry(i).number != 0 {
		i++
	}
	*x.entry(i) = e
}

// remove leaves the slot's place on its shelf taken, as its operations leave their
// skeletons. The entries after it may have probed past it, and are entered again.
func (x *slotIndex) remove(sl *slot) {
	_, i := x.probe(sl.Slot, sl.hash())
	*x.entry(i), sl.removed = slotEntry{}, true
	x.removed++
	for i++; x.entry(i).number != 0; i++ {
		e := *x.entry(i)
		*x.entry(i) = slotEntry{}
		x.enter(e)
	}
}

func (x *slotIndex) len() int { return int(x.made - x.removed) }

// after yields the slots whose numbers are higher, in that order.
func (x *slotIndex) after(number uint32) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		for n := number + 1; n <= x.made; n++ {
			if sl := x.at(n); !sl.removed && !yield(sl) {
				return
			}
		}
	}
}
