package crdt

import (
	"maps"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// Store is the facts of one namespace: a pure function of the operations given
// to it and of which of them count. Methods that only read may run together;
// Link, Fold, Erase and Refold need the store to themselves.
//
// For each delta, in any causal order: Link it, Fold the operations that can be
// read, then Refold. Fold an operation again whenever its verdict changes.
type Store struct {
	namespace string
	origins   map[delta.ID]*origin
	newest    *origin // which most lookups are for
	retries   map[retryKey][]*twins
	slots     slotIndex
	order     slotOrder
	arrivals  uint32

	stale     map[*slot]bool // awaiting Refold
	forgotten []*slot        // by a Refold that has yet to succeed
	// rows counts the rows of all slots but those in varying, which have a
	// conflict or an expiry, so that what they show depends on the View.
	rows    int
	varying map[*slot]bool
	feed    feed
	ledger  *ledger // nil unless the namespace is or was governed
	// overrules is set once any slot has been resolved against someone.
	overrules bool
	// ratings sums up the slots in feedback.
	ratings  ratings
	feedback map[*slot]bool
}

// NewStore returns an empty store.
func NewStore(namespace string) *Store {
	return &Store{
		namespace: namespace,
		origins:   map[delta.ID]*origin{},
		retries:   map[retryKey][]*twins{},
		stale:     map[*slot]bool{},
		varying:   map[*slot]bool{},
	}
}

// Namespace returns the name that the store was made with.
func (s *Store) Namespace() string { return s.namespace }

// Link enters the skeletons of d, after those of every delta in the namespace
// that it links to. Links that lead nowhere in the namespace are ignored, and so
// is a delta that was linked before.
func (s *Store) Link(d *delta.Delta) {
	if s.origins[d.ID] != nil {
		return
	}
	o := &origin{id: d.ID, author: d.Author, stamp: d.Stamp, nodes: make([]node, len(d.Ops))}
	s.origins[d.ID], s.newest = o, o
	for i := range d.Ops {
		op, n := &d.Ops[i], &o.nodes[i]
		n.origin, n.index, n.kind, n.arrival = o, uint16(i), op.Kind, s.arrivals
		s.arrivals++
		var links nodeList
		for _, link := range op.Links {
			if link.Delta.IsZero() {
				link.Delta = d.ID
			}
			if target := s.node(link); target != nil {
				links.add(target)
			}
		}
		n.place(links)
		if len(op.Tag) > 0 {
			s.pair(n, op.Tag)
		}
	}
}

func (s *Store) node(id ID) *node {
	o := s.newest
	if o == nil || o.id != id.Delta {
		o = s.origins[id.Delta]
	}
	if o != nil && int(id.Index) < len(o.nodes) {
		return &o.nodes[id.Index]
	}
	return nil
}

// Fold gives a linked operation its content and its verdict. One that does not
// count has no effect, but stays in its slot's history. Fold reports whether the
// operation had the other verdict before.
func (s *Store) Fold(id ID, c *Content, counts bool) (flipped bool) {
	n := s.node(id)
	if n.slot != nil {
		if flipped = n.counts != counts; flipped {
			n.counts = counts
			s.rejudged(n, c)
		}
		return flipped
	}
	sl := s.slots.obtain(c.Slot)
	n.slot, n.counts = sl, counts
	s.overrules = s.overrules || c.Extra != nil && len(c.Extra.Overruled) > 0
	if sl.begin(n, c) {
		s.note(sl)
		s.tally(sl)
		return false
	}
	sl.widen()
	history := sl.history()
	late := len(history) > 0 && history[len(history)-1].arrival > n.arrival
	if sl.more.history.add(n); Governing(n.kind) {
		s.file(n, c)
	}
	if n.kind == delta.Undo && c.Undoes() != nil {
		n.extra = &Extra{Undoes: c.Undoes()}
	}
	if late || !n.follows() || s.stale[sl] {
		s.invalidate(sl)
		return false
	}
	s.untally(sl)
	sl.step(n, c)
	s.tally(sl)
	return false
}

// rejudged follows a change of n's verdict. If n now counts and nothing after it
// does, as when a write gets its commit, it takes effect without a refold.
func (s *Store) rejudged(n *node, c *Content) {
	sl := n.slot
	if s.stale[sl] {
		return
	}
	history := sl.history()
	last := len(history) - 1
	for last >= 0 && !history[last].counts {
		last--
	}
	if last < 0 || history[last] != n || !n.follows() || Governing(n.kind) {
		s.invalidate(sl)
		return
	}
	s.untally(sl)
	sl.effect(n, c, len(sl.tips()) == 1 && sl.tips()[0] == n)
	s.tally(sl)
}

func (s *Store) invalidate(sl *slot) {
	if !s.stale[sl] {
		s.untally(sl)
		sl.widen()
		s.stale[sl] = true
	}
}

// Refold rebuilds the slots where Fold could not simply go on from the last
// operation. load returns the content that Fold was given. After an error the
// store must not be read until a Refold succeeds.
func (s *Store) Refold(load Loader) error {
	if len(s.stale) == 0 {
		s.settleLedger()
		return nil
	}
	for sl := range s.stale {
		if sl.more.history.deleteFunc(func(n *node) bool { return n.slot != sl }); len(sl.history()) == 0 {
			s.forget(sl)
		}
	}
	// In order of arrival, so that slots written together are loaded together.
	for _, sl := range slices.SortedFunc(maps.Keys(s.stale), func(a, b *slot) int {
		return compareArrival(a.history()[0], b.history()[0])
	}) {
		if err := sl.refold(load); err != nil {
			return err
		}
		delete(s.stale, sl)
		s.tally(sl)
	}
	s.settleLedger()
	for _, sl := range s.forgotten {
		sl.release()
	}
	s.forgotten = nil
	return nil
}

func (s *Store) tally(sl *slot) {
	if s.learn(sl, 1); sl.varies() {
		s.varying[sl] = true
	} else {
		s.rows += sl.countFixed()
	}
}

// note tells those who follow the store that sl changes.
func (s *Store) note(sl *slot) {
	s.ledger.note(sl)
	s.touch(sl)
}

func (s *Store) untally(sl *slot) {
	s.note(sl)
	if s.learn(sl, -1); s.varying[sl] {
		delete(s.varying, sl)
	} else {
		s.rows -= sl.countFixed()
	}
}

func (sl *slot) varies() bool {
	return sl.expiring() || sl.register.len() > 1 || sl.outlivedDelete() != nil ||
		sl.register.len() == 1 && len(sl.tags(sl.register.all()[0].object)) > 0 // They share a row, unless the claim is in dispute.
}

// Count returns the number of rows.
func (s *Store) Count(v View) int {
	if s.governed(&v) {
		c := s.clerk(v)
		return c.count(func(d *docket) bool { return c.current(d) != nil })
	}
	count := s.rows
	for sl := range s.varying {
		count += s.countRows(&v, sl)
	}
	return count
}

// Tips returns the links that a new operation on the slot must carry.
func (s *Store) Tips(key Slot) []ID {
	sl := s.slots.get(key)
	if sl == nil {
		return nil
	}
	tips := make([]ID, len(sl.tips()))
	for i, n := range sl.tips() {
		tips[i] = n.id()
	}
	slices.SortFunc(tips, ID.Compare)
	return tips
}
