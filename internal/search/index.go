package search

import (
	"cmp"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/parallel"
)

// Source is a namespace that the caller may read. Its store must not change
// while it is in use here.
type Source struct {
	Facts *crdt.Store
	View  crdt.View
	// Rules returns those of the predicates that have their own.
	Rules func() map[string]*acl.Rules
}

// Parts says which indexes a read needs. No other is built for it.
type Parts uint8

// The parts.
const (
	// Facts is the words and vectors of every fact but Factmesh's own records.
	Facts Parts = 1 << iota
	// Memories is those of the memories.
	Memories
	// Graph is the facts by subject, predicate and object.
	Graph
)

// Indexes is those of one peer. The zero value is ready, and safe for concurrent use.
type Indexes struct {
	// Loop, if set before use, shares out the building of an index.
	Loop parallel.Loop

	mu     sync.RWMutex
	spaces map[string]*index
}

// Use brings the parts up to date with the sources, and calls read. If that takes
// more than budget steps, of about a row each, it stops and reports false: the
// caller can then let writers in before it tries again.
func (x *Indexes) Use(sources []Source, parts Parts, budget int, read func(Reader)) bool {
	if x.useAsIs(sources, parts, read) {
		return true
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.spaces == nil {
		x.spaces = map[string]*index{}
	}
	r := make(Reader, len(sources))
	for i, s := range sources {
		ns := s.Facts.Namespace()
		if x.spaces[ns] == nil || x.spaces[ns].store != s.Facts {
			x.spaces[ns] = newIndex(s.Facts)
		}
		r[i] = space{x.spaces[ns], s}
		if budget = r[i].advance(x.Loop, parts, budget); !r[i].current(parts) {
			return false
		}
	}
	read(r)
	return true
}

func (x *Indexes) useAsIs(sources []Source, parts Parts, read func(Reader)) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	r := make(Reader, len(sources))
	for i, s := range sources {
		if r[i] = (space{x.spaces[s.Facts.Namespace()], s}); r[i].index == nil || r[i].store != s.Facts || !r[i].current(parts) {
			return false
		}
	}
	read(r)
	return true
}

// Reader queries indexes that are up to date. It is good only within Use.
type Reader []space

// space is an index, as one caller sees it.
type space struct {
	*index
	Source
}

// index numbers the rows of one namespace. Each part follows that list at its own
// pace, so one that is never used costs nothing.
type index struct {
	store *crdt.Store
	rows  []crdt.Ref // zero once dropped
	slots postings
	// dropped counts the rows that the next compaction will remove.
	dropped int
	// due has the slots that the passing of time will change.
	due *btree.BTreeG[alarm]

	facts, memories corpus
	edges           edges
}

type alarm struct {
	at   time.Time
	slot crdt.Slot
}

// part is an index that follows the rows.
type part interface {
	// entered is how many rows it has been shown.
	entered() int
	// enter shows it the next ones, each nil if it has been dropped already.
	enter(loop parallel.Loop, rows []*crdt.Content)
	drop(doc)
	renumber(to []doc)
}

func newIndex(store *crdt.Store) *index {
	earlier := func(a, b alarm) bool { return cmp.Or(a.at.Compare(b.at), a.slot.Compare(b.slot)) < 0 }
	ix := &index{store: store, due: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true})}
	ix.memories.ofMemories = true
	return ix
}

// parts yields those that are wanted.
func (ix *index) parts(wanted Parts) func(func(part) bool) {
	return func(yield func(part) bool) {
		for i, p := range [...]part{&ix.facts, &ix.memories, &ix.edges} {
			if wanted&(1<<i) != 0 && !yield(p) {
				return
			}
		}
	}
}

const allParts = ^Parts(0)

func (s space) ringing() bool {
	next, ok := s.due.Min()
	return ok && !s.View.Now.Before(next.at)
}

func (s space) current(parts Parts) bool {
	for p := range s.parts(parts) {
		if p.entered() < len(s.rows) {
			return false
		}
	}
	return s.store.Taken() && !s.ringing()
}

// advance returns what is left of budget. Parts move only while every row is
// current, since only then is what a Ref points at sure to be there.
func (s space) advance(loop parallel.Loop, parts Parts, budget int) int {
	for _, slot := range s.store.Touched(max(budget, 0)) {
		budget -= s.reread(slot)
	}
	for budget > 0 && s.ringing() {
		next, _ := s.due.PopMin()
		budget -= s.reread(next.slot)
	}
	if budget <= 0 {
		return budget
	}
	if s.dropped > 64+len(s.rows)/4 {
		s.compact()
	}
	for p := range s.parts(parts) {
		var rows []*crdt.Content
		for next := p.entered(); budget > 0 && next < len(s.rows); next, budget = next+1, budget-1 {
			var c *crdt.Content
			if ref := s.rows[next]; ref != (crdt.Ref{}) {
				c = new(ref.Content())
				budget -= len(c.Object) / bytesPerStep
			}
			rows = append(rows, c)
		}
		p.enter(loop, rows)
	}
	return budget
}

const bytesPerStep = 128

// reread makes the slot's rows those that the store shows, and returns its steps.
func (s space) reread(slot crdt.Slot) (steps int) {
	t := termOf(asSlot, slot)
	var had map[crdt.Ref]doc
	for _, p := range s.slots.get(t) {
		ref := s.rows[p.doc()]
		if other, placed := ref.Slot(); ref == (crdt.Ref{}) || placed && other != slot {
			continue
		}
		if had == nil {
			had = map[crdt.Ref]doc{}
		}
		had[ref] = p.doc()
	}
	for _, ref := range s.store.Refs(&s.View, slot) {
		if _, ok := had[ref]; !ok {
			s.slots.add(t, newPosting(doc(len(s.rows)), 1))
			s.rows = append(s.rows, ref)
		}
		delete(had, ref)
		steps++
	}
	for _, d := range had {
		s.rows[d] = crdt.Ref{}
		s.dropped++
		for p := range s.parts(allParts) {
			if int(d) < p.entered() {
				p.drop(d)
			}
		}
	}
	if at := s.store.Changes(s.View, slot); !at.IsZero() {
		s.due.Set(alarm{at, slot})
	}
	return max(steps, 1)
}

func (ix *index) compact() {
	to, next := make([]doc, len(ix.rows)), doc(0)
	for d, ref := range ix.rows {
		if to[d] = gone; ref != (crdt.Ref{}) {
			to[d] = next
			next++
		}
	}
	for p := range ix.parts(allParts) {
		p.renumber(to)
	}
	ix.slots.renumber(to)
	ix.rows, ix.dropped = kept(ix.rows, to), 0
}
