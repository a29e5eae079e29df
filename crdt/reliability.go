package crdt

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// ratings count what feedback has found. Counts add up in any order, and all that
// follows from them is in integers, so every peer learns the same weights.
type ratings struct {
	all       hitRate
	byAgent   map[delta.Author]hitRate
	byValue   map[mark]confusion
	byOpinion map[opinion]confusion
}

type hitRate struct{ rated, right int64 }

// confusion is how the claims of one value fared.
type confusion struct {
	// hits and misses count the times that it was true, and was claimed or not.
	hits, misses int64
	// alarms counts the times that it was claimed and was false.
	alarms int64
}

func (t *ratings) enter(findings []finding, sign int64) {
	if t.byAgent == nil {
		t.byAgent, t.byValue, t.byOpinion = map[delta.Author]hitRate{}, map[mark]confusion{}, map[opinion]confusion{}
	}
	for _, f := range findings {
		note := func(value mark, change confusion) {
			o := opinion{Author: f.Author, Value: value}
			put(t.byValue, value, t.byValue[value].plus(change))
			put(t.byOpinion, o, t.byOpinion[o].plus(change))
		}
		right := int64(0)
		if f.Value == f.truth {
			right = sign
			note(f.Value, confusion{hits: sign})
		} else if note(f.Value, confusion{alarms: sign}); f.truth != (mark{}) {
			note(f.truth, confusion{misses: sign})
		}
		r := t.byAgent[f.Author]
		put(t.byAgent, f.Author, hitRate{r.rated + sign, r.right + right})
		t.all = hitRate{t.all.rated + sign, t.all.right + right}
	}
}

func (c confusion) plus(d confusion) confusion {
	return confusion{c.hits + d.hits, c.misses + d.misses, c.alarms + d.alarms}
}

// put keeps no entry for a zero value.
func put[K, V comparable](m map[K]V, key K, value V) {
	if m[key] = value; value == *new(V) {
		delete(m, key)
	}
}

const (
	// whole is a probability of 1.
	whole = 1 << 24
	// priorClaims is how many claims' worth of the average each record starts with.
	priorClaims = 8
	// wrongWays is the most ways to be wrong that an agent is credited with, since
	// agents that copy from one another agree more often than chance would have it.
	wrongWays = 8
	// leastWeight lets the claims of agents no better than chance still break a tie.
	leastWeight = FullTrust / 100
)

// accuracy estimates the chance that the agent's next claim is right.
func (t *ratings) accuracy(author delta.Author) int64 {
	average, r := whole*(t.all.right+1)/(t.all.rated+2), t.byAgent[author]
	return min(max((whole*r.right+priorClaims*average)/(r.rated+priorClaims), 1), whole-1)
}

// weight is the evidence, in bits, that the agent's claim of a value gives: the
// logarithm of how much more often it claims that when it is true than when it is
// false. Adding such weights is the naive Bayes rule of Dawid and Skene (1979).
// For a value never rated, it comes down to the odds that the agent is right.
func (t *ratings) weight(o opinion) Weight {
	r, own, everyones := t.byAgent[o.Author], t.byOpinion[o], t.byValue[o.Value]
	accuracy := t.accuracy(o.Author)
	whenTrue := (whole*own.hits + priorClaims*accuracy) / (own.hits + own.misses + priorClaims)

	// share is the part of wrong claims that are of this value, where it is false.
	share := whole * (everyones.alarms + 1) / (t.all.rated - t.all.right - everyones.misses + 4)
	expected := (whole - accuracy) * share / whole * (r.rated - own.hits - own.misses)
	whenFalse := (whole - accuracy) * max(share, whole/wrongWays) / whole

	// The agent's own alarms, beside those expected, scale whenFalse.
	bits := log2(uint64(whenTrue+1)) - log2(uint64(whenFalse+1)) - log2(uint64(whole*(own.alarms+1))) + log2(uint64(expected+whole))
	return Weight(max(bits*int64(FullTrust)>>logBits, int64(leastWeight)))
}

// Reliability is what feedback has found of one agent in a namespace.
type Reliability struct {
	Agent string       `json:"agent"`
	Key   delta.Author `json:"key"`
	// Rated counts its claims that feedback bore on, and Right those found right.
	Rated int `json:"rated"`
	Right int `json:"right"`
	// Accuracy is the share right, drawn towards the average while few are rated.
	Accuracy float64 `json:"accuracy"`
}

// Reliabilities lists the agents that have been rated, the most accurate first.
func (s *Store) Reliabilities(v View) (list []Reliability) {
	t := s.ratingsIn(&v)
	for key, r := range t.byAgent {
		list = append(list, Reliability{v.Name(key), key, int(r.rated), int(r.right), float64(t.accuracy(key)*1e4/whole) / 1e4})
	}
	slices.SortFunc(list, func(a, b Reliability) int {
		return cmp.Or(cmp.Compare(b.Accuracy, a.Accuracy), cmp.Compare(a.Agent, b.Agent), a.Key.Compare(b.Key))
	})
	return list
}
