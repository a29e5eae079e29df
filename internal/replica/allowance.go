package replica

import (
	"maps"
	"sync"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// Admission cannot count, since it must come out the same in any order. So a flood
// is met where it enters: each peer stops listening, for a time, to a neighbour that
// sends too much waste. That only delays, so it cannot keep peers apart.
//
// Waste is what the gate refuses, and the idle deltas that the neighbour's own agent
// answers for. It is not charged for those of others, which it has to pass on.

// Restraint is how far a neighbour is listened to.
type Restraint int

// The restraints.
const (
	// Heard is no restraint.
	Heard Restraint = iota
	// Crowding has filled its share of the waiting room. Its gossip is not read.
	Crowding
	// Wasteful is past its allowance. No delta is taken from it.
	Wasteful
)

// allowances go by Offer.From. The zero value restrains no one.
type allowances struct {
	mu       sync.Mutex
	spent    map[string]int
	crowding map[string]bool
}

// Waste charges a neighbour for one message or delta of this size.
func (r *Replica) Waste(from string, size int) {
	a := &r.allowances
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.spent == nil {
		a.spent = map[string]int{}
	}
	a.spent[from] += max(size, limits.WasteLeastBytes)
}

// Restraint says how far a neighbour is to be listened to now.
func (r *Replica) Restraint(from string) Restraint {
	a := &r.allowances
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.spent[from] > limits.WasteBytes:
		return Wasteful
	case a.crowding[from]:
		return Crowding
	}
	return Heard
}

// Idle reports whether d can change no fact and no right. Gossip does not relay
// such a delta, so that a flood of them gets no further than its first charge.
func (r *Replica) Idle(d *delta.Delta) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Idle(d) != nil
}

// charge is for a delta that has been admitted.
func (r *Replica) charge(a *arrival) {
	for _, key := range r.policy.Idle(a.Delta()) {
		if key.String() == a.from {
			r.Waste(a.from, a.cost())
			return
		}
	}
}

func (a *allowances) crowd(from string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.crowding == nil {
		a.crowding = map[string]bool{}
	}
	a.crowding[from] = true
}

func (a *allowances) tick(ticks int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for from := range a.spent {
		a.spent[from] -= limits.WasteBytesPerSecond / secondTicks
	}
	maps.DeleteFunc(a.spent, func(_ string, spent int) bool { return spent <= 0 })
	if ticks%sweepTicks == 0 {
		clear(a.crowding)
	}
}
