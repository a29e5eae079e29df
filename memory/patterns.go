package memory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/search"
	"github.com/factmesh/factmesh/peer"
)

// PatternPredicate joins the two words of a pattern in the graph.
const PatternPredicate = "associated_with"

// patternSource marks the facts that consolidation may change.
const patternSource = crdt.Reserved + "consolidation"

// Pattern is two words that keep turning up together.
type Pattern struct {
	Subject string `json:"subject"`
	Object  string `json:"object"`
	// Confidence is the share of the memories with either word that have both.
	Confidence float64 `json:"confidence"`
	// Sources are the IDs of the first of those memories.
	Sources []string `json:"sources"`

	memories []Memory
}

// Summariser writes, as a language model might, one text for memories that share
// a pattern. It is asked once for each set of them, or again while it returns "".
type Summariser func(ctx context.Context, memories []Memory) (string, error)

const (
	// A pattern is two words at most nearWords apart, in at least leastRecurrence
	// memories and leastOverlap of those with either.
	nearWords       = 3
	leastRecurrence = 3
	leastOverlap    = 0.3
	longestName     = 64
)

// vocabulary numbers the words that patterns are made of: whatever stands between
// spaces, so that a name stays whole and meets itself in the graph.
type vocabulary struct {
	analyser search.Analyser
	numbers  map[string]int
	names    []string // as each was first written
}

func (v *vocabulary) words(text string) (words []int) {
	for field := range strings.FieldsSeq(search.Clip(text)) {
		name := strings.TrimFunc(field, unicode.IsPunct)
		var stems []string
		for _, w := range v.analyser.Split(name) {
			if !w.Weak {
				stems = append(stems, w.Stem)
			}
		}
		if len(stems) == 0 || len(name) > longestName {
			continue
		}
		key := strings.Join(stems, " ")
		if _, ok := v.numbers[key]; !ok {
			v.numbers[key], v.names = len(v.names), append(v.names, name)
		}
		words = append(words, v.numbers[key])
	}
	return words
}

// recurring returns the strongest patterns. It depends only on the memories and
// their order, so peers that hold the same ones find the same.
func recurring(memories []Memory) []Pattern {
	v := vocabulary{numbers: map[string]int{}}
	texts, holding := make([][]int, len(memories)), map[int]int{}
	for i, m := range memories {
		texts[i] = v.words(m.Content)
		for _, word := range union(texts[i], nil) {
			holding[word] += 1 + m.Repeats
		}
	}
	overlap := func(a, b, both int) float64 { return float64(both) / float64(holding[a]+holding[b]-both) }
	type tally struct {
		pair    [2]int
		count   int
		sources []int
	}
	var tallies []*tally
	byPair := map[[2]int]*tally{}
	for i, words := range texts {
		for at, a := range words {
			for _, b := range words[at+1 : min(at+1+nearWords, len(words))] {
				if most := min(holding[a], holding[b]); a == b || most < leastRecurrence || overlap(a, b, most) < leastOverlap {
					continue
				}
				key := [2]int{min(a, b), max(a, b)}
				if byPair[key] == nil {
					byPair[key] = &tally{pair: [2]int{a, b}}
					tallies = append(tallies, byPair[key])
				}
				if t := byPair[key]; len(t.sources) == 0 || t.sources[len(t.sources)-1] != i {
					t.count, t.sources = t.count+1+memories[i].Repeats, append(t.sources, i)
				}
			}
		}
	}
	confidence := func(t *tally) float64 { return overlap(t.pair[0], t.pair[1], t.count) }
	tallies = slices.DeleteFunc(tallies, func(t *tally) bool { return t.count < leastRecurrence || confidence(t) < leastOverlap })
	slices.SortStableFunc(tallies, func(a, b *tally) int {
		return cmp.Compare(float64(b.count)*confidence(b), float64(a.count)*confidence(a))
	})
	patterns := make([]Pattern, min(len(tallies), limits.RecurringPatterns))
	for i := range patterns {
		t, p := tallies[i], &patterns[i]
		p.Subject, p.Object, p.Confidence = crdt.Normalize(v.names[t.pair[0]]), v.names[t.pair[1]], math.Round(100*confidence(t))/100
		for _, source := range t.sources[:min(len(t.sources), limits.Sources)] {
			p.Sources, p.memories = append(p.Sources, memories[source].ID), append(p.memories, memories[source])
		}
	}
	return patterns
}

