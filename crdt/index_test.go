package crdt

import (
	"strconv"
	"testing"
)

func TestSlotsWithOneHashAreKeptApart(t *testing.T) {
	x := newSlotIndex()
	for i := 0; len(x.clashes) == 0; i++ {
		if x.add(newSlot(Slot{strconv.Itoa(i), "p"})); i > 1e6 {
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
		x.add(first)
		if x.remove(second); x.get(first.Slot) != first || x.get(key) != nil {
			t.Error("removing the second went wrong")
		}
	}
}
