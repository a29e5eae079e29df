package laws

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
)

var (
	histories = flag.Uint64("laws.histories", 200, "how many random histories each CRDT law suite checks")
	onlySeed  = flag.Uint64("laws.seed", 0, "check only the history with this seed")
)

// trials is how many deliveries, and how many merges, are tried on a history.
const trials = 8

// T is the part of [testing.TB] that the suite uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Suite describes a data type with state S, usually a pointer, and operations
// of type Op.
type Suite[S, Op any] struct {
	// Generate returns a history that can be applied in the order given. It
	// should draw stamps, scores and values from small pools, so that they tie.
	Generate func(r *rand.Rand) []Op
	// New returns an empty replica.
	New func() S
	// Apply delivers an operation, possibly not for the first time.
	Apply func(s S, op Op)
	// View returns all that a user can observe, in a form that
	// [reflect.DeepEqual] can compare and that later changes to s leave alone.
	View func(s S) any

	// Needs, if set, returns the indices of the operations that must be
	// delivered before history[i]. Each is less than i.
	Needs func(history []Op, i int) []int
	// Merge, if set, brings into up to date with from.
	Merge func(into, from S)
	// Model, if set, returns the view expected after the whole history.
	Model func(history []Op) any
	// SharedBy, if set, is how many suites divide the usual number of histories.
	SharedBy uint64
}

// Check tests the laws on random histories.
func (s Suite[S, Op]) Check(t T) {
	t.Helper()
	first, count := uint64(1), max(1, *histories/max(1, s.SharedBy))
	if *onlySeed != 0 {
		first, count = *onlySeed, 1
	}
	for i := range count {
		if err := s.checkSeed(first + i); err != nil {
			t.Fatalf("repeat with -laws.seed=%d: %v", first+i, err)
			return
		}
	}
}

// CheckEveryOrder delivers a history in every order that Needs allows, first
// once and then all over again. A history of n operations has up to n! orders.
func (s Suite[S, Op]) CheckEveryOrder(t T, history []Op) {
	t.Helper()
	if err := s.checkEveryOrder(history); err != nil {
		t.Fatalf("%v", err)
	}
}

func (s Suite[S, Op]) checkSeed(seed uint64) error {
	r := rand.New(rand.NewPCG(seed, 0))
	c, err := s.newCase(s.Generate(r))
	if err != nil {
		return err
	}
	for range trials {
		order := c.needs.shuffled(r)
		if err := c.converges(order, withDuplicates(r, order)); err != nil {
			return err
		}
		if s.Merge == nil {
			continue
		}
		if err := c.merges(r); err != nil {
			return err
		}
	}
	return nil
}

func (s Suite[S, Op]) checkEveryOrder(history []Op) error {
	c, err := s.newCase(history)
	if err != nil {
		return err
	}
	for order := range c.needs.everyOrder() {
		if err := c.converges(order, slices.Concat(order, order)); err != nil {
			return err
		}
	}
	return nil
}

// testCase is one history, with the view that all its deliveries must give.
type testCase[S, Op any] struct {
	Suite[S, Op]
	history []Op
	needs   graph
	want    any
}

func (s Suite[S, Op]) newCase(history []Op) (*testCase[S, Op], error) {
	c := &testCase[S, Op]{Suite: s, history: history, needs: make(graph, len(history))}
	written := make([]int, len(history))
	for i := range history {
		written[i] = i
		if s.Needs != nil {
			c.needs[i] = s.Needs(history, i)
		}
	}
	if err := c.needs.check(); err != nil {
		return nil, err
	}
	c.want = s.View(c.replica(written))
	if s.Model == nil {
		return c, nil
	}
	return c, c.same(c.want, s.Model(history), "the state differs from the model")
}

// replica returns a new replica that has been given the operations in order.
func (c *testCase[S, Op]) replica(order []int) S { return c.deliver(c.New(), order) }

func (c *testCase[S, Op]) deliver(state S, order []int) S {
	for _, i := range order {
		c.Apply(state, c.history[i])
	}
	return state
}

// converges checks an order without duplicates, and the same order with them.
func (c *testCase[S, Op]) converges(once, repeated []int) error {
	if err := c.same(c.View(c.replica(once)), c.want, "order matters: delivered %v", once); err != nil {
		return err
	}
	return c.same(c.View(c.replica(repeated)), c.want, "duplicates matter: delivered %v", repeated)
}

// merges checks the laws of Merge on three replicas that have each seen a part
// of the history. Each use builds them anew, so that S needs no way to copy.
func (c *testCase[S, Op]) merges(r *rand.Rand) error {
	part := func() []int { return c.needs.shuffled(r)[:r.IntN(len(c.history)+1)] }
	x, y, z := part(), part(), part()
	of := c.replica
	join := func(into, from S) S {
		c.Merge(into, from)
		return into
	}
	source := of(y)
	everything := c.needs.shuffled(r)
	for _, law := range []struct {
		broken    string
		got, want S
	}{
		{"is not idempotent", join(of(x), of(x)), of(x)},
		{"is not commutative", join(of(x), of(y)), join(of(y), of(x))},
		{"is not associative", join(join(of(x), of(y)), of(z)), join(of(x), join(of(y), of(z)))},
		{"differs from delivery", join(of(x), of(y)), c.deliver(of(x), y)},
		{"spoils later delivery", c.deliver(join(of(x), source), everything), of(everything)},
		{"changes or shares its source", source, of(y)},
	} {
		err := c.same(c.View(law.got), c.View(law.want), "merge %s: the replicas saw %v, %v and %v", law.broken, x, y, z)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *testCase[S, Op]) same(got, want any, format string, args ...any) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	report := fmt.Appendf(nil, format, args...)
	report = fmt.Appendf(report, "\n got: %+v\nwant: %+v\nhistory:", got, want)
	for i, op := range c.history {
		report = fmt.Appendf(report, "\n%4d: %+v", i, op)
	}
	return errors.New(string(report))
}
