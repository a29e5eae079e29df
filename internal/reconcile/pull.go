package reconcile

import (
	"bytes"
	"errors"
	"slices"

	"github.com/factmesh/factmesh/internal/limits"
)

// ErrTooLong ends a pull that has used up its round trips.
var ErrTooLong = errors.New("reconciliation took too many round trips; a new pull resumes it")

// The first query lists the highest tailItems items. Below them, each range
// reaches tailGrowth times as far from the end as the one above.
const (
	tailItems  = 32
	tailGrowth = 4
)

// Pull is the asking side of one reconciliation: call [Pull.Next], send the
// query, pass its reply to [Pull.Absorb], and repeat. The set may grow between
// calls, and the items received need not be in it before the next one.
type Pull struct {
	set    *Set
	asOf   uint64
	rounds int
	asked  []Range // the query that awaits its reply
	open   []Range // in doubt and above asked, with the answerer's fingerprints
}

// NewPull starts to find out what s lacks.
func NewPull(s *Set) *Pull {
	return &Pull{set: s, asked: opening(s.snapshot(s.size))}
}

// opening covers every possible item with ranges that are finest at the end,
// where logs mostly differ. A peer that is only behind needs no second query.
func opening(view *snapshot) []Range {
	rest := view.span(Bound{}, top())
	if rest.len() <= limits.RangeIDs {
		return []Range{rest.list()}
	}
	rest, part := rest.cut(view.size - tailItems)
	ranges := []Range{part.list()}
	for reach := tailItems * tailGrowth; reach < view.size; reach *= tailGrowth {
		rest, part = rest.cut(view.size - reach)
		ranges = append(ranges, part.summary())
	}
	ranges = append(ranges, rest.summary())
	slices.Reverse(ranges)
	return ranges
}

// Next returns the query to send, which the caller must not modify, or false
// if the pull is over. It returns the same query until that is answered.
func (p *Pull) Next() (Query, bool) {
	if len(p.asked) == 0 {
		p.ask()
	}
	return Query{AsOf: p.asOf, Ranges: p.asked}, len(p.asked) > 0
}

// ask moves as many of the lowest open ranges into a query as surely fit.
func (p *Pull) ask() {
	if len(p.open) == 0 {
		return
	}
	view := p.set.snapshot(p.set.size)
	ids := 0
	for len(p.open) > 0 && len(p.asked)+fanout <= limits.QueryRanges && ids+limits.RangeIDs <= limits.QueryIDs {
		theirs := p.open[0]
		p.open = p.open[1:]
		switch ours := view.span(theirs.Lo, theirs.Hi); {
		case bytes.Equal(ours.summary().Fingerprint, theirs.Fingerprint):
			// Both sides hold the same here.
		case ours.len() <= limits.RangeIDs:
			p.asked = append(p.asked, ours.list())
			ids += ours.len()
		default:
			p.asked = append(p.asked, ours.split(fanout)...)
		}
	}
}

// Absorb takes in the reply to the last query, and keeps references into it.
// An error, which is [ErrTooLong] or wraps [ErrMalformed], ends the pull.
func (p *Pull) Absorb(r Reply) error {
	if err := p.check(r); err != nil {
		p.asked, p.open = nil, nil
		return err
	}
	p.rounds++
	p.asOf, p.asked, p.open = r.AsOf, nil, slices.Concat(r.Open, p.open)
	if n := limits.OpenRanges; len(p.open) > n {
		// This reopens the settled gaps between them, but repeats no item:
		// none has been handed over above the lowest open range.
		p.open = append(p.open[:n-1], Range{Lo: p.open[n-1].Lo, Hi: p.open[len(p.open)-1].Hi})
	}
	return nil
}

// check makes sure that r brings the pull closer to its end. A fingerprinted
// range may come back whole, since ask then splits it or lists it. A list that
// leads the query has nothing to wait for, and must shrink from below.
func (p *Pull) check(r Reply) error {
	if err := checkRanges(r.Open, limits.ReplyRanges, 0); err != nil {
		return err
	}
	switch {
	case len(p.asked) == 0:
		return malformed("no query awaits a reply")
	case p.rounds > 0 && r.AsOf != p.asOf:
		return malformed("the reply is about %d items, and the query was about %d", r.AsOf, p.asOf)
	case len(r.Open) == 0:
		return nil
	case r.AsOf == 0:
		return malformed("an empty set leaves ranges open")
	case p.asked[0].isList() && r.Open[0].Lo.compare(p.asked[0].Lo) == 0:
		return malformed("the reply makes no progress")
	case p.rounds >= limits.PullRounds:
		return ErrTooLong
	}
	asked := p.asked
	for i, open := range r.Open {
		for len(asked) > 0 && asked[0].Hi.compare(open.Hi) < 0 {
			asked = asked[1:]
		}
		if len(asked) == 0 || open.Lo.compare(asked[0].Lo) < 0 {
			return malformed("range %d is not within one that was asked about", i)
		}
		if open.isList() {
			return malformed("range %d has no fingerprint", i)
		}
	}
	return nil
}
