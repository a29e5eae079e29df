package linear_test

import (
	"testing"

	"github.com/factmesh/factmesh/internal/linear"
)

func TestCheck(t *testing.T) {
	book := func(h *linear.History, guest string) *linear.Call {
		return h.Begin(linear.Op{Slot: "room", Expect: new(""), Set: &guest})
	}
	read := func(h *linear.History) *linear.Call { return h.Begin(linear.Op{Slot: "room"}) }
	for name, test := range map[string]struct {
		play func(*linear.History)
		ok   bool
	}{
		"the later of two that overlap wins": {func(h *linear.History) {
			a, b := book(h, "a"), book(h, "b")
			a.End(linear.Stale)
			b.End(linear.Done)
		}, true},
		"both win":                  {func(h *linear.History) { book(h, "a").End(linear.Done); book(h, "b").End(linear.Done) }, false},
		"refused for no reason":     {func(h *linear.History) { book(h, "a").End(linear.Stale) }, false},
		"a read misses a write":     {func(h *linear.History) { book(h, "a").End(linear.Done); read(h).Saw("") }, false},
		"an unknown one lands late": {func(h *linear.History) { book(h, "a").End(linear.Unknown); read(h).Saw(""); read(h).Saw("a") }, true},
		"a failed one lands":        {func(h *linear.History) { book(h, "a").End(linear.Failed); read(h).Saw("a") }, false},
	} {
		var h linear.History
		test.play(&h)
		if err := h.Check(); (err == nil) != test.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}
