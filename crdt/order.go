package crdt

import (
	"iter"
	"slices"
	"sync"

	"github.com/tidwall/btree"
)

// slotOrder lists slots by subject and predicate. New slots wait unsorted until
// a listing needs them, so writes and point reads never pay for the order.
type slotOrder struct {
	mu       sync.Mutex // listings run together
	unsorted []*slot
	sorted   *btree.BTreeG[*slot]
}

func (o *slotOrder) add(sl *slot) { o.unsorted = append(o.unsorted, sl) }

func (o *slotOrder) remove(sl *slot) {
	o.sort()
	o.sorted.Delete(sl)
}

// from yields the slots at or after key.
func (o *slotOrder) from(key Slot) iter.Seq[*slot] {
	o.sort()
	return func(yield func(*slot) bool) { o.sorted.Ascend(&slot{Slot: key}, yield) }
}

// each visits every slot, without the cost of putting them in order.
func (o *slotOrder) each(visit func(*slot)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sorted != nil {
		o.sorted.Scan(func(sl *slot) bool { visit(sl); return true })
	}
	for _, sl := range o.unsorted {
		visit(sl)
	}
}

func (o *slotOrder) sort() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sorted == nil {
		less := func(a, b *slot) bool { return a.Compare(b.Slot) < 0 }
		o.sorted = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	}
	slices.SortFunc(o.unsorted, func(a, b *slot) int { return a.Compare(b.Slot) })
	for _, sl := range o.unsorted {
		o.sorted.Load(sl)
	}
	o.unsorted = nil
}
