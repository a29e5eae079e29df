package crdt

import (
	"cmp"
	"encoding/binary"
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
	links  nodeList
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

	// The claim, held only while it is live. An Undo keeps its extra.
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
	undone    bool
}

func (n *node) id() ID { return ID{Delta: n.origin.id, Index: uint32(n.index)} }

func claims(k delta.Kind) bool { return competes(k) || k == delta.Add || k == delta.Append }

// competes reports whether a claim of this kind goes in the register.
func competes(k delta.Kind) bool { return k == delta.Write || k == delta.Correct }

// place derives what follows from n's links.
func (n *node) place() {
	n.order()
	if n.links.len() == 1 && !n.links.all()[0].continued {
		n.run, n.links.all()[0].continued = n.links.all()[0].run, true
	}
}

// order is the part of place that changes no other node.
func (n *node) order() {
	slices.SortFunc(n.links.all(), compareArrival)
	n.run, n.latest = n, n.origin
	for _, link := range n.links.all() {
		n.depth = max(n.depth, link.depth+1)
		if link.latest.stamp.Compare(n.latest.stamp) > 0 {
			n.latest = link.latest
		}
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

// setKey returns what n is filed under in the set. An appended entry has a key
// of its own, which is no valid text and sorts as compareOrder does.
func (n *node) setKey() string {
	if n.kind != delta.Append {
		return n.object
	}
	return n.orderKey()
}

func (n *node) orderKey() string {
	stamp := func(key []byte, t hlc.Timestamp) []byte {
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(key, uint64(t.Wall)^1<<63), t.Logical)
	}
	key := stamp(binary.BigEndian.AppendUint32(stamp([]byte{0xff}, n.latest.stamp), n.depth), n.origin.stamp)
	return string(binary.BigEndian.AppendUint16(append(key, n.origin.id[:]...), n.index))
}

func compareArrival(a, b *node) int { return cmp.Compare(a.arrival, b.arrival) }

// past is what some node reaches: for each run, the last arrival on it.
type past map[*node]uint32

func (p past) has(n *node) bool {
	last, ok := p[n.run]
	return ok && n.arrival <= last
}

// past walks n's links back as far as the arrival floor. If only live claims are
// sought, it does not look behind an operation that cleared n's slot.
func (n *node) past(floor uint32, onlyLive bool) past {
	p := past{}
	stack := slices.Clone(n.links.all())
	for len(stack) > 0 {
		x := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if x.arrival < floor {
			continue
		}
		last, visited := p[x.run]
		p[x.run] = max(last, x.arrival)
		cleared := onlyLive && x.slot == n.slot && (x.kind == delta.Correct || x.kind == delta.Delete) && x.effective()
		if !visited && !cleared {
			stack = append(stack, x.run.links.all()...)
		}
	}
	return p
}
