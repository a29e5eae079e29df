package cli

import "testing"

func TestGarbageIsBoundedOnlyInALargeHeap(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 96 << 20: 100, 192 << 20: 50, 8 << 30: 25} {
		if got := garbagePercent(live); got != want {
			t.Errorf("with %d bytes live: %d%%, want %d%%", live, got, want)
		}
	}
}
