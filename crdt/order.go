package crdt

import (
	"iter"
	"slices"
	"sync"

	"github.com/tidwall/btree"
)

// slotOrder lists slots by subject and predicate. New slots are sorted in only when
// a listing needs them, so writes and point reads never pay for the order.
type slotOrder struct {
	mu     sync.Mutex // listings run together
	sorted *btree.BTreeG[*slot]
	upTo   uint32 // the number of the last slot that has been sorted in
}

func (o *slotOrder) remove(sl *slot) {
	if o.sorted != nil {
		o.sorted.Delete(sl)
	}
}

// from yields the slots at or after key.
func (o *slotOrder) from(slots *slotIndex, key Slot) iter.Seq[*slot] {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sorted == nil {
		less := func(a, b *slot) bool { return a.Compare(b.Slot) < 0 }
		o.sorted = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	}
	for _, sl := range slices.SortedFunc(slots.after(o.upTo), func(a, b *slot) int { return a.Compare(b.Slot) }) {
		o.sorted.Load(sl)
	}
	o.upTo = slots.made
	return func(yield func(*slot) bool) { o.sorted.Ascend(&slot{Slot: key}, yield) }
}
