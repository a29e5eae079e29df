package model

import (
	"cmp"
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
	Observed   time.Time
	Source     string
	// Undoes is the operation that an Undo cancels.
	Undoes *Op
	Terms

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

// written reports whether o is a claim that competes.
func (o *Op) written() bool { return o.Kind == delta.Write || o.Kind == delta.Correct }

// covers reports whether claim is in the scope of o.
func (o *Op) covers(claim *Op) bool {
	own, added := o.Author == claim.Author, claim.Kind == delta.Add
	switch o.Kind {
	case delta.Write:
		return own && claim.written()
	case delta.Add:
		return own && added && o.Object == claim.Object
	case delta.Remove:
		return added && o.Object == claim.Object
	case delta.Retract:
		return own
	case delta.Append, delta.Undo:
		return false
	}
	return true // Delete and Correct
}

// name is shared by the copies of one operation that retries have made.
type name struct {
	author delta.Author
	tag    string
}

func (s *Slot) copies() map[name][]*Op {
	copies := map[name][]*Op{}
	for _, o := range s.ops {
		if o.Tag != "" {
			copies[name{o.Author, o.Tag}] = append(copies[name{o.Author, o.Tag}], o)
		}
	}
	return copies
}

// Effective returns the operations held, the latest first, that are not undone
// and are the first of their copies.
func (s *Slot) Effective(held func(delta.OpID) bool) (effective []*Op) {
	copies, undone := s.copies(), map[*Op]bool{}
	for _, o := range slices.Backward(s.ops) { // An undo comes after what it cancels.
		precedes := func(twin *Op) bool { return held(twin.ID) && order(twin, o) < 0 }
		if held(o.ID) && !undone[o] && !slices.ContainsFunc(copies[name{o.Author, o.Tag}], precedes) {
			effective, undone[o.Undoes] = append(effective, o), true
		}
	}
	return slices.DeleteFunc(effective, func(o *Op) bool {
		return slices.ContainsFunc(copies[name{o.Author, o.Tag}], func(twin *Op) bool { return undone[twin] })
	})
}

// live returns the claims that nothing held has superseded.
func (s *Slot) live(held func(delta.OpID) bool, now time.Time) (claims []*Op) {
	copies, effective := s.copies(), s.Effective(held)
	for _, c := range effective {
		twins := copies[name{c.Author, c.Tag}]
		supersedes := func(o *Op) bool {
			return o != c && o.covers(c) && (o.Reaches(c) || slices.ContainsFunc(twins, o.Reaches) && !c.Reaches(o))
		}
		claim := c.written() || c.Kind == delta.Add || c.Kind == delta.Append
		expired := !c.Expires.IsZero() && !now.Before(c.Expires)
		if claim && !expired && !slices.ContainsFunc(effective, supersedes) {
			claims = append(claims, c)
		}
	}
	return claims
}
