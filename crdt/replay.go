package crdt

import (
	"slices"

	"github.com/factmesh/factmesh/hlc"
)

// Past picks out an earlier state: the fold of some of the operations. Each slot
// is folded when it is read, so one slot costs its own history and no more.
type Past struct {
	// Includes reports whether an operation had been made by then.
	Includes func(id ID, stamp hlc.Timestamp) bool
	Load     Loader
	// Err is set if Load failed, which ends the read early.
	Err error

	ratings map[*Store]*ratings
}

// of returns sl as it was, or nil after an error. A nil Past is the present.
func (p *Past) of(sl *slot) *slot {
	if p == nil {
		return sl
	}
	var then *slot
	if p.Err == nil {
		then, p.Err = sl.replay(func(n *node) bool { return p.Includes(n.id(), n.origin.stamp) }, p.Load)
	}
	return then
}

// replay folds the operations that include picks, and leaves sl as it is.
func (sl *slot) replay(include func(*node) bool, load Loader) (*slot, error) {
	if !slices.ContainsFunc(sl.history(), func(n *node) bool { return !include(n) }) {
		return sl, nil
	}
	then := partialSlot(sl.Slot)
	for _, n := range sl.history() {
		if include(n) {
			then.more.history.add(n.among(include))
		}
	}
	if err := then.refold(load); err != nil {
		return nil, err
	}
	return then, nil
}

// fresh returns a copy of n for another fold. Its links still lead to the
// originals, which is all that reaching needs.
func (n *node) fresh() *node {
	c := *n
	if c.live, c.undone = false, false; claims(c.kind) {
		c.object, c.extra = "", nil
	}
	return &c
}

// among is fresh, for a fold in which the twins that include leaves out are void.
func (n *node) among(include func(*node) bool) *node {
	c := n.fresh()
	if n.twinned() {
		c.twins = &twins{nodes: slices.Clone(n.twins.nodes)}
		for i, t := range c.twins.nodes {
			if !include(t) {
				c.twins.nodes[i] = t.fresh()
				c.twins.nodes[i].counts = false
			}
		}
	}
	return c
}
