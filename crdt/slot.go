package crdt

import (
	"iter"
	"math"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/orset"
)

// slot is the fold of the operations on one subject and predicate.
type slot struct {
	Slot
	// register is the multi-value register: the live claims that compete.
	register nodeList
	// more is nil while the register says it all: the slot is empty, or its one
	// operation is a claim that stands and never expires. Most slots stay so,
	// and then fit a cache line. Any other change needs widen first.
	more *slotMore
	// partial is set in a copy that folds only some of the history.
	partial bool
	queued  bool // for Touched
	removed bool // from the index
}

type slotMore struct {
	// history is in arrival order, unless the slot awaits a refold. The other
	// fields follow from it.
	history nodeList
	// tips are the operations that no other in the slot links to, dead and void
	// ones too. If only live claims were linked, voiding a correction could
	// bring back a claim that its own author has since deleted.
	tips nodeList
	// set holds the values that coexist, tagged by their claims. It is nil
	// when empty.
	set      *orset.Set[string, *node]
	sum      claimSum // of the live claims
	expiring int32    // live claims that have an expiry
}

func partialSlot(key Slot) *slot { return &slot{Slot: key, more: new(slotMore), partial: true} }

// widen also parts the names from the first claim, which they may now outlive.
func (sl *slot) widen() {
	if sl.more == nil {
		sl.Slot = sl.clone()
		sl.more = &slotMore{history: sl.register, tips: sl.register, sum: sl.sum()}
	}
}

func (sl *slot) history() []*node {
	if sl.more == nil {
		return sl.register.all()
	}
	return sl.more.history.all()
}

func (sl *slot) tips() []*node {
	if sl.more == nil {
		return sl.register.all()
	}
	return sl.more.tips.all()
}

func (sl *slot) set() *orset.Set[string, *node] {
	if sl.more == nil {
		return nil
	}
	return sl.more.set
}

func (sl *slot) expiring() bool { return sl.more != nil && sl.more.expiring > 0 }

// begin is step for a first operation that needs no more. It reports whether n is one.
func (sl *slot) begin(n *node, c *Content) bool {
	if len(sl.history()) > 0 || sl.more != nil || !n.counts || !competes(n.kind) || n.twinned() || c.Extra.expires() {
		return false
	}
	n.hold(c)
	n.live = true
	sl.register.add(n)
	return true
}

// step folds in n, which arrived after everything folded so far.
func (sl *slot) step(n *node, c *Content) {
	if len(n.links()) > 0 {
		linked := n.linked()
		sl.more.tips.deleteFunc(linked)
	}
	sawAll := len(sl.tips()) == 0
	sl.more.tips.add(n)
	sl.effect(n, c, sawAll)
}

// effect is what n does to the live claims. sawAll says that it reaches every
// operation before it.
func (sl *slot) effect(n *node, c *Content, sawAll bool) {
	if !n.effective() {
		return
	}
	if len(n.links()) > 0 {
		sl.drop(sl.superseded(n, sl.scope(n, c.Object), sawAll))
	}
	if c.Claims() && !n.twinned() { // refold enters twins ahead of their turn
		sl.enter(n, c)
	}
}

// linked returns a test for n's direct links that is quick however many.
func (n *node) linked() func(*node) bool {
	return func(x *node) bool {
		_, ok := slices.BinarySearchFunc(n.links(), x, compareArrival)
		return ok
	}
}

// scope returns the live claims that n supersedes if it has seen them.
func (sl *slot) scope(n *node, object string) []*node {
	var within []*node
	switch n.kind {
	case delta.Write:
		within = sl.register.all()
	case delta.Add, delta.Remove:
		within = sl.tags(object)
	case delta.Correct, delta.Retract, delta.Delete:
		within = slices.Collect(sl.claims())
	}
	ownOnly := n.kind == delta.Write || n.kind == delta.Add || n.kind == delta.Retract
	var scope []*node
	for _, x := range within {
		if x != n && (!ownOnly || x.origin.author == n.origin.author) {
			scope = append(scope, x)
		}
	}
	return scope
}

// superseded narrows scope to what n reaches. An operation that links to every
// tip reaches the whole slot, so only concurrency costs a walk.
func (sl *slot) superseded(n *node, scope []*node, sawAll bool) []*node {
	linked := n.linked()
	plain := func(x *node) bool { return linked(x) || sawAll && !x.twinned() }
	floor := uint32(math.MaxUint32)
	for _, x := range scope {
		if !plain(x) {
			floor = min(floor, x.copies()[0].arrival)
		}
	}
	if floor == math.MaxUint32 {
		return scope
	}
	past := n.past(floor, !sl.partial && !slices.ContainsFunc(scope, (*node).twinned))
	return slices.DeleteFunc(scope, func(x *node) bool {
		// The retry of a void operation outlives what it has seen, even if that saw the void one.
		return !plain(x) && (!past.holds(x) || x.arrival > n.arrival && x.past(n.arrival, false).has(n))
	})
}

// copies returns n and its twins, in arrival order.
func (n *node) copies() []*node {
	if n.twins == nil {
		return []*node{n}
	}
	return n.twins.nodes
}

func (sl *slot) enter(n *node, c *Content) {
	n.hold(c)
	sl.toggle(n)
	if competes(n.kind) {
		sl.register.add(n)
		return
	}
	if sl.set() == nil {
		sl.more.set = new(orset.Set[string, *node])
	}
	sl.set().Add(n.setKey(), n)
}

func (sl *slot) drop(dead []*node) {
	if len(dead) == 0 {
		return
	}
	for _, n := range dead {
		if !competes(n.kind) {
			sl.set().Remove(n.setKey(), n)
		}
		sl.toggle(n)
		n.object, n.extra = "", nil
	}
	sl.register.deleteFunc(func(n *node) bool { return !n.live })
	if sl.set() != nil && sl.set().Len() == 0 {
		sl.more.set = nil
	}
}

// toggle flips whether n is live, and keeps the slot's tallies in step.
func (sl *slot) toggle(n *node) {
	n.live = !n.live
	sl.more.sum.toggle(n)
	if n.expires() {
		if n.live {
			sl.more.expiring++
		} else {
			sl.more.expiring--
		}
	}
}

func (n *node) hold(c *Content) { n.object, n.confidence, n.extra = c.Object, c.Confidence, c.Extra }

func (n *node) expires() bool { return n.extra.expires() }

func (x *Extra) expires() bool { return x != nil && !x.ExpiresAt.IsZero() }

func (sl *slot) tags(object string) []*node {
	if sl.set() == nil {
		return nil
	}
	return sl.set().Tags(object)
}

// values yields each key in the set with its claims, in no order.
func (sl *slot) values() iter.Seq2[string, []*node] {
	if sl.set() == nil {
		return func(func(string, []*node) bool) {}
	}
	return sl.set().All()
}

// value is values for one key.
func (sl *slot) value(key string) iter.Seq2[string, []*node] {
	return func(yield func(string, []*node) bool) {
		if tags := sl.tags(key); len(tags) > 0 {
			yield(key, tags)
		}
	}
}

// claims yields every live claim, in no order.
func (sl *slot) claims() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, n := range sl.register.all() {
			if !yield(n) {
				return
			}
		}
		for _, tags := range sl.values() {
			for _, n := range tags {
				if !yield(n) {
					return
				}
			}
		}
	}
}
