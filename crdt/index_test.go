package crdt

import (
	"strconv"
	"testing"
)

func TestSlotsWithOneHashAreKeptApart(t *testing.T) {
	x := newSlotIndex()
	for i := 0; len(x.clashes) == 0; i++ {
		if x.obtain(Slot{strconv.Itoa(i), "p"}); i > 1e6 {
			t.Fatal("a million slots and no clash")
		}
	}
	for key, second := range x.clashes {
		first := x.byHash[key.hash()]
		if x.get(first.Slot) != first || x.get(key) != second {
			t.Error("one hides the other")
		}
		if x.remove(first); x.get(first.Slot) != nil || x.get(key) != second {
			t.Error("removing the first went wrong")
		}
		if again, added := x.obtain(key); again != second || added {
			t.Error("the second was added again in the first's place")
		}
		first, _ = x.obtain(first.Slot)
		if x.remove(second); x.get(first.Slot) != first || x.get(key) != nil {
			t.Error("removing the second went wrong")
		}
	}
}
