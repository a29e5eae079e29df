package search

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// The constants of BM25, as is usual.
const (
	saturation  = 1.2  // k1
	lengthShare = 0.75 // b
)

// weakWeight is what is left of a weak word's weight.
const weakWeight = 0.05

// clue is a term of the query.
type clue struct {
	term   term
	weak   bool
	weight float32
}

func rarity(holding, of int) float32 {
	return float32(math.Log(1 + (float64(of-holding)+0.5)/(float64(holding)+0.5)))
}

// scale puts a row's length beside the average.
type scale struct{ fixed, perWord float32 }

func newScale(words, rows int) scale {
	return scale{1 - lengthShare, lengthShare * float32(rows) / float32(max(words, 1))}
}

func (s scale) of(length uint16) float32 { return s.fixed + s.perWord*float32(length) }

// saturate goes from 0 towards 1 with the count of a term, in a row of that scale.
func saturate(count, scale float32) float32 { return count / (count + saturation*scale) }

// tie is the share of the highest possible score within which two are taken as equal.
// Without it a word that is in every row, and weighs next to nothing, would be
// followed through all of them.
const tie = 2e-6

// window is how many rows are scored at a time, so that their sums stay in cache.
const window = 4096

type cursor struct {
	clue
	rest []posting
	// reach is the most that this clue and those before it can add to a score.
	reach float32
}

// match offers best the rows that hold a strong clue, by their BM25 score.
//
// It is MaxScore (Turtle and Flood, 1995), a window at a time. Once the lightest
// clues together cannot lift a row past best.floor they propose no more rows, and
// are only looked up for those that the others propose.
func (s *shelf) match(clues []clue, scale scale, best *leaders) {
	var cursors []cursor
	light := 0
	for i, c := range clues {
		if len(s.lists[i]) > 0 {
			if cursors = append(cursors, cursor{clue: c, rest: s.lists[i]}); c.weak {
				light++
			}
		}
	}
	slices.SortStableFunc(cursors, func(a, b cursor) int { return cmp.Or(trueFirst(a.weak, b.weak), cmp.Compare(a.weight, b.weight)) })
	var reach float32
	for i := range cursors {
		reach += cursors[i].weight
		cursors[i].reach = reach
	}
	var sums [window]float32
	var marked [window / 64]uint64
	for {
		var bar float32
		if best.floor > 0 {
			bar = best.floor + tie*reach
		}
		for light < len(cursors) && cursors[light].reach <= bar {
			light++
		}
		start := gone
		for _, c := range cursors[light:] {
			if len(c.rest) > 0 {
				start = min(start, c.rest[0].doc())
			}
		}
		if start == gone {
			return
		}
		for i := light; i < len(cursors); i++ {
			c := &cursors[i]
			after := seek(c.rest, start+window)
			for _, p := range c.rest[:len(c.rest)-len(after)] {
				at := (p.doc() - start) % window
				sums[at] += c.weight * saturate(float32(p.count()), scale.of(s.lengths[p.doc()]))
				marked[at/64] |= 1 << (at % 64)
			}
			c.rest = after
		}
		var slack float32
		if light > 0 {
			slack = cursors[light-1].reach
		}
		for i, word := range marked {
			for marked[i] = 0; word != 0; word &= word - 1 {
				at := doc(i*64+bits.TrailingZeros64(word)) % window
				if sums[at]+slack > bar {
					s.finish(start+at, sums[at], cursors[:light], scale, best)
				}
				sums[at] = 0
			}
		}
	}
}

// finish adds the light clues to a row's score, for as long as it can still lead.
func (s *shelf) finish(d doc, score float32, light []cursor, scale scale, best *leaders) {
	if s.lengths[d] == 0 {
		return
	}
	for i := len(light) - 1; i >= 0; i-- {
		c := &light[i]
		if score+c.reach <= best.floor {
			return
		}
		if c.rest = seek(c.rest, d); len(c.rest) > 0 && c.rest[0].doc() == d {
			score += c.weight * saturate(float32(c.rest[0].count()), scale.of(s.lengths[d]))
		}
	}
	if score > best.floor {
		best.offer(entry{s, d}, score)
	}
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// leaders keeps the best rows offered, and of equals the first.
type leaders struct {
	most int
	// floor is the score that a row must pass to be worth offering.
	floor float32
	rows  []scored
}

type scored struct {
	entry
	score float32
}

func (l *leaders) offer(e entry, score float32) {
	if !e.wanted() {
		return
	}
	if l.rows = append(l.rows, scored{e, score}); len(l.rows) == l.most || len(l.rows) >= l.most+l.most/2 {
		l.settle()
	}
}

// settle returns the leaders, best first.
func (l *leaders) settle() []scored {
	slices.SortStableFunc(l.rows, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
	if len(l.rows) >= l.most {
		l.rows = l.rows[:l.most]
		l.floor = l.rows[l.most-1].score
	}
	return l.rows
}
