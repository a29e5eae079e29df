// Package linear checks that what callers saw of some slots is linearizable: that
// each call could have taken effect at one instant between its start and its end.
// It knows nothing of Factmesh but what a slot in an ordered namespace promises.
package linear

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/anishathalye/porcupine"
)

// Outcome is how a call ended.
type Outcome int

// The outcomes. A call that never ends is Unknown.
const (
	// Unknown may take effect at any later time, or never.
	Unknown Outcome = iota
	// Done took effect.
	Done
	// Stale found that the slot did not hold what it expected.
	Stale
	// Failed had no effect, and saw nothing.
	Failed
)

var outcomeNames = [...]string{"unknown", "done", "stale", "failed"}

// Op is a call on one slot. The empty value is an empty slot, and no other may be
// written twice, so that a value stands for its version.
type Op struct {
	Slot string
	// Expect, unless nil, is what the slot must hold. A read sets it at its end.
	Expect *string
	// Set, unless nil, is what it holds afterwards.
	Set *string
}

// Call is an Op in a History.
type Call struct {
	Op
	history    *History
	outcome    Outcome
	begin, end int64
}

// History is safe for concurrent use. The zero value is empty.
type History struct {
	mu    sync.Mutex
	clock int64
	calls map[string][]*Call
}

// Begin notes a call that is about to be made.
func (h *History) Begin(op Op) *Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.clock++; h.calls == nil {
		h.calls = map[string][]*Call{}
	}
	c := &Call{Op: op, history: h, begin: h.clock, end: math.MaxInt64}
	h.calls[op.Slot] = append(h.calls[op.Slot], c)
	return c
}

// End notes that the call has returned.
func (c *Call) End(outcome Outcome) {
	c.history.mu.Lock()
	defer c.history.mu.Unlock()
	if c.history.clock++; outcome != Unknown {
		c.outcome, c.end = outcome, c.history.clock
	}
}

// Saw ends a read.
func (c *Call) Saw(value string) {
	c.Expect = &value
	c.End(Done)
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		c := input.(*Call)
		switch expected := c.Expect == nil || *c.Expect == state; {
		case c.outcome == Stale:
			return !expected, state
		case expected && c.Set != nil:
			return true, *c.Set
		default:
			return expected || c.outcome == Unknown, state
		}
	},
}

// Check returns the calls on the first slot whose history is not linearizable.
// No call may begin or end meanwhile.
func (h *History) Check() error {
	for _, slot := range slices.Sorted(maps.Keys(h.calls)) {
		var ops []porcupine.Operation
		var lines []string
		for _, c := range h.calls[slot] {
			if c.outcome != Failed && (c.outcome != Unknown || c.Set != nil) {
				ops, lines = append(ops, porcupine.Operation{Input: c, Call: c.begin, Return: c.end}), append(lines, c.describe())
			}
		}
		if !porcupine.CheckOperations(register, ops) {
			return fmt.Errorf("no order explains these calls on %s: %s", slot, strings.Join(lines, "; "))
		}
	}
	return nil
}

// Count returns how many calls ended in that way.
func (h *History) Count(outcome Outcome) (n int) {
	for _, calls := range h.calls {
		for _, c := range calls {
			if c.outcome == outcome {
				n++
			}
		}
	}
	return n
}

func (c *Call) describe() string {
	text := fmt.Sprint("at ", c.begin)
	if c.outcome != Unknown {
		text += fmt.Sprint(" to ", c.end)
	}
	if c.Expect != nil {
		text += fmt.Sprintf(" find %q", *c.Expect)
	}
	if c.Set != nil {
		text += fmt.Sprintf(" set %q", *c.Set)
	}
	return text + " " + outcomeNames[c.outcome]
}
