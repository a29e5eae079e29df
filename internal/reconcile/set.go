package reconcile

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
)

// Item is an element of a [Set]. Items are ordered by Height, then ID. The ID
// alone identifies an item: it must not occur at two heights.
type Item struct {
	Height uint64
	ID     [32]byte
}

func (it Item) compare(o Item) int {
	if it.Height != o.Height {
		return cmp.Compare(it.Height, o.Height)
	}
	return bytes.Compare(it.ID[:], o.ID[:])
}

// Set is an ordered set of items that only grows. The zero value is empty.
type Set struct {
	blocks []block // ascending, and none is empty
	size   uint64
}

// blockItems balances the two linear costs: a message visits every block once,
// and an insert or a fingerprint visits the items of a block or two.
const blockItems = 512

// block is a run of consecutive items, with their sum cached.
type block struct {
	entries []entry
	sum     sum
	newest  uint64 // the greatest serial among entries
}

type entry struct {
	Item
	serial uint64 // the size of the set once this item was in it
}

// Len returns the number of items.
func (s *Set) Len() int { return int(s.size) }

// Insert adds an item, unless the set holds it already.
func (s *Set) Insert(it Item) {
	if len(s.blocks) == 0 {
		s.blocks = []block{{}}
	}
	// The last block takes whatever is above all the others.
	i := sort.Search(len(s.blocks)-1, func(i int) bool { return s.blocks[i].last().compare(it) >= 0 })
	b := &s.blocks[i]
	at, held := slices.BinarySearchFunc(b.entries, it, entry.compare)
	if held {
		return
	}
	s.size++
	b.entries = slices.Insert(b.entries, at, entry{it, s.size})
	b.sum = b.sum.plus(sumOf(&it.ID))
	b.newest = s.size
	if len(b.entries) == blockItems {
		lower, upper := slices.Clone(b.entries[:blockItems/2]), slices.Clone(b.entries[blockItems/2:])
		s.blocks = slices.Replace(s.blocks, i, i+1, newBlock(lower), newBlock(upper))
	}
}

func newBlock(entries []entry) block {
	b := block{entries: entries, sum: total(entries)}
	for i := range entries {
		b.newest = max(b.newest, entries[i].serial)
	}
	return b
}

func (b *block) last() Item { return b.entries[len(b.entries)-1].Item }

// asOf returns the block as it was when the set had the given size.
func (b *block) asOf(size uint64) block {
	if b.newest <= size {
		return *b
	}
	var old []entry
	for _, e := range b.entries {
		if e.serial <= size {
			old = append(old, e)
		}
	}
	return newBlock(old)
}
