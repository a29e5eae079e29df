package crdt

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// origin is what the operations of one delta share.
type origin struct {
	id     delta.ID
	author delta.Author
	stamp  hlc.Timestamp
	nodes  []node
}

// node is one operation in the graph of links. The graph is built from clear
// skeletons, so it runs through operations that are void, erased or unreadable.
type node struct {
	origin *origin
	links  []*node
	// run is the first node of the unbranched stretch that this one is on. A
	// node reaches every earlier one of its run, so a walk crosses a run in
	// one step: a hot slot costs its merges, not its writes.
	run *node
	// latest has the greatest stamp among this node and all that it reaches,
	// and depth is the longest path behind it. See compareOrder.
	latest *origin
	// slot is nil until the content has been read.
	slot *slot
	// twins are the operations that share its author and idempotency tag.
	twins *twins

	// The claim, held only while it is live.
	object     string
	extra      *Extra
	confidence Confidence

	depth     uint32
	arrival   uint32
	index     uint16
	kind      delta.Kind
	counts    bool
	continued bool // a later node is on its run
	live      bool
}

func (n *node) id() ID { return ID{Delta: n.origin.id, Index: uint32(n.index)} }

func claims(k delta.Kind) bool { return k == delta.Write || k == delta.Correct || k == delta.Add }

// place derives what follows from n's links.
func (n *node) place() {
	n.run, n.latest = n, n.origin
	for _, link := range n.links {
		n.depth = max(n.depth, link.depth+1)
		if link.latest.stamp.Compare(n.latest.stamp) > 0 {
			n.latest = link.latest
		}
	}
	if len(n.links) == 1 && !n.links[0].continued {
		n.run, n.links[0].continued = n.links[0].run, true
	}
}

// compareOrder is the same total order on every peer. It follows the stamps,
// but puts an operation after all that it reaches. So a clock set far ahead wins
// only ties with claims that had not seen it, and can always be corrected.
func compareOrder(a, b *node) int {
	if c := cmp.Or(
		a.latest.stamp.Compare(b.latest.stamp),
		cmp.Compare(a.depth, b.depth),
		a.origin.stamp.Compare(b.origin.stamp),
	); c != 0 {
		return c
	}
	return a.id().Compare(b.id())
}

func compareArrival(a, b *node) int { return cmp.Compare(a.arrival, b.arrival) }

// past is what some node reaches: for each run, the last arrival on it.
type past map[*node]uint32

func (p past) has(n *node) bool {
	last, ok := p[n.run]
	return ok && n.arrival <= last
}

// past walks n's links back as far as the arrival floor. It does not look behind
// an operation that cleared n's slot, since nothing there is live.
func (n *node) past(floor uint32) past {
	p := past{}
	stack := slices.Clone(n.links)
	for len(stack) > 0 {
		x := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if x.arrival < floor {
			continue
		}
		last, visited := p[x.run]
		p[x.run] = max(last, x.arrival)
		cleared := x.slot == n.slot && (x.kind == delta.Correct || x.kind == delta.Delete) && x.effective()
		if !visited && !cleared {
			stack = append(stack, x.run.links...)
		}
	}
	return p
}
