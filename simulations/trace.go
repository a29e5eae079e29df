package simulations

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// A report follows the first peers, and the first slots to be written. Each of
// those peers reads each of those slots whenever its log changes.
const (
	tracedPeers = 16
	tracedSlots = 32
)

// What a lane shows besides a side of a partition or a slot's value.
const (
	labelDown      = "down"
	labelConnected = "connected"
	labelAway      = "cut off"
	labelDeaf      = "one-way"
	labelBridge    = "bridge"
	labelEmpty     = "nothing"
	labelNoRight   = "cannot read"
)

// series is a value over time: each point holds until the next.
type series[T comparable] []point[T]

type point[T comparable] struct {
	at    time.Duration
	value T
}

func (s *series[T]) set(at time.Duration, value T) {
	if n := len(*s); n > 0 && (*s)[n-1].at == at {
		*s = (*s)[:n-1]
	}
	if n := len(*s); n == 0 || (*s)[n-1].value != value {
		*s = append(*s, point[T]{at, value})
	}
}

// trace is what a report draws. A nil trace records nothing.
type trace struct {
	peers    []string
	links    []series[string]             // by peer
	slots    []address                    // in the order that they were first written
	beliefs  map[address][]series[string] // by peer
	astray   series[int]                  // how many running peers do not hold the commonest log
	disputed series[int]                  // how many slots are read in more than one way
	last     time.Duration
	writes   int // how many have been looked at
}

func newTrace(r *run) *trace {
	peers := r.Peers[:min(len(r.Peers), tracedPeers)]
	t := &trace{peers: peers, links: make([]series[string], len(peers)), beliefs: map[address][]series[string]{}}
	t.sample(r)
	return t
}

// sample records the state of the network.
func (t *trace) sample(r *run) {
	if t == nil {
		return
	}
	t.last = r.now()
	for p := range t.peers {
		t.links[p].set(t.last, r.linkLabel(p))
	}
	holders, running, most := map[string]int{}, 0, 0
	for _, h := range r.seen {
		if h.Up() {
			holders[h.Digest]++
			running, most = running+1, max(most, holders[h.Digest])
		}
	}
	t.astray.set(t.last, running-most)
}

func (r *run) linkLabel(p int) string {
	switch net := &r.net; {
	case !r.seen[p].Up():
		return labelDown
	case net.away && slices.Contains(net.flapping, p):
		return labelAway
	case net.sides != nil && len(net.sides[p]) > 1:
		return labelBridge
	case net.sides != nil:
		return "side " + strconv.Itoa(net.sides[p][0]+1)
	case net.deaf[p]:
		return labelDeaf
	}
	return labelConnected
}

// believe records what a peer reads now.
func (t *trace) believe(r *run, p int) {
	if t == nil || p >= len(t.peers) {
		return
	}
	for _, w := range r.writes[t.writes:] {
		if t.beliefs[w.address] == nil && len(t.slots) < tracedSlots {
			t.slots, t.beliefs[w.address] = append(t.slots, w.address), t.unwritten(r, w.namespace)
		}
	}
	t.writes = len(r.writes)
	for _, a := range t.slots {
		reader, ok := r.reader(p, a.namespace)
		if !ok {
			continue
		}
		rows, err := r.rows(reader, a)
		values, _ := objects(rows)
		label := quoteAll(values)
		if !r.seen[p].Up() {
			label = labelDown
		} else if err != nil {
			label = labelNoRight
		}
		t.beliefs[a][p].set(r.now(), label)
	}
	disputed := 0
	for _, lanes := range t.beliefs {
		if disagree(lanes) {
			disputed++
		}
	}
	t.disputed.set(r.now(), disputed)
}

// disagree reports whether the peers that can read a slot now differ on it.
func disagree(lanes []series[string]) bool {
	first := ""
	for _, lane := range lanes {
		if label := lane[len(lane)-1].value; label != labelDown && label != labelNoRight {
			if first = cmp.Or(first, label); label != first {
				return true
			}
		}
	}
	return false
}

// unwritten returns the lanes of a slot up to its first write.
func (t *trace) unwritten(r *run, ns string) []series[string] {
	lanes := make([]series[string], len(t.peers))
	for p := range lanes {
		if _, ok := r.reader(p, ns); !ok {
			lanes[p].set(0, labelNoRight)
			continue
		}
		for _, link := range t.links[p] {
			if link.value != labelDown {
				link.value = labelEmpty
			}
			lanes[p].set(link.at, link.value)
		}
	}
	return lanes
}
