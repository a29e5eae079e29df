package model

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// Strategy settles rival claims. The zero value goes by confidence.
type Strategy struct {
	Name      string
	HalfLife  time.Duration
	Sources   []string
	Authority []delta.Author
}

// Ranking is a strategy and each agent's trust.
type Ranking struct {
	Strategy
	Trust func(delta.Author) float64
}

func (r Ranking) score(o *Op) int64 {
	return int64(math.Round(o.Confidence*1e9)) * int64(math.Round(r.Trust(o.Author)*1e6)) / 1e6
}

func (r Ranking) surestFirst(a, b *Op) int {
	return cmp.Or(cmp.Compare(r.score(b), r.score(a)), order(b, a))
}

// barred is 1 for a claim that cannot win, and 0 for any other.
func (r Ranking) barred(o *Op) int {
	if len(r.Sources) > 0 && !slices.Contains(r.Sources, o.Source) {
		return 1
	}
	return 0
}

func (r Ranking) agree(a, b *Op) bool {
	plain := func(o *Op) string { return strings.Join(strings.Fields(strings.ToLower(o.Object)), "") }
	return a.Object == b.Object || r.Name == "vote" && a.written() && b.written() && plain(a) == plain(b)
}

// bestFirst ranks claims in a slot whose written claims are rivals.
func (r Ranking) bestFirst(rivals []*Op) func(a, b *Op) int {
	observed := func(o *Op) time.Time { return cmp.Or(o.Observed, o.latest.Time()) }
	place := func(o *Op) uint { return uint(slices.Index(r.Authority, o.Author)) } // Not listed is last.
	votes := func(o *Op) (sum int64) {
		for _, v := range rivals {
			later := func(x *Op) bool { return x.Author == v.Author && order(x, v) > 0 }
			if o.written() && r.agree(v, o) && !slices.ContainsFunc(rivals, later) {
				sum += r.score(v)
			}
		}
		return sum
	}
	return func(a, b *Op) int {
		switch {
		case r.Name == "lww":
			return order(b, a)
		case r.Name == "freshest":
			return cmp.Or(cmp.Compare(r.barred(a), r.barred(b)), observed(b).Compare(observed(a)), order(b, a))
		case r.Name == "authority":
			return cmp.Or(cmp.Compare(place(a), place(b)), r.surestFirst(a, b))
		case r.Name == "vote":
			return cmp.Or(cmp.Compare(votes(b), votes(a)), r.surestFirst(a, b))
		case r.HalfLife == 0 || r.score(a) == 0 || r.score(b) == 0:
			return r.surestFirst(a, b)
		}
		// By how many halvings b leads, whenever it is read.
		lead := math.Log2(float64(r.score(b))/float64(r.score(a))) + float64(b.latest.Wall-a.latest.Wall)/float64(r.HalfLife.Microseconds())
		return cmp.Or(cmp.Compare(math.Round(lead*1e9), 0), order(b, a))
	}
}

// Row is a current value: the claim that stands and the others beside it. In a
// dispute none stands.
type Row struct {
	*Op
	Rivals, Agreeing []*Op
}

// Read returns what a peer must show if just the operations that held picks can
// be read there and count: the written value that wins, each value that
// coexists, and each entry.
func (s *Slot) Read(held func(delta.OpID) bool, now time.Time, r Ranking) (rows []Row) {
	claims := s.live(held, now)
	rivals := slices.DeleteFunc(slices.Clone(claims), func(c *Op) bool { return !c.written() || r.Name == "merge" })
	values := map[string][]*Op{}
	for _, c := range claims {
		if c.Kind == delta.Append {
			rows = append(rows, Row{Op: c})
		} else if c.Kind == delta.Add || r.Name == "merge" {
			values[c.Object] = append(values[c.Object], c)
		}
	}
	if len(rivals) > 0 {
		beside, winner := slices.Clone(rivals), slices.MinFunc(rivals, r.bestFirst(rivals))
		differ := slices.ContainsFunc(rivals, func(c *Op) bool { return !r.agree(c, winner) })
		if r.barred(winner) == 1 || differ && (r.Name == "manual" || strings.HasPrefix(r.Name, "func:")) {
			winner = nil
		} else {
			beside = append(beside, values[winner.Object]...)
			delete(values, winner.Object)
		}
		slices.SortFunc(beside, r.bestFirst(rivals))
		rows = append(rows, r.row(winner, beside))
	}
	for _, object := range slices.Sorted(maps.Keys(values)) {
		slices.SortFunc(values[object], r.surestFirst)
		rows = append(rows, r.row(values[object][0], values[object]))
	}
	return rows
}

// row shows each author's best claim of each value once.
func (r Ranking) row(top *Op, beside []*Op) Row {
	row, shown := Row{Op: top}, []*Op{top}
	for _, c := range beside {
		if slices.ContainsFunc(shown, func(o *Op) bool { return o != nil && o.Author == c.Author && o.Object == c.Object }) {
			continue
		}
		if shown = append(shown, c); top != nil && r.agree(c, top) {
			row.Agreeing = append(row.Agreeing, c)
		} else {
			row.Rivals = append(row.Rivals, c)
		}
	}
	return row
}
