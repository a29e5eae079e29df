package crdt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// History returns every operation on the slots that f selects, dead and void
// ones too, in order of arrival.
func (s *Store) History(f Filter) []ID {
	var nodes []*node
	for sl := range s.selected(&f) {
		nodes = append(nodes, sl.history()...)
	}
	slices.SortFunc(nodes, compareArrival)
	return ids(nodes)
}

func ids(nodes []*node) []ID {
	ids := make([]ID, len(nodes))
	for i, n := range nodes {
		ids[i] = n.id()
	}
	return ids
}

// Narrate sets Action and Previous on events that count. It replays their slots
// in the order that every peer agrees on, under the strategy of today.
func (s *Store) Narrate(v View, events []*Event, load Loader) error {
	var slots []*slot
	wanted := map[*slot]map[*node]*Event{}
	for _, e := range events {
		n := s.node(e.ID)
		if e.Action = Deleted; claims(n.kind) {
			e.Action = Created
		} else if n.kind == delta.Undo {
			e.Action = Updated
		}
		if Governing(n.kind) {
			s.clerk(v).narrate(n, e)
			continue
		}
		if len(n.slot.history()) == 1 || n.inSet() {
			continue
		}
		if wanted[n.slot] == nil {
			slots, wanted[n.slot] = append(slots, n.slot), map[*node]*Event{}
		}
		wanted[n.slot][n] = e
	}
	for _, sl := range slots {
		if err := s.narrateSlot(v, sl, wanted[sl], load); err != nil {
			return err
		}
	}
	return nil
}

// inSet reports whether n leaves the register alone, which is all that is told of.
func (n *node) inSet() bool {
	return n.kind == delta.Add || n.kind == delta.Append || n.kind == delta.Remove
}

// leadingTo returns in order the operations from first to last, and the earlier
// ones that can still bear on the register by then. The rest are not folded, so
// a page late in a long history costs a glance at each operation.
func (sl *slot) leadingTo(first, last *node) (needed []*node) {
	// An operation that is never undone has the effect of all before it on its
	// run that have its scope or less. The zero author stands for everyone.
	type scope struct {
		run    *node
		author delta.Author
	}
	covered, undone := map[scope]bool{}, map[*node]bool{}
	var known scope // the last one found covered
	for _, n := range slices.Backward(sl.history()) {
		if target := n.target(); target != nil {
			undone[target] = true
		}
		if compareOrder(n, first) >= 0 {
			if compareOrder(n, last) <= 0 {
				needed = append(needed, n)
			}
			continue
		}
		own := scope{run: n.run()}
		if n.kind == delta.Write || n.kind == delta.Retract {
			own.author = n.origin.author
		}
		switch {
		case !n.counts, n.inSet(), Governing(n.kind):
		case n.kind == delta.Undo:
			needed = append(needed, n)
		case own == known || covered[own] || covered[scope{run: n.run()}]:
			known = own
		default:
			needed, covered[own] = append(needed, n), !undone[n] && !n.twinned()
		}
	}
	slices.SortFunc(needed, compareOrder)
	return needed
}

func (s *Store) narrateSlot(v View, sl *slot, wanted map[*node]*Event, load Loader) error {
	then := partialSlot(sl.Slot)
	// An undo calls for a refold, which waits until an event needs it.
	stale := false
	look := func() (j judge, err error) {
		if stale {
			err, stale = then.refold(load), false
		}
		err = cmp.Or(err, then.fill(then.register.all(), load))
		return s.judge(&v, then), err
	}
	told := slices.SortedFunc(maps.Keys(wanted), compareOrder)
	for _, n := range sl.leadingTo(told[0], told[len(told)-1]) {
		e, own := wanted[n], false
		if e != nil {
			v.Now = e.Time
			before, err := look()
			if err != nil {
				return err
			}
			e.Previous = before.claimOrNil(before.winner)
			own = slices.ContainsFunc(before.claims, func(x *node) bool { return x.origin.author == n.origin.author })
		}
		c := n.fresh()
		c.counts = c.counts && !n.inSet()
		then.more.history.add(c)
		if stale = stale || n.kind == delta.Undo; !stale {
			// In this order the twin that has the effect comes before all that reach any.
			if then.step(c, &Content{Kind: c.kind}); c.twinned() && competes(c.kind) && c.effective() {
				then.enter(c, new(Content))
			}
		}
		if e == nil {
			continue
		}
		after, err := look()
		switch {
		case err != nil:
			return err
		case after.winner == c && e.Previous != nil && e.Previous.Author != n.origin.author && e.Previous.Object != c.object:
			e.Action = Superseded
		case own && competes(n.kind):
			e.Action = Updated
		}
	}
	return nil
}
