package reconcile

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

// messageBytes is the size that the limits promise to keep messages under.
const messageBytes = 256 << 10

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func itemAt(r *rand.Rand, height uint64) Item {
	it := Item{Height: height}
	for i := 0; i < len(it.ID); i += 8 {
		binary.LittleEndian.PutUint64(it.ID[i:], r.Uint64())
	}
	return it
}

// chain returns n items at consecutive heights.
func chain(r *rand.Rand, from, n int) []Item {
	items := make([]Item, n)
	for i := range items {
		items[i] = itemAt(r, uint64(from+i))
	}
	return items
}

func setOf(groups ...[]Item) *Set {
	s := new(Set)
	for _, items := range groups {
		for _, it := range items {
			s.Insert(it)
		}
	}
	return s
}

// exchange runs a pull through CBOR, and counts what it costs.
type exchange struct {
	perReply int    // how many items a reply holds; any number if zero
	meantime func() // runs between an answer and its arrival

	taken         []Item
	rounds, bytes int
}

func (e *exchange) run(t testing.TB, asker, answerer *Set) *exchange {
	t.Helper()
	p := NewPull(asker)
	for q, more := p.Next(); more; e.rounds++ {
		before, full := len(e.taken), false
		reply, err := answerer.Answer(overWire(t, e, q), func(it Item) bool {
			if full {
				t.Fatal("take was called after it refused")
			}
			if full = e.perReply > 0 && len(e.taken)-before == e.perReply; !full {
				e.taken = append(e.taken, it)
			}
			return !full
		})
		if err != nil {
			t.Fatal(err)
		}
		if e.meantime != nil {
			e.meantime()
		}
		if err := p.Absorb(overWire(t, e, reply)); err != nil {
			t.Fatal(err)
		}
		q, more = p.Next()
		for _, it := range e.taken[before:] {
			asker.Insert(it)
		}
	}
	return e
}

func overWire[M any](t testing.TB, e *exchange, sent M) (received M) {
	t.Helper()
	wire := encode(t, sent)
	e.bytes += len(wire)
	if err := cbor.Unmarshal(wire, &received); err != nil {
		t.Fatal(err)
	}
	return received
}

func encode(t testing.TB, message any) []byte {
	t.Helper()
	wire, err := cbor.Marshal(message)
	if err != nil || len(wire) > messageBytes {
		t.Fatalf("encoded %d bytes: %v", len(wire), err)
	}
	return wire
}

func (e *exchange) expect(t *testing.T, missing []Item, rounds, bytes int) {
	t.Helper()
	t.Logf("%d items in %d round trips and %d bytes", len(e.taken), e.rounds, e.bytes)
	if !slices.Equal(e.taken, slices.SortedFunc(slices.Values(missing), Item.compare)) {
		t.Errorf("the items taken are not the %d missing ones in order", len(missing))
	}
	if e.rounds > rounds || e.bytes > bytes {
		t.Errorf("want at most %d round trips and %d bytes", rounds, bytes)
	}
}

// deal gives each item to both sides, or with the given odds to one alone.
func deal(r *rand.Rand, items []Item, extraOdds, missingOdds float64) (asker, answerer *Set, missing []Item) {
	asker, answerer = new(Set), new(Set)
	for _, it := range items {
		switch {
		case r.Float64() < missingOdds:
			answerer.Insert(it)
			missing = append(missing, it)
		case r.Float64() < extraOdds:
			asker.Insert(it)
		default:
			asker.Insert(it)
			answerer.Insert(it)
		}
	}
	return asker, answerer, missing
}

func TestPullIsSetDifference(t *testing.T) {
	for seed := range uint64(300) {
		r := seeded(seed)
		items := make([]Item, r.IntN(1<<r.IntN(13)))
		heights := uint64(1) << r.IntN(14)
		for i := range items {
			items[i] = itemAt(r, r.Uint64N(heights)-heights/2) // both ends of uint64
		}
		odds := []float64{0, 0.002, 0.05, 0.5, 1}
		asker, answerer, missing := deal(r, items, odds[r.IntN(len(odds))], odds[r.IntN(len(odds))])
		slices.SortFunc(missing, Item.compare)

		// Items that arrive once a pull has begun are not part of it.
		e := exchange{perReply: r.IntN(3) * (1 + len(missing)/20), meantime: func() {
			for range seed % 3 * 10 {
				asker.Insert(itemAt(r, r.Uint64N(heights)))
				answerer.Insert(itemAt(r, r.Uint64N(heights)))
			}
		}}
		if e.run(t, asker, answerer); !slices.Equal(e.taken, missing) {
			t.Fatalf("seed %d: took %d items, which are not the %d missing ones in order", seed, len(e.taken), len(missing))
		}
	}
}

func TestItemsMayArriveFromElsewhere(t *testing.T) {
	r := seeded(1)
	items := chain(r, 0, 5000)
	asker, answerer, missing := deal(r, items, 0, 0.3)
	e := exchange{perReply: 20, meantime: func() {
		for range 20 {
			asker.Insert(missing[r.IntN(len(missing))])
		}
	}}
	e.run(t, asker, answerer)
	if asker.Len() != len(items) || len(e.taken) >= len(missing) {
		t.Errorf("holds %d of %d items, having taken %d of %d", asker.Len(), len(items), len(e.taken), len(missing))
	}
	for i := 1; i < len(e.taken); i++ {
		if e.taken[i-1].compare(e.taken[i]) >= 0 {
			t.Fatalf("item %d is repeated or out of order", i)
		}
	}
}

func TestExtremeItems(t *testing.T) {
	items := []Item{{}, {Height: math.MaxUint64}, {Height: math.MaxUint64}}
	for i := range items[1].ID {
		items[1].ID[i], items[2].ID[i] = 0xff, 0xff
	}
	items[1].ID[31]--
	(&exchange{perReply: 1}).run(t, new(Set), setOf(items, items)).expect(t, items, 3, 1000)
}
