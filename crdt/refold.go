package crdt

import (
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// Loader returns the content that an operation was folded with.
type Loader func(ID) (Content, error)

// follows reports whether n can be folded on top of the state so far. An Undo or
// a twin changes what came before it.
func (n *node) follows() bool { return n.kind != delta.Undo && !n.twinned() }

// refold builds the state again from the history.
func (sl *slot) refold(load Loader) error {
	sl.drop(slices.Collect(sl.claims()))
	*sl.more = slotMore{history: sl.more.history}
	slices.SortFunc(sl.history(), compareArrival)
	sl.more.history.set(slices.Compact(sl.history()))
	sl.markUndone()
	// An operation can supersede a claim that arrives after it, by having seen
	// one of its twins. So claims with twins are entered first.
	for _, n := range sl.history() {
		if n.twinned() && claims(n.kind) && n.effective() {
			c, err := n.sketch(load)
			if err != nil {
				return err
			}
			sl.enter(n, &c)
		}
	}
	for _, n := range sl.history() {
		c, err := n.sketch(load)
		if err != nil {
			return err
		}
		sl.step(n, &c)
	}
	return sl.fill(sl.history(), load)
}

// sketch returns as much of n's content as step needs. Only the scope of Add and
// Remove depends on a value, so a slot rewritten many times loads next to nothing.
func (n *node) sketch(load Loader) (Content, error) {
	if (n.kind == delta.Add || n.kind == delta.Remove) && n.effective() {
		return load(n.id())
	}
	return Content{Kind: n.kind}, nil
}

// fill loads the claims among nodes that are live and were only sketched.
func (sl *slot) fill(nodes []*node, load Loader) error {
	for _, n := range nodes {
		if !n.live || n.object != "" {
			continue
		}
		c, err := load(n.id())
		if err != nil {
			return err
		}
		if n.hold(&c); n.expires() {
			sl.more.expiring++
		}
	}
	return nil
}
