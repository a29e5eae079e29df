package reconcile

import (
	"encoding/hex"
	"errors"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/factmesh/factmesh/internal/limits"
)

// heights returns a range with a fingerprint that matches nothing.
func heights(lo, hi uint64) Range {
	return Range{Lo: Bound{Height: lo}, Hi: Bound{Height: hi}, Fingerprint: make([]byte, fingerprintBytes)}
}

// steps returns n ranges of one height each.
func steps(from uint64, n int) []Range {
	ranges := make([]Range, n)
	for i := range ranges {
		ranges[i] = heights(from+uint64(i), from+uint64(i)+1)
	}
	return ranges
}

func lists(n, idBytes int) []Range {
	ranges := steps(1, n)
	for i := range ranges {
		ranges[i].Fingerprint, ranges[i].IDs = nil, make([]byte, idBytes)
	}
	return ranges
}

func TestWireFormat(t *testing.T) {
	s := setOf([]Item{{Height: 1, ID: [32]byte{1}}, {Height: 2, ID: [32]byte{2}}})
	r := s.snapshot(2).span(Bound{}, Bound{Height: 3, Prefix: []byte{0xab}}).summary()
	const want = "a2010202" + "8184" + "8200f6" + "820341ab" + "50e58461d72b9e3738c1d923ca0eda8994" + "f6"
	if got := hex.EncodeToString(encode(t, Reply{AsOf: 2, Open: []Range{r}})); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMalformedQueries(t *testing.T) {
	s := setOf(chain(seeded(1), 0, 100))
	for name, q := range map[string]Query{
		"unsorted":          {Ranges: []Range{heights(5, 6), heights(1, 2)}},
		"overlapping":       {Ranges: []Range{heights(1, 6), heights(5, 9)}},
		"backwards":         {Ranges: []Range{heights(6, 5)}},
		"too many ranges":   {Ranges: steps(0, limits.QueryRanges+1)},
		"long bound":        {Ranges: []Range{{Hi: Bound{Prefix: make([]byte, prefixBytes+1)}}}},
		"short fingerprint": {Ranges: []Range{{Hi: top(), Fingerprint: []byte{1}}}},
		"part of an ID":     {Ranges: lists(1, shortIDBytes+1)},
		"long list":         {Ranges: lists(1, (limits.RangeIDs+1)*shortIDBytes)},
		"too many IDs":      {Ranges: lists(limits.QueryIDs/limits.RangeIDs+1, limits.RangeIDs*shortIDBytes)},
		"another set":       {AsOf: 101},
	} {
		_, err := s.Answer(q, func(Item) bool { t.Errorf("%s: take was called", name); return true })
		if !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestMalformedReplies(t *testing.T) {
	for name, r := range map[string]Reply{
		"unsorted":        {9, []Range{heights(15, 16), heights(11, 12)}},
		"too many ranges": {9, steps(101, limits.ReplyRanges+1)},
		"no progress":     {9, []Range{heights(10, 20)}},
		"reopens below":   {9, []Range{heights(9, 20)}},
		"reopens a gap":   {9, []Range{heights(15, 200)}},
		"reopens above":   {9, []Range{heights(200, 10_000)}},
		"no fingerprint":  {9, []Range{{Lo: Bound{Height: 11}, Hi: Bound{Height: 12}}}},
		"another set":     {10, nil},
	} {
		p := NewPull(new(Set))
		if err := p.Absorb(Reply{9, []Range{heights(10, 20), heights(100, 9000)}}); err != nil {
			t.Fatal(err)
		}
		p.Next()
		if err := p.Absorb(r); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
		if _, more := p.Next(); more {
			t.Errorf("%s: the pull goes on", name)
		}
		if err := p.Absorb(Reply{AsOf: 9}); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: a reply to no query got %v", name, err)
		}
	}
}

func TestPretendedProgressEnds(t *testing.T) {
	p := NewPull(new(Set))
	var err error
	for round := range uint64(limits.PullRounds + 1) {
		p.Next()
		err = p.Absorb(Reply{1, []Range{heights(round+1, 1<<40)}})
	}
	if !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v", err)
	}
}

func TestEndlessSplittingIsBounded(t *testing.T) {
	p := NewPull(new(Set))
	for round := range uint64(30) {
		// Scatter ranges at the top of the first, so as to leave it room for more.
		end := 1<<40 - round*limits.ReplyRanges
		from := end - limits.ReplyRanges + 1
		p.Next()
		if err := p.Absorb(Reply{1, append([]Range{heights(round+1, from)}, steps(from, limits.ReplyRanges-1)...)}); err != nil {
			t.Fatal(err)
		}
	}
	if last := p.open[len(p.open)-1]; len(p.open) != limits.OpenRanges || last.Hi.Height != 1<<40 {
		t.Errorf("%d ranges are open, up to height %d", len(p.open), last.Hi.Height)
	}
}

// FuzzMessages reads its input as a query and as a reply.
func FuzzMessages(f *testing.F) {
	r := seeded(1)
	asker, answerer, _ := deal(r, chain(r, 0, 1000), 0.01, 0.01)
	first, _ := NewPull(asker).Next()
	f.Add(encode(f, first))
	f.Add(encode(f, Query{Ranges: lists(3, shortIDBytes)}))
	f.Add(encode(f, Reply{500, steps(1, 3)}))
	f.Fuzz(func(t *testing.T, wire []byte) {
		answer := func(q Query) (Reply, error) {
			var taken []Item
			reply, err := answerer.Answer(q, func(it Item) bool { taken = append(taken, it); return true })
			if !slices.IsSortedFunc(taken, Item.compare) || checkRanges(reply.Open, limits.ReplyRanges, 0) != nil {
				t.Fatalf("took %v and replied %v", taken, reply)
			}
			return reply, err
		}
		var q Query
		if cbor.Unmarshal(wire, &q) != nil {
			return
		}
		if _, err := answer(q); err != nil && !errors.Is(err, ErrMalformed) {
			t.Fatal(err)
		}
		p := NewPull(asker)
		if p.Absorb(Reply{q.AsOf, q.Ranges}) != nil || q.AsOf > answerer.size {
			return
		}
		// Whatever reply was accepted, an honest peer can finish the pull.
		for q, more := p.Next(); more; q, more = p.Next() {
			reply, err := answer(q)
			if err := errors.Join(err, p.Absorb(reply)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
