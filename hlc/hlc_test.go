package hlc

import (
	"math"
	"slices"
	"sync"
	"testing"
	"time"
)

const skew = int64(MaxSkew / time.Microsecond)

func TestNextAndCompare(t *testing.T) {
	for _, c := range [][2]Timestamp{
		{{5, 0}, {5, 1}},
		{{-1, math.MaxUint32}, {0, 0}},
		{{math.MaxInt64, 0}, {math.MaxInt64, 1}},
	} {
		if c[0].Next() != c[1] || c[0].Compare(c[1]) != -1 || c[1].Compare(c[0]) != 1 {
			t.Errorf("%#v is not followed by %#v", c[0], c[1])
		}
	}
	if end := (Timestamp{math.MaxInt64, math.MaxUint32}); end.Next().Compare(end) != 0 {
		t.Error("the greatest stamp wrapped around")
	}
}

func TestExtremesSaturate(t *testing.T) {
	for year, want := range map[int]string{-400_000: "0001-01-01T00:00:00Z", 400_000: "9999-12-31T23:59:59.999999Z"} {
		stamp := At(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		if stamp.Wall != math.MinInt64 && stamp.Wall != math.MaxInt64 {
			t.Errorf("year %d has wall %d", year, stamp.Wall)
		}
		if got, err := stamp.Time().MarshalText(); err != nil || string(got) != want {
			t.Errorf("year %d marshals as %s, %v; want %s", year, got, err, want)
		}
	}
}

func TestObserveRefusesOnlyTheFarFuture(t *testing.T) {
	for _, c := range []struct {
		physical, remote int64
		accepted         bool
		next             Timestamp
	}{
		{100, 100 + skew, true, Timestamp{100 + skew, 1}},
		{100, 101 + skew, false, Timestamp{100, 0}},
		{100, math.MinInt64, true, Timestamp{100, 0}},
		{-100, math.MaxInt64, false, Timestamp{-100, 0}},
		{math.MaxInt64 - 1, math.MaxInt64, true, Timestamp{math.MaxInt64, 1}},
	} {
		clock := NewClock(func() time.Time { return time.UnixMicro(c.physical) })
		if accepted, next := clock.Observe(Timestamp{Wall: c.remote}), clock.Now(); accepted != c.accepted || next != c.next {
			t.Errorf("%+v: got %v, then %#v", c, accepted, next)
		}
	}
}

func TestPhysicalTimeGoesBack(t *testing.T) {
	var physical int64
	clock := NewClock(func() time.Time { return time.UnixMicro(physical) })
	expect := func(at int64, want Timestamp) {
		t.Helper()
		physical = at
		if got := clock.Now(); got != want {
			t.Fatalf("at %d: got %#v, want %#v", at, got, want)
		}
	}
	expect(10, Timestamp{10, 0})
	expect(9, Timestamp{10, 1})

	// A small step back is no reason to forget a peer at the edge of the skew.
	clock.Observe(Timestamp{Wall: 9 + skew})
	expect(0, Timestamp{9 + skew, 1})

	// A large one is a correction, and what is observed after it still counts.
	expect(1000*skew, Timestamp{1000 * skew, 0})
	expect(20, Timestamp{20, 1})
	expect(1000*skew, Timestamp{1000 * skew, 0})
	physical = 30
	clock.Observe(Timestamp{Wall: 40})
	expect(30, Timestamp{40, 1})
}

func TestConcurrentStampsAreDistinct(t *testing.T) {
	clock := NewClock(func() time.Time { return time.UnixMicro(7) })
	stamps := make([]Timestamp, 4000)
	var wg sync.WaitGroup
	for share := range slices.Chunk(stamps, 500) {
		wg.Go(func() {
			for i := range share {
				share[i] = clock.Now()
				clock.Observe(share[i])
			}
		})
	}
	wg.Wait()
	slices.SortFunc(stamps, Timestamp.Compare)
	for i, got := range stamps {
		if got != (Timestamp{7, uint32(i)}) {
			t.Fatalf("stamp %d is %#v", i, got)
		}
	}
}
