package crdt

import (
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// An Undo cancels one of its author's operations: the slot is folded as if that
// were void, so what it had superseded stands again, under its own authors. A
// redo is the Undo of an Undo.

// target returns the operation that the Undo n cancels, or nil. It has to be a
// link, so that it arrives first on every peer.
func (n *node) target() *node {
	if n.kind != delta.Undo || n.extra == nil {
		return nil
	}
	for _, x := range n.links() {
		if x.id() == *n.extra.Undoes && x.slot == n.slot && x.origin.author == n.origin.author {
			return x
		}
	}
	return nil
}

// cancelled returns the target of n with its twins. An Undo is cancelled alone,
// since a twin of it may come after n, and could otherwise cancel n in turn.
func (n *node) cancelled() []*node {
	target := n.target()
	switch {
	case target == nil:
		return nil
	case target.kind == delta.Undo:
		return []*node{target}
	}
	return slices.DeleteFunc(slices.Clone(target.copies()), func(x *node) bool { return x.kind == delta.Undo })
}

// markUndone goes backwards, since only a later operation can undo an Undo.
func (sl *slot) markUndone() {
	undone := map[uint32]bool{}
	for _, n := range slices.Backward(sl.history()) {
		if n.undone = undone[n.arrival]; !n.effective() {
			continue
		}
		for _, x := range n.cancelled() {
			undone[x.arrival] = true
		}
	}
	// A twin can arrive after the Undo of its original.
	for _, n := range sl.history() {
		n.undone = undone[n.arrival]
	}
}

// Undoable reports whether id is in effect and not itself an undo.
func (s *Store) Undoable(id ID) bool {
	n := s.node(id)
	return n != nil && n.slot != nil && n.effective() && n.kind != delta.Undo && n.kind != delta.Consult
}

// Redoable reports whether id is an undo that is in effect and not itself a redo.
func (s *Store) Redoable(id ID) bool {
	n := s.node(id)
	return n != nil && n.slot != nil && n.effective() && n.target() != nil && n.target().kind != delta.Undo
}

// IsRedo reports whether id is the undo of an undo.
func (s *Store) IsRedo(id ID) bool {
	n := s.node(id)
	return n != nil && n.target() != nil && n.target().kind == delta.Undo
}

// Undo returns the batch with which author cancels its operation id.
func (s *Store) Undo(v View, author delta.Author, id ID) ([]Op, error) {
	n, err := s.own(author, id)
	switch {
	case err != nil:
		return nil, err
	case n.kind == delta.Undo:
		return nil, Invalid("id", "is an undo or a redo itself: name the operation that it was about")
	case n.undone:
		return nil, Invalid("id", "has already been undone")
	}
	return n.slot.cancel(&v, n, []*node{n})
}

// Redo returns the batch with which author brings back an operation that it has
// undone. id names the operation or its undo.
func (s *Store) Redo(v View, author delta.Author, id ID) ([]Op, error) {
	n, err := s.own(author, id)
	if err != nil {
		return nil, err
	}
	if n.target() != nil {
		n = n.target()
	}
	undos := slices.DeleteFunc(slices.Clone(n.slot.history()), func(x *node) bool {
		return !x.effective() || !slices.Contains(n.copies(), x.target())
	})
	if len(undos) == 0 || n.kind == delta.Undo {
		return nil, Invalid("id", "names nothing that is undone")
	}
	return n.slot.cancel(&v, n, undos)
}

func (s *Store) own(author delta.Author, id ID) (*node, error) {
	switch n := s.node(id); {
	case n == nil || n.slot == nil:
		return nil, Invalid("id", "names no operation on facts that can still be read")
	case n.origin.author != author:
		return nil, Invalid("id", "is another agent's operation: correct it with a version instead")
	case !n.counts:
		return nil, Invalid("id", "names an operation that is void")
	default:
		return n, nil
	}
}

// cancel returns an Undo for each of targets, unless the slot has changed since n
// in a way that n's author may not have reckoned with.
func (sl *slot) cancel(v *View, n *node, targets []*node) (ops []Op, _ error) {
	before := n.past(0, false)
	for _, x := range sl.history() {
		switch {
		case !x.effective() || x.kind == delta.Undo && x.origin.author == n.origin.author || before.has(x) || slices.Contains(n.copies(), x):
		case x.origin.author != n.origin.author:
			return nil, fmt.Errorf("%w: %s has changed %s %s; read it again, and correct it with its version",
				ErrChanged, v.Name(x.origin.author), brief(sl.Subject), brief(sl.Predicate))
		case x.kind != delta.Add && x.kind != delta.Append && x.kind != delta.Remove:
			return nil, fmt.Errorf("%w: the agent's own %s %s came later; undo that first", ErrChanged, x.kind, x.id())
		}
	}
	for _, x := range targets {
		op := newOp(delta.Undo, Fact{Subject: sl.Subject, Predicate: sl.Predicate}, []Option{IfVersion(sl.version())})
		op.edit().undoes = new(x.id())
		ops = append(ops, op)
	}
	return ops, nil
}
