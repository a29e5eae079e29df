package eventlog

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// Source is the part of a header that many deltas have in common.
type Source struct {
	Author    delta.Author
	Grant     delta.OpID
	Namespace string
	Key       delta.ID
}

// Entry is what is kept in memory of one delta.
type Entry struct {
	*Source
	ID    delta.ID
	Stamp hlc.Timestamp
	// Height is one more than that of the highest delta it needs, so ascending
	// height is a causal order that every peer agrees on.
	Height uint64
	// Pos is its place in this peer's arrival order, which is causal too.
	Pos int
	// Seq locates its latest stored copy, which is Size bytes long.
	Seq  Seq
	Size int

	parents []*Entry
	// sole is true if it descends from every earlier arrival.
	sole bool
	// Ops counts its operations.
	Ops uint16
}

// CompareStamps orders entries the same way on every peer: by stamp, then ID.
func CompareStamps(a, b *Entry) int {
	return cmp.Or(a.Stamp.Compare(b.Stamp), a.ID.Compare(b.ID))
}

// Graph indexes a causally closed set of deltas. The zero value is empty. Link
// must not run beside any other method.
type Graph struct {
	byID     map[delta.ID]*Entry
	sources  map[Source]*Source
	arrivals []arrival
	heads    []delta.ID // ascending
}

type arrival struct {
	entry *Entry
	mark  uint64
}

// Link adds a stored delta, all of whose Needs must be held. Another copy of a
// delta that is held takes the old one's place, and arrives again.
func (g *Graph) Link(r Record) *Entry {
	e := g.byID[r.ID]
	if e == nil {
		e = g.insert(r.Delta)
	}
	e.Seq, e.Size = r.Seq, len(r.Bytes())
	mark := g.Mark(g.Arrivals()) + binary.BigEndian.Uint64(r.ID[:])
	g.arrivals = append(g.arrivals, arrival{e, mark})
	return e
}

func (g *Graph) insert(d *delta.Delta) *Entry {
	if g.byID == nil {
		g.byID, g.sources = map[delta.ID]*Entry{}, map[Source]*Source{}
	}
	source := Source{d.Author, d.Grant, d.Namespace, d.Key}
	e := &Entry{Source: g.sources[source], ID: d.ID, Stamp: d.Stamp, Pos: g.Arrivals(), Ops: uint16(len(d.Ops))}
	if e.Source == nil {
		e.Source = new(source)
		g.sources[source] = e.Source
	}
	for id := range d.Needs() {
		e.Height = max(e.Height, g.byID[id].Height+1)
	}
	e.parents = make([]*Entry, len(d.Parents))
	for i, id := range d.Parents {
		e.parents[i] = g.byID[id]
	}
	g.heads = Advance(g.heads, d)
	g.byID[d.ID], e.sole = e, len(g.heads) == 1
	return e
}

// Advance updates ascending heads, in place, for a new delta.
func Advance(heads []delta.ID, d *delta.Delta) []delta.ID {
	for _, parent := range d.Parents {
		if i, ok := slices.BinarySearchFunc(heads, parent, delta.ID.Compare); ok {
			heads = slices.Delete(heads, i, i+1)
		}
	}
	i, _ := slices.BinarySearchFunc(heads, d.ID, delta.ID.Compare)
	return slices.Insert(heads, i, d.ID)
}

// Get returns the entry for id, or nil.
func (g *Graph) Get(id delta.ID) *Entry { return g.byID[id] }

// Len counts the deltas.
func (g *Graph) Len() int { return len(g.byID) }

// Arrivals counts the positions in arrival order.
func (g *Graph) Arrivals() int { return len(g.arrivals) }

// At returns the entry that arrived at pos.
func (g *Graph) At(pos int) *Entry { return g.arrivals[pos].entry }

// Mark is a checksum of the first n arrivals. A cursor carries it, to tell this
// log from another peer's or from a restored backup.
func (g *Graph) Mark(n int) uint64 {
	if n == 0 {
		return 0
	}
	return g.arrivals[n-1].mark
}

// Heads returns a copy of the IDs that are no delta's parent, ascending.
func (g *Graph) Heads() []delta.ID { return slices.Clone(g.heads) }

// Digest is equal on two peers exactly when they hold the same deltas: heads
// commit to everything behind them.
func (g *Graph) Digest() (sum delta.ID) {
	h := sha256.New()
	for i := range g.heads {
		h.Write(g.heads[i][:])
	}
	h.Sum(sum[:0])
	return sum
}

// Past returns a test for e and the deltas that it descends from. The walk stops
// where the log last had a single head.
func (g *Graph) Past(e *Entry) func(*Entry) bool {
	behind := map[*Entry]bool{e: true}
	floor := e.Pos
	for ; floor >= 0; floor-- {
		x := g.At(floor)
		if x.Pos != floor || !behind[x] {
			continue
		}
		if x.sole {
			break
		}
		for _, parent := range x.parents {
			behind[parent] = true
		}
	}
	return func(x *Entry) bool { return x.Pos <= floor || behind[x] }
}

// Unseen returns, ascending, the positions of the deltas that e does not
// descend from. e must be the latest arrival. The walk stops at the earliest of
// them, so it costs nothing when e's author had seen everything.
func (g *Graph) Unseen(e *Entry) []int {
	seen := map[*Entry]bool{} // the frontier: true behind e, false behind other heads only
	open := 0                 // how many are false
	reach := func(x *Entry, behindE bool) {
		was, known := seen[x]
		switch {
		case !known && !behindE:
			open++
		case known && !was && behindE:
			open--
		}
		seen[x] = was || behindE
	}
	for _, id := range g.heads {
		reach(g.byID[id], id == e.ID)
	}
	var unseen []int
	for pos := e.Pos; open > 0; pos-- {
		x := g.At(pos)
		if x.Pos != pos {
			continue
		}
		behindE := seen[x]
		delete(seen, x)
		if !behindE {
			open--
			unseen = append(unseen, pos)
		}
		for _, parent := range x.parents {
			reach(parent, behindE)
		}
	}
	slices.Reverse(unseen)
	return unseen
}
