package search

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/crdt"
)

// Rows span several windows, and words run from rare to ubiquitous. Some rows are
// dropped, and the second pass is after a compaction.
func TestPruningKeepsTheBestScores(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	zipf := rand.NewZipf(r, 1.1, 1, 3000)
	draw := func(most int) (words []string) {
		for range 1 + r.IntN(most) {
			words = append(words, fmt.Sprint("w", zipf.Uint64()))
		}
		return words
	}
	c := new(corpus)
	var texts [][]string
	var to []doc
	for d := range doc(4 * window) {
		words := draw(12)
		c.enter(nil, []*crdt.Content{{Object: strings.Join(words, " ")}})
		if to = append(to, gone); r.IntN(4) == 0 {
			c.drop(d)
		} else {
			to[d], texts = doc(len(texts)), append(texts, words)
		}
	}
	for range 2 {
		for range 25 {
			query := slices.Compact(slices.Sorted(slices.Values(draw(5))))
			k, best := ranking{shelves: []*shelf{{corpus: c}}}, leaders{most: 10}
			k.weigh(strings.Join(query, " "))
			k.shelves[0].match(k.clues, k.scale, &best)
			want := everyScore(texts, query)
			if !slices.EqualFunc(best.settle(), want[:min(len(want), 10)], func(got scored, want float64) bool {
				return math.Abs(float64(got.score)-want) < 1e-4
			}) {
				t.Fatalf("%q: got %v, want %v", query, best.settle(), want[:min(len(want), 10)])
			}
		}
		if c.dropped > 0 {
			c.renumber(to)
		}
	}
}

// everyScore is BM25 as the textbook has it, best first.
func everyScore(texts [][]string, query []string) []float64 {
	var words float64
	for _, text := range texts {
		words += float64(len(text))
	}
	n, scores := float64(len(texts)), make([]float64, len(texts))
	for _, q := range query {
		counts, holding := make([]float64, len(texts)), 0.0
		for i, text := range texts {
			for _, word := range text {
				if word == q {
					counts[i]++
				}
			}
			holding += min(counts[i], 1)
		}
		idf := math.Log(1 + (n-holding+0.5)/(holding+0.5))
		for i, count := range counts {
			scores[i] += idf * count / (count + 1.2*(0.25+0.75*float64(len(texts[i]))*n/words))
		}
	}
	slices.SortFunc(scores, func(a, b float64) int { return cmp.Compare(b, a) })
	return slices.DeleteFunc(scores, func(score float64) bool { return score == 0 })
}

func TestOneTextHasATermForEachRole(t *testing.T) {
	seen := map[term]bool{}
	for r := asWord; r <= asConversation; r++ {
		seen[termOf(r, "alice")] = true
	}
	if len(seen) != int(asConversation)+1 {
		t.Errorf("the roles share terms: %v", seen)
	}
}
