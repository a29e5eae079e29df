package reconcile

import (
	"flag"
	"testing"
)

var historyItems = flag.Int("items", 100_000, "how many items the cost tests share; their bounds hold up to a million")

func TestCost(t *testing.T) {
	n, r := *historyItems, seeded(1)
	history := chain(r, 0, n)
	asker, answerer := setOf(history), setOf(history)
	// Each case leaves the two sets equal for the next.
	differ := func(t *testing.T, extra, missing []Item, rounds, bytes int) {
		t.Helper()
		for _, it := range extra {
			asker.Insert(it)
		}
		for _, it := range missing {
			answerer.Insert(it)
		}
		new(exchange).run(t, asker, answerer).expect(t, missing, rounds, bytes)
		new(exchange).run(t, answerer, asker).expect(t, extra, rounds, bytes)
	}
	scattered := func(count int) (items []Item) {
		for range count {
			items = append(items, itemAt(r, r.Uint64N(uint64(n))))
		}
		return items
	}
	t.Run("equal", func(t *testing.T) { differ(t, nil, nil, 1, 1000) })
	t.Run("ten scattered", func(t *testing.T) { differ(t, nil, scattered(10), 5, 40_000) })
	t.Run("five scattered a side", func(t *testing.T) { differ(t, scattered(5), scattered(5), 5, 40_000) })
	t.Run("behind", func(t *testing.T) { differ(t, nil, chain(r, n, 5), 1, 1000) })
	t.Run("a few a side at the tail", func(t *testing.T) { differ(t, chain(r, n+5, 5), chain(r, n+5, 5), 1, 1000) })
	t.Run("near the tail", func(t *testing.T) { differ(t, nil, chain(r, n-200, 3), 2, 3000) })
	t.Run("a thousand a side", func(t *testing.T) { differ(t, chain(r, n+10, 1000), chain(r, n+10, 1000), 3, 40_000) })
	t.Run("empty asker", func(t *testing.T) {
		new(exchange).run(t, new(Set), setOf(history)).expect(t, history, 1, 100)
	})
}

func TestOneCrowdedHeight(t *testing.T) {
	r := seeded(1)
	items := make([]Item, 20_000)
	for i := range items {
		items[i] = itemAt(r, 7)
	}
	new(exchange).run(t, setOf(items[10:]), setOf(items)).expect(t, items[:10], 4, 40_000)
}

// This difference is too large for one query or one reply to describe.
func TestDenseDifference(t *testing.T) {
	r := seeded(1)
	asker, answerer, missing := deal(r, chain(r, 0, 100_000), 0.1, 0.1)
	new(exchange).run(t, asker, answerer).expect(t, missing, 30, 3<<20)
}

func BenchmarkInsert(b *testing.B) {
	r, s := seeded(1), new(Set)
	for b.Loop() {
		s.Insert(itemAt(r, uint64(s.Len())+r.Uint64N(8)))
	}
}

func BenchmarkPullThreeBehind(b *testing.B) {
	for name, n := range map[string]int{"small": 200, "million": 1_000_000} {
		b.Run(name, func(b *testing.B) {
			items := chain(seeded(1), 0, n)
			asker, answerer := setOf(items[:n-3]), setOf(items)
			for b.Loop() {
				p := NewPull(asker)
				q, _ := p.Next()
				reply, err := answerer.Answer(q, func(Item) bool { return true })
				if err != nil || p.Absorb(reply) != nil {
					b.Fatal("the pull failed")
				}
			}
		})
	}
}
