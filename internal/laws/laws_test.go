package laws

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

type recorder struct{ failure string }

func (*recorder) Helper()                             {}
func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

type intSuite = Suite[*int, int]

// maximum is a sound CRDT, for the tests to break.
func maximum() intSuite {
	return intSuite{
		Generate: func(r *rand.Rand) []int { return r.Perm(6) },
		New:      func() *int { return new(int) },
		Apply:    func(s *int, op int) { *s = max(*s, op) },
		View:     func(s *int) any { return *s },
		Merge:    func(into, from *int) { *into = max(*into, *from) },
	}
}

func overwrite(s *int, op int) { *s = op }

func TestCatchesBrokenTypes(t *testing.T) {
	for want, spoil := range map[string]func(*intSuite){
		"order matters":          func(s *intSuite) { s.Apply = overwrite },
		"duplicates matter":      func(s *intSuite) { s.Apply = func(s *int, op int) { *s += op } },
		"differs from the model": func(s *intSuite) { s.Model = func([]int) any { return 4 } },
		"not idempotent":         func(s *intSuite) { s.Merge = func(a, b *int) { *a += *b } },
		"not commutative":        func(s *intSuite) { s.Merge = func(a, b *int) { *a = *b } },
		"differs from delivery":  func(s *intSuite) { s.Merge = func(a, b *int) { *a = min(*a, *b) } },
		"changes or shares":      func(s *intSuite) { s.Merge = func(a, b *int) { *a, *b = max(*a, *b), 0 } },
		"not an earlier one":     func(s *intSuite) { s.Needs = func(_ []int, i int) []int { return []int{i} } },
	} {
		s, r := maximum(), new(recorder)
		spoil(&s)
		s.Check(r)
		if !strings.Contains(r.failure, want) || !strings.Contains(r.failure, "-laws.seed=") {
			t.Errorf("want %q and a seed, got %q", want, r.failure)
		}
	}
}

func TestPassesASoundType(t *testing.T) {
	maximum().Check(t)
	maximum().CheckEveryOrder(t, []int{1, 3, 2})
}

func TestEveryOrderFindsTheOneBadOrder(t *testing.T) {
	r := new(recorder)
	Suite[*[]int, int]{
		New:   func() *[]int { return new([]int) },
		Apply: func(s *[]int, op int) { *s = append(*s, op) },
		View:  func(s *[]int) any { return slices.Equal(*s, []int{3, 0, 4, 2, 1}) },
	}.CheckEveryOrder(r, []int{0, 1, 2, 3, 4})
	if !strings.Contains(r.failure, "delivered [3 0 4 2 1]") {
		t.Errorf("got %q", r.failure)
	}
}

func TestOrdersRespectNeeds(t *testing.T) {
	diamond := graph{nil, {0}, {0}, {1, 2}}
	want := []string{"[0 1 2 3]", "[0 2 1 3]"}
	var every, random []string
	for order := range diamond.everyOrder() {
		every = append(every, fmt.Sprint(order))
	}
	r := rand.New(rand.NewPCG(1, 0))
	for range 50 {
		random = append(random, fmt.Sprint(diamond.shuffled(r)))
	}
	slices.Sort(random)
	if random = slices.Compact(random); !slices.Equal(every, want) || !slices.Equal(random, want) {
		t.Errorf("every order: %v; random orders: %v; want %v", every, random, want)
	}
}
