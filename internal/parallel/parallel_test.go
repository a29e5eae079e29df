package parallel_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/factmesh/factmesh/internal/parallel"
)

func backwards(n int, f func(int)) {
	for i := n - 1; i >= 0; i-- {
		f(i)
	}
}

func TestEveryIndexIsVisitedOnceAndTheEarliestErrorWins(t *testing.T) {
	for _, loop := range []parallel.Loop{nil, backwards} {
		for _, n := range []int{0, 1, 128, 129, 256, 1000} {
			visits := make([]int, n)
			visit := func(from, to int) error {
				for i := from; i < to; i++ {
					visits[i]++
				}
				return nil
			}
			tasks := 0
			loop.Beside(func() { tasks++ }, n, func(from, to int) { _ = visit(from, to) })
			if err := loop.Try(n, visit); err != nil || tasks != 1 || !slices.Equal(visits, slices.Repeat([]int{2}, n)) {
				t.Errorf("of %d, visited %v in two passes, with %d tasks (%v)", n, visits, tasks, err)
			}
		}
		err := loop.Try(1000, func(from, to int) error {
			if to > 300 {
				return fmt.Errorf("at %d", max(from, 300))
			}
			return nil
		})
		if fmt.Sprint(err) != "at 300" {
			t.Errorf("got %v", err)
		}
	}
}
