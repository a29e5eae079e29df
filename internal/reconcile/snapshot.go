package reconcile

import "sort"

// A range is split into at most fanout parts, and no more than it takes to get
// down to partItems items each. Both sides split, so one round trip narrows a
// difference by up to the square of fanout.
const (
	fanout    = 16
	partItems = 16
)

// snapshot is a set as it stood at some size, with its items addressed by
// rank. It shares the set's memory, and is good until the next Insert.
type snapshot struct {
	runs []run
	size int
}

// run is a block with the count and the sum of all the items below it.
type run struct {
	entries []entry
	rank    int
	below   sum
}

// snapshot reads the items of only those blocks that changed since the set had
// the given size.
func (s *Set) snapshot(size uint64) *snapshot {
	v := &snapshot{runs: make([]run, 0, len(s.blocks))}
	var below sum
	for i := range s.blocks {
		if b := s.blocks[i].asOf(size); len(b.entries) > 0 {
			v.runs = append(v.runs, run{b.entries, v.size, below})
			v.size += len(b.entries)
			below = below.plus(b.sum)
		}
	}
	return v
}

// rank returns the number of items below b.
func (v *snapshot) rank(b Bound) int {
	i := sort.Search(len(v.runs), func(i int) bool { return !b.above(&v.runs[i].entries[0].Item) })
	if i == 0 {
		return 0
	}
	r := &v.runs[i-1]
	return r.rank + sort.Search(len(r.entries), func(i int) bool { return !b.above(&r.entries[i].Item) })
}

// runAt returns the last run that starts at or below rank.
func (v *snapshot) runAt(rank int) *run {
	return &v.runs[sort.Search(len(v.runs), func(i int) bool { return v.runs[i].rank > rank })-1]
}

func (v *snapshot) item(rank int) *Item {
	r := v.runAt(rank)
	return &r.entries[rank-r.rank].Item
}

func (v *snapshot) sumBelow(rank int) sum {
	if rank == 0 {
		return sum{}
	}
	r := v.runAt(rank)
	return r.below.plus(total(r.entries[:rank-r.rank]))
}

// span is a range together with the items that a snapshot has in it: those of
// rank first up to, but not including, end.
type span struct {
	in         *snapshot
	lo, hi     Bound
	first, end int
}

func (v *snapshot) span(lo, hi Bound) span {
	return span{in: v, lo: lo, hi: hi, first: v.rank(lo), end: v.rank(hi)}
}

func (s span) len() int { return s.end - s.first }

// cut divides s just below the item of the given rank, which is not its first.
func (s span) cut(rank int) (lower, upper span) {
	b := between(s.in.item(rank-1), s.in.item(rank))
	lower, upper = s, s
	lower.hi, lower.end = b, rank
	upper.lo, upper.first = b, rank
	return lower, upper
}

// split describes s as fingerprints of at most the given number of parts, each
// with an equal share of its items.
func (s span) split(most int) []Range {
	var parts []Range
	for n := min(most, fanout, (s.len()+partItems-1)/partItems); n > 1; n-- {
		var part span
		part, s = s.cut(s.first + s.len()/n)
		parts = append(parts, part.summary())
	}
	return append(parts, s.summary())
}

// summary describes s by its fingerprint.
func (s span) summary() Range {
	items := s.in.sumBelow(s.end).minus(s.in.sumBelow(s.first))
	return Range{Lo: s.lo, Hi: s.hi, Fingerprint: items.fingerprint(s.len())}
}

// list describes s by naming its items.
func (s span) list() Range {
	ids := make([]byte, 0, s.len()*shortIDBytes)
	for i := s.first; i < s.end; i++ {
		ids = append(ids, s.in.item(i).ID[:shortIDBytes]...)
	}
	return Range{Lo: s.lo, Hi: s.hi, IDs: ids}
}
