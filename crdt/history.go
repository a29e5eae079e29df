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
	// behind is nil if it links to nothing.
	behind *lineage
	// slot is nil until the content has been read.
	slot *slot
	// twins are the operations that share its author and idempotency tag.
	twins *twins

	// The claim, held only while it is live. An Undo keeps its extra.
	object     string
	extra      *Extra
	confidence Confidence

	arrival   uint32
	index     uint16
	kind      delta.Kind
	counts    bool
	continued bool // a later node is on its run
	live      bool
	undone    bool
}

// lineage is a node's links, and what follows from them.
type lineage struct {
	links  nodeList // in arrival order
	run    *node
	latest *origin
	depth  uint32
}

func (n *node) links() []*node {
	if n.behind == nil {
		return nil
	}
	return n.behind.links.all()
}

// run returns the first node of the unbranched stretch that n is on. A node reaches
// every earlier one of its run, so a walk crosses a run in one step: a hot slot costs
// its merges, not its writes. Tell runs apart by arrival, which copies share.
func (n *node) run() *node {
	if n.behind == nil {
		return n
	}
	return n.behind.run
}

// latest has the greatest stamp among n and all that it reaches. See compareOrder.
func (n *node) latest() *origin {
	if n.behind == nil {
		return n.origin
	}
	return n.behind.latest
}

// depth is the length of the longest path behind n.
func (n *node) depth() uint32 {
	if n.behind == nil {
		return 0
	}
	return n.behind.depth
}

func (n *node) id() ID { return ID{Delta: n.origin.id, Index: uint32(n.index)} }

func claims(k delta.Kind) bool { return competes(k) || k == delta.Add || k == delta.Append }

// competes reports whether a claim of this kind goes in the register.
func competes(k delta.Kind) bool { return k == delta.Write || k == delta.Correct }

// place gives n its links.
func (n *node) place(links nodeList) {
	n.order(links)
	if all := n.links(); len(all) == 1 && !all[0].continued {
		n.behind.run, all[0].continued = all[0].run(), true
	}
}

// order is the part of place that changes no other node.
func (n *node) order(links nodeList) {
	if links.len() == 0 {
		return
	}
	b := &lineage{links: links, run: n, latest: n.origin}
	slices.SortFunc(b.links.all(), compareArrival)
	for _, link := range b.links.all() {
		b.depth = max(b.depth, link.depth()+1)
		if link.latest().stamp.Compare(b.latest.stamp) > 0 {
			b.latest = link.latest()
		}
	}
	n.behind = b
}

// compareOrder is the same total order on every peer. It follows the stamps,
// but puts an operation after all that it reaches. So a clock set far ahead wins
// only ties with claims that had not seen it, and can always be corrected.
func compareOrder(a, b *node) int {
	if c := cmp.Or(
		a.latest().stamp.Compare(b.latest().stamp),
		cmp.Compare(a.depth(), b.depth()),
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
	key := stamp(binary.BigEndian.AppendUint32(stamp([]byte{0xff}, n.latest().stamp), n.depth()), n.origin.stamp)
	return string(binary.BigEndian.AppendUint16(append(key, n.origin.id[:]...), n.index))
}

func compareArrival(a, b *node) int { return cmp.Compare(a.arrival, b.arrival) }

// past is what some node reaches: for each run, the last arrival on it.
type past map[uint32]uint32

func (p past) has(n *node) bool {
	last, ok := p[n.run().arrival]
	return ok && n.arrival <= last
}

// past walks n's links back as far as the arrival floor. If only live claims are
// sought, it does not look behind an operation that cleared n's slot.
func (n *node) past(floor uint32, onlyLive bool) past {
	p := past{}
	stack := slices.Clone(n.links())
	for len(stack) > 0 {
		x := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if x.arrival < floor {
			continue
		}
		last, visited := p[x.run().arrival]
		p[x.run().arrival] = max(last, x.arrival)
		cleared := onlyLive && x.slot == n.slot && (x.kind == delta.Correct || x.kind == delta.Delete) && x.effective()
		if !visited && !cleared {
			stack = append(stack, x.run().links()...)
		}
	}
	return p
}