func (p *Pattern) claims() (ids []crdt.ID) {
	for _, m := range p.memories {
		ids = append(ids, m.Claim)
	}
	return ids
}

// generalise makes the patterns and summaries in ns those that its memories give.
func (b *Bank) generalise(ctx context.Context, a *peer.Agent, ns string, r *Report) error {
	var memories, summaries []Memory
	for _, predicate := range []string{crdt.MemoryPredicate, shortPredicate} {
		held, err := list(ctx, a, peer.Query{Namespace: ns, Predicate: predicate})
		if err != nil {
			return err
		}
		for _, m := range held {
			if m.Source == patternSource {
				summaries = append(summaries, m)
			} else {
				memories = append(memories, m)
			}
		}
	}
	slices.SortFunc(memories, byID)
	patterns := recurring(memories)
	var err error
	if r.Patterns, err = restate(ctx, a, ns, patterns); err == nil {
		r.Summaries, err = b.summarise(ctx, a, ns, patterns, summaries)
	}
	return err
}

// restate writes the patterns that are not stated as they are, and removes those
// that no longer hold. It leaves alone a fact that an agent has stated.
func restate(ctx context.Context, a *peer.Agent, ns string, patterns []Pattern) (changed []Pattern, _ error) {
	rows, err := a.Get(ctx, ns, "", PatternPredicate)
	if err != nil {
		return nil, err
	}
	var ops []crdt.Op
	changed = slices.Clone(patterns)
	for _, row := range rows {
		ours := !slices.ContainsFunc(append(row.Agreeing, row.Claim), func(c crdt.Claim) bool { return c.Source != patternSource })
		i := slices.IndexFunc(changed, func(p Pattern) bool { return p.Subject == row.Subject && p.Object == row.Object })
		if i >= 0 && (!ours || row.Confidence == changed[i].Confidence && slices.Equal(row.DerivedFrom, changed[i].claims())) {
			changed = slices.Delete(changed, i, i+1)
		} else if ours {
			ops = append(ops, crdt.Remove(row.Subject, PatternPredicate, row.Object))
		}
	}
	for _, p := range changed {
		ops = append(ops, crdt.Add(crdt.Fact{
			Subject: p.Subject, Predicate: PatternPredicate, Object: p.Object, Confidence: &p.Confidence,
			Source: patternSource, DerivedFrom: p.claims(),
		}))
	}
	if len(ops) > 0 {
		if _, err := a.Batch(ctx, ns, ops...); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

// summarise writes the summaries that are missing, and deletes those whose sources
// have changed. A summary's ID follows from its sources, so two peers write one.
func (b *Bank) summarise(ctx context.Context, a *peer.Agent, ns string, patterns []Pattern, held []Memory) (written []string, _ error) {
	wanted := map[string]*Pattern{}
	for i := range patterns {
		wanted[derivedID(patterns[i].Sources...)] = &patterns[i]
	}
	for _, m := range held {
		if wanted[m.ID] == nil {
			if _, err := a.Delete(ctx, ns, m.ID, m.predicate()); err != nil {
				return nil, err
			}
		}
		delete(wanted, m.ID)
	}
	for _, p := range patterns {
		id := derivedID(p.Sources...)
		if wanted[id] == nil || b.config.Summariser == nil {
			continue
		}
		delete(wanted, id)
		text, err := b.config.Summariser(ctx, p.memories)
		if err == nil && text == "" {
			continue
		}
		var m Memory
		if err == nil {
			m, err = b.compose(a, &Note{Content: text, Type: Summary, Namespace: ns})
		}
		if err != nil {
			return written, fmt.Errorf("summariser: %w", err)
		}
		m.ID, m.Source, m.DerivedFrom = id, patternSource, p.claims()
		if _, err := a.Write(ctx, ns, m.fact()); err != nil {
			return written, err
		}
		written = append(written, id)
	}
	return written, nil
}
