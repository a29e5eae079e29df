package laws

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
)

// graph holds, for each operation, the ones that must be delivered before it.
type graph [][]int

// check rules out cycles, so that some operation is always ready.
func (g graph) check() error {
	for i, needs := range g {
		for _, n := range needs {
			if n < 0 || n >= i {
				return fmt.Errorf("operation %d needs %d, which is not an earlier one", i, n)
			}
		}
	}
	return nil
}

// ready returns the operations that may follow the ones delivered.
func (g graph) ready(delivered []int) []int {
	done := make([]bool, len(g))
	for _, i := range delivered {
		done[i] = true
	}
	var ready []int
	for i, needs := range g {
		if !done[i] && !slices.ContainsFunc(needs, func(n int) bool { return !done[n] }) {
			ready = append(ready, i)
		}
	}
	return ready
}

// shuffled returns a random allowed order.
func (g graph) shuffled(r *rand.Rand) []int {
	var order []int
	for range g {
		ready := g.ready(order)
		order = append(order, ready[r.IntN(len(ready))])
	}
	return order
}

// everyOrder yields each allowed order, in a slice that it then reuses.
func (g graph) everyOrder() iter.Seq[[]int] {
	return func(yield func([]int) bool) { g.extend(nil, yield) }
}

func (g graph) extend(order []int, yield func([]int) bool) bool {
	if len(order) == len(g) {
		return yield(order)
	}
	for _, i := range g.ready(order) {
		if !g.extend(append(order, i), yield) {
			return false
		}
	}
	return true
}

// withDuplicates repeats some operations at random points after their first
// delivery.
func withDuplicates(r *rand.Rand, order []int) []int {
	var repeated []int
	for n, i := range order {
		repeated = append(repeated, i)
		if r.IntN(2) == 0 {
			repeated = append(repeated, order[r.IntN(n+1)])
		}
	}
	return repeated
}
