package replica

import (
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

const (
	secondTicks = 10
	// waitTicks is how long a delta waits for its parents, and sweepTicks how
	// often the room is looked through.
	waitTicks  = 30 * secondTicks
	sweepTicks = waitTicks / 10
)

// arrival is a verified delta and the neighbour that it came from. One that
// comes from this peer's own disk has no neighbour, and no limit applies to it.
type arrival struct {
	delta.Verified
	from  string
	since int
}

// cost is about the memory that a decoded delta takes.
func (a *arrival) cost() int {
	const perDelta, perOp, perLink = 512, 96, 40
	d := a.Delta()
	cost := perDelta + len(d.Bytes())
	for i := range d.Ops {
		cost += perOp + perLink*len(d.Ops[i].Links)
	}
	return cost
}

// waitingRoom holds deltas that came before something they need, as gossip
// often does. It only saves a round trip: reconciliation fetches whatever it
// drops. The zero value is empty.
type waitingRoom struct {
	byNeed map[delta.ID][]arrival
	ids    map[delta.ID]bool
	bytes  map[string]int
	total  int
	ticks  int
	// retry is set when stranded deltas may be missing from the room.
	retry bool
}

// add parks a until need arrives, and reports whether there was room.
func (w *waitingRoom) add(need delta.ID, a arrival) bool {
	if w.byNeed == nil {
		w.byNeed, w.ids, w.bytes = map[delta.ID][]arrival{}, map[delta.ID]bool{}, map[string]int{}
	}
	if w.ids[a.Delta().ID] && a.from != "" {
		return true
	}
	if a.from != "" {
		cost := a.cost()
		if w.exceedsShare(&a) || w.total+cost > limits.WaitingTotalBytes {
			return false
		}
		w.bytes[a.from] += cost
		w.total += cost
	}
	a.since = w.ticks
	w.ids[a.Delta().ID] = true
	w.byNeed[need] = append(w.byNeed[need], a)
	return true
}

func (w *waitingRoom) exceedsShare(a *arrival) bool {
	return w.bytes[a.from]+a.cost() > limits.WaitingBytes
}

// release takes out the deltas that were waiting for id.
func (w *waitingRoom) release(id delta.ID) []arrival {
	released := w.byNeed[id]
	delete(w.byNeed, id)
	for i := range released {
		w.forget(&released[i])
	}
	return released
}

func (w *waitingRoom) forget(a *arrival) {
	delete(w.ids, a.Delta().ID)
	if a.from == "" {
		return
	}
	cost := a.cost()
	w.total -= cost
	if w.bytes[a.from] -= cost; w.bytes[a.from] == 0 {
		delete(w.bytes, a.from)
	}
}

// tick drops what has waited too long.
func (w *waitingRoom) tick() {
	if w.ticks++; w.ticks%sweepTicks != 0 {
		return
	}
	for need, list := range w.byNeed {
		w.byNeed[need] = slices.DeleteFunc(list, func(a arrival) bool {
			expired := a.from != "" && w.ticks-a.since >= waitTicks
			if expired {
				w.forget(&a)
			}
			return expired
		})
		if len(w.byNeed[need]) == 0 {
			delete(w.byNeed, need)
		}
	}
}
