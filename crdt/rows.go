package crdt

import (
	"cmp"
	"crypto/sha256"
	"iter"
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// View is what a read depends on besides the operations.
type View struct {
	// Now hides the claims that have expired by then.
	Now time.Time
	// Name labels an author.
	Name func(delta.Author) string
}

// Position is a place in the order of rows: by subject, then predicate, then
// the register's row, then the set's by value. The zero Position is the start.
type Position struct {
	Slot
	// Value is empty for the register's row.
	Value []byte
}

// Position returns the place of r.
func (r *Row) Position() Position {
	p := Position{Slot: Slot{r.Subject, r.Predicate}}
	if r.Many {
		p.Value = []byte(sortKey(r.Object))
	}
	return p
}

// sortKey stands for a value in a Position, which has to fit in a URL.
func sortKey(object string) string {
	const prefix = 128
	if len(object) <= prefix {
		return object
	}
	hash := sha256.Sum256([]byte(object))
	return object[:prefix] + string(hash[:])
}

// Filter selects rows. An empty field matches everything.
type Filter struct {
	Slot
	// After skips the rows up to and including it.
	After Position
	// Match, if set, picks among the rest.
	Match func(subject, predicate, object string) bool
}

// NewFilter selects by names as a caller gave them. Either may be empty, but not
// blank, which is more likely a slip than a wish for everything.
func NewFilter(subject, predicate string) (f Filter, err error) {
	f.Slot = SlotKey(subject, predicate)
	if subject != "" {
		err = CheckText("subject", f.Subject, limits.TermBytes)
	}
	if predicate != "" && err == nil {
		err = CheckText("predicate", f.Predicate, limits.TermBytes)
	}
	return f, err
}

// Rows yields the current values that f selects, in order.
func (s *Store) Rows(v View, f Filter) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		if f.Subject != "" && f.Predicate != "" {
			if sl := s.slots[f.Slot]; sl != nil && sl.Compare(f.After.Slot) >= 0 {
				s.slotRows(v, sl, &f, yield)
			}
			return
		}
		start := Slot{Subject: f.Subject}
		if start.Compare(f.After.Slot) < 0 {
			start = f.After.Slot
		}
		for sl := range s.order.from(start) {
			if f.Subject != "" && sl.Subject != f.Subject {
				return
			}
			if (f.Predicate == "" || sl.Predicate == f.Predicate) && !s.slotRows(v, sl, &f, yield) {
				return
			}
		}
	}
}

func (s *Store) slotRows(v View, sl *slot, f *Filter, yield func(Row) bool) bool {
	matches := func(object string) bool { return f.Match == nil || f.Match(sl.Subject, sl.Predicate, object) }
	var after, written string
	if sl.Slot == f.After.Slot {
		after = string(f.After.Value)
	}
	if winner := best(sl.register, v.Now, ""); winner != nil {
		written = winner.object
		if sl.Slot != f.After.Slot && matches(written) {
			beside := sl.register
			if tags := sl.tags(written); len(tags) > 0 {
				beside = slices.Concat(beside, tags)
			}
			if !yield(s.row(v, winner, beside)) {
				return false
			}
		}
	}
	if sl.set == nil {
		return true
	}
	type value struct {
		key  string
		tags []*node
	}
	var values []value
	for object, tags := range sl.values() {
		if key := sortKey(object); object != written && key > after && matches(object) {
			values = append(values, value{key, tags})
		}
	}
	slices.SortFunc(values, func(a, b value) int { return cmp.Compare(a.key, b.key) })
	for _, x := range values {
		if top := best(x.tags, v.Now, ""); top != nil && !yield(s.row(v, top, x.tags)) {
			return false
		}
	}
	return true
}

// countRows counts what slotRows yields with no filter.
func (sl *slot) countRows(now time.Time) (count int) {
	if sl.set == nil && sl.expiring == 0 {
		return min(len(sl.register), 1)
	}
	if sl.expiring == 0 {
		count = sl.set.Len()
	} else {
		for _, tags := range sl.values() {
			if best(tags, now, "") != nil {
				count++
			}
		}
	}
	if winner := best(sl.register, now, ""); winner != nil && best(sl.tags(winner.object), now, "") == nil {
		count++
	}
	return count
}

// row shows top with the claims beside it. An author that repeats a value is
// shown once.
func (s *Store) row(v View, top *node, claims []*node) Row {
	row := Row{Claim: s.claim(v, top), Version: top.slot.version()}
	if len(claims) == 1 {
		return row
	}
	type opinion struct {
		author delta.Author
		object string
	}
	shown := map[opinion]bool{{top.origin.author, top.object}: true}
	for _, n := range slices.Backward(slices.SortedFunc(slices.Values(claims), compareRank)) {
		o := opinion{n.origin.author, n.object}
		if shown[o] || n.expired(v.Now) {
			continue
		}
		shown[o] = true
		if n.object == top.object {
			row.Agreeing = append(row.Agreeing, s.claim(v, n))
		} else {
			row.Rivals = append(row.Rivals, Rival{s.claim(v, n), explain(v, top, n)})
		}
	}
	return row
}

func (s *Store) claim(v View, n *node) Claim {
	return Claim{
		ID: n.id(), Namespace: s.namespace, Subject: n.slot.Subject, Predicate: n.slot.Predicate,
		Object: n.object, Confidence: n.confidence.Float(), Many: n.kind == delta.Add,
		Agent: v.Name(n.origin.author), Author: n.origin.author, Time: n.origin.stamp.Time(),
		Provenance: n.extra.provenance(),
	}
}

func (s *Store) claimOrNil(v View, n *node) *Claim {
	if n == nil {
		return nil
	}
	return new(s.claim(v, n))
}
