package model

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// Op is one operation on a slot.
type Op struct {
	ID         delta.OpID
	Author     delta.Author
	Stamp      hlc.Timestamp
	Kind       delta.Kind
	Tag        string
	Links      []delta.OpID
	Object     string
	Confidence float64
	Expires    time.Time

	number int
	past   big.Int       // by number, all that its links lead to
	latest hlc.Timestamp // the greatest stamp of it and its past
	depth  int           // the longest path through its past
}

// Reaches reports whether links lead from o to earlier.
func (o *Op) Reaches(earlier *Op) bool { return o.past.Bit(earlier.number) == 1 }

// Slot is every operation ever made on one slot. The zero value has none.
type Slot struct{ ops []*Op }

// Add enters an operation, after all that it links to.
func (s *Slot) Add(o *Op) {
	o.number, o.latest = len(s.ops), o.Stamp
	for _, linked := range s.ops {
		if slices.Contains(o.Links, linked.ID) {
			o.past.Or(&o.past, &linked.past).SetBit(&o.past, linked.number, 1)
			o.depth = max(o.depth, linked.depth+1)
			if linked.latest.Compare(o.latest) > 0 {
				o.latest = linked.latest
			}
		}
	}
	s.ops = append(s.ops, o)
}

// order follows the stamps, but puts an operation after all that it reaches.
func order(a, b *Op) int {
	return cmp.Or(a.latest.Compare(b.latest), cmp.Compare(a.depth, b.depth), a.Stamp.Compare(b.Stamp), a.ID.Compare(b.ID))
}

// bestFirst ranks claims by confidence, and then the later first.
func bestFirst(a, b *Op) int { return cmp.Or(cmp.Compare(b.Confidence, a.Confidence), order(b, a)) }

// covers reports whether claim is in the scope of o.
func (o *Op) covers(claim *Op) bool {
	own, added := o.Author == claim.Author, claim.Kind == delta.Add
	switch o.Kind {
	case delta.Write:
		return own && !added
	case delta.Add:
		return own && added && o.Object == claim.Object
	case delta.Remove:
		return added && o.Object == claim.Object
	case delta.Retract:
		return own
	}
	return true // Delete and Correct
}

// live returns the claims that nothing held has superseded, best first.
func (s *Slot) live(held func(delta.OpID) bool, now time.Time) (claims []*Op) {
	// Operations with one author and tag are one, and the first stands for it.
	type name struct {
		author delta.Author
		tag    string
	}
	copies := map[name][]*Op{}
	for _, o := range s.ops {
		if o.Tag != "" {
			copies[name{o.Author, o.Tag}] = append(copies[name{o.Author, o.Tag}], o)
		}
	}
	var effective []*Op
	for _, o := range s.ops {
		precedes := func(twin *Op) bool { return held(twin.ID) && order(twin, o) < 0 }
		if held(o.ID) && !slices.ContainsFunc(copies[name{o.Author, o.Tag}], precedes) {
			effective = append(effective, o)
		}
	}
	slices.Reverse(effective) // Only for speed: the latest supersede the most.
	for _, c := range effective {
		twins := copies[name{c.Author, c.Tag}]
		supersedes := func(o *Op) bool {
			return o != c && o.covers(c) && (o.Reaches(c) || slices.ContainsFunc(twins, o.Reaches))
		}
		claim := c.Kind == delta.Write || c.Kind == delta.Correct || c.Kind == delta.Add
		expired := !c.Expires.IsZero() && !now.Before(c.Expires)
		if claim && !expired && !slices.ContainsFunc(effective, supersedes) {
			claims = append(claims, c)
		}
	}
	slices.SortFunc(claims, bestFirst)
	return claims
}

// Row is a current value: the claim that stands and the others beside it.
type Row struct {
	*Op
	Rivals, Agreeing []*Op
}

// Read returns what a peer must show if it can read just the operations that
// held picks: the written value that wins, and then each added value.
func (s *Slot) Read(held func(delta.OpID) bool, now time.Time) (rows []Row) {
	claims := s.live(held, now)
	added := map[string][]*Op{}
	for _, c := range claims {
		if c.Kind == delta.Add {
			added[c.Object] = append(added[c.Object], c)
		}
	}
	if i := slices.IndexFunc(claims, func(c *Op) bool { return c.Kind != delta.Add }); i >= 0 {
		winner := claims[i]
		delete(added, winner.Object)
		rows = append(rows, row(winner, slices.DeleteFunc(claims, func(c *Op) bool {
			return c.Kind == delta.Add && c.Object != winner.Object
		})))
	}
	for _, object := range slices.Sorted(maps.Keys(added)) {
		rows = append(rows, row(added[object][0], added[object]))
	}
	return rows
}

// row shows each author's best claim of each value once.
func row(top *Op, beside []*Op) Row {
	r, shown := Row{Op: top}, []*Op{top}
	for _, c := range beside {
		if slices.ContainsFunc(shown, func(o *Op) bool { return o.Author == c.Author && o.Object == c.Object }) {
			continue
		}
		if shown = append(shown, c); c.Object == top.Object {
			r.Agreeing = append(r.Agreeing, c)
		} else {
			r.Rivals = append(r.Rivals, c)
		}
	}
	return r
}
