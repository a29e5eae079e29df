package orset

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/factmesh/factmesh/internal/laws"
)

type op struct {
	remove bool
	value  int
	tags   []int
}

var suite = laws.Suite[*Set[int, int], op]{
	Generate: func(r *rand.Rand) (history []op) {
		added := map[int][]int{}
		for tag := range r.IntN(16) {
			v := r.IntN(3)
			if r.IntN(3) == 0 {
				seen := slices.DeleteFunc(slices.Clone(added[v]), func(int) bool { return r.IntN(3) == 0 })
				history = append(history, op{true, v, seen})
			} else {
				added[v] = append(added[v], tag)
				history = append(history, op{false, v, []int{tag}})
			}
		}
		return history
	},
	New: func() *Set[int, int] { return new(Set[int, int]) },
	Apply: func(s *Set[int, int], o op) {
		if o.remove {
			s.Remove(o.value, o.tags...)
		} else {
			s.Add(o.value, o.tags[0])
		}
	},
	View: func(s *Set[int, int]) any {
		view := map[int][]int{}
		for v, tags := range s.All() {
			view[v] = slices.Sorted(slices.Values(tags))
		}
		return view
	},
	Merge: (*Set[int, int]).Merge,
	Model: func(history []op) any {
		view := map[int][]int{}
		for _, add := range history {
			cancels := func(o op) bool { return o.remove && slices.Contains(o.tags, add.tags[0]) }
			if !add.remove && !slices.ContainsFunc(history, cancels) {
				view[add.value] = append(view[add.value], add.tags[0])
			}
		}
		return view
	},
}

func TestLaws(t *testing.T) { suite.Check(t) }

func TestAddWinsInEveryOrder(t *testing.T) {
	suite.CheckEveryOrder(t, []op{{false, 7, []int{1}}, {false, 7, []int{2}}, {true, 7, []int{1, 2}}, {false, 7, []int{3}}})
}

func TestRemoveWhileRanging(t *testing.T) {
	var s Set[int, int]
	for tag := range 30 {
		s.Add(tag%10, tag)
	}
	before := s.Tags(4)
	if s.Len() != 10 || !s.Has(4) {
		t.Fatalf("Len is %d, Has is %v", s.Len(), s.Has(4))
	}
	for v, tags := range s.All() {
		s.Remove(v, tags[0])
		s.Remove(v, s.Tags(v)...)
	}
	if s.Len() != 0 || s.Has(4) || len(s.removed) != 30 {
		t.Errorf("%d values are left, with %d tombstones", s.Len(), len(s.removed))
	}
	if !slices.Equal(before, []int{4, 14, 24}) {
		t.Errorf("an earlier result of Tags became %v", before)
	}
}
