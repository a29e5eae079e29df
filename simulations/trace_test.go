package simulations

import (
	"reflect"
	"testing"
)

// Sweep and Shrink run with no trace, and what they find is shown with one.
func TestTracingDoesNotChangeTheRun(t *testing.T) {
	for seed := range uint64(8) {
		s := newChaos(seed).WithSeed(seed)
		plain, err := runVirtual(t.Context(), s, false)
		if err != nil {
			t.Fatal(err)
		}
		traced, err := runVirtual(t.Context(), s, true)
		if err != nil {
			t.Fatal(err)
		}
		if traced.trace = nil; !reflect.DeepEqual(plain, traced) {
			t.Fatalf("seed %d ran in two ways:\n%s\n%s", seed, plain, traced)
		}
	}
}
