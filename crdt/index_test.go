package crdt

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestSlotsWithOneHashAreKeptApart(t *testing.T) {
	var a, b Slot
	for i, seen := 0, map[uint32]Slot{}; a == (Slot{}); i++ {
		b = Slot{strconv.Itoa(i), "p"}
		if a, seen[b.hash()] = seen[b.hash()], b; i > 2e6 {
			t.Fatal("two million slots and no clash")
		}
	}
	var x slotIndex
	first, second := x.obtain(a), x.obtain(b)
	if first == second || x.get(a) != first || x.get(b) != second {
		t.Error("one hides the other")
	}
	if x.remove(first); x.get(a) != nil || x.obtain(b) != second {
		t.Error("removing the first went wrong")
	}
	first = x.obtain(a)
	if x.remove(second); x.get(a) != first || x.get(b) != nil {
		t.Error("removing the second went wrong")
	}
}

func TestTheSlotIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, names := range []int{6, 50, 3000} {
		x, model := slotIndex{}, map[Slot]*slot{}
		for range 20_000 {
			key := Slot{strconv.Itoa(random.IntN(names)), "p"}
			if got := x.get(key); got != model[key] {
				t.Fatalf("%v: got %p, want %p", key, got, model[key])
			} else if got != nil && random.IntN(3) == 0 {
				x.remove(got)
				delete(model, key)
			} else if model[key] = x.obtain(key); got != nil && model[key] != got {
				t.Fatalf("%v was made twice", key)
			}
		}
		if x.len() != len(model) || len(x.table) > 4*names {
			t.Errorf("%d slots in a table of %d, want %d", x.len(), len(x.table), len(model))
		}
		for sl := range x.after(0) {
			if model[sl.Slot] != sl {
				t.Errorf("%v is listed and not held", sl.Slot)
			}
			delete(model, sl.Slot)
		}
		if len(model) > 0 {
			t.Errorf("%d slots are not listed", len(model))
		}
	}
}
