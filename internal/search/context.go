package search

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/crdt"
)

// A turn of a conversation seldom stands alone: "Since 2016" answers the question
// before it, in a passage about painting. So a turn is scored with the words of
// the turns beside it, at a share, and by the topic of its passage.
const (
	// heard is how far a turn lends its words, and setting how far a passage
	// reaches on each side.
	heard   = 2
	setting = 6
	// answered is added to the share of the turn before, if that is a question.
	answered = 0.4
	// settingShare is what the passage adds, beside 1 for the turn.
	settingShare = 0.5
	// lentCloseness scales the shares for vectors, which do not saturate.
	lentCloseness = 0.5
)

// shares has the weight of the words of each turn from two before to two after.
var shares = [2*heard + 1]float32{0.25, 0.3, 1, 0.25, 0.15}

// What multiplies the score of a memory.
const (
	// namedBoost is for one whose speaker, or else first word, the query names.
	namedBoost = 1.6
	// datedBoost is for one that occurred on a date that the query names.
	datedBoost = 2.5
	// whenBoost is for one that says when, if the query asks that.
	whenBoost = 1.4
	// eventBoost is for a turn that says when, and so tells of an event.
	eventBoost = 1.2
	// A long turn is more likely to say something than a short one, which BM25
	// favours. Its length beside the average is raised to this power.
	substance = 0.15
)

// The marks of a memory that asks a question, and of one that says when.
var asksMark, timedMark = termOf(asMark, "asks"), termOf(asMark, "timed")

// memory is what package memory puts in a claim.
type memory struct {
	*crdt.Content
	speaker string
	// labels are its associations and the text values in its metadata.
	labels []string
}

func readMemory(c *crdt.Content) memory {
	m := memory{Content: c}
	var envelope struct {
		Associations []string
		Metadata     map[string]any
	}
	if c.Extra == nil || json.Unmarshal(c.Extra.Metadata, &envelope) != nil {
		return m
	}
	m.speaker, _ = envelope.Metadata["speaker"].(string)
	m.labels = envelope.Associations
	for _, value := range envelope.Metadata {
		list, isList := value.([]any)
		if !isList {
			list = []any{value}
		}
		for _, item := range list {
			if text, ok := item.(string); ok {
				m.labels = append(m.labels, text)
			}
		}
	}
	return m
}

func (m memory) appendMarks(terms []term, a *Analyser) []term {
	if strings.ContainsAny(m.Object, "?？") {
		terms = append(terms, asksMark)
	}
	if m.Extra != nil && !m.Extra.ObservedAt.IsZero() {
		_, month, day := m.Extra.ObservedAt.UTC().Date()
		terms = append(terms, termOf(asDate, date{month: month}), termOf(asDate, date{month: month, day: day}))
	}
	words := a.Split(m.Object)
	if slices.ContainsFunc(words, func(w Word) bool { return timeWords[w.Text] }) {
		terms = append(terms, timedMark)
	}
	const longestLabel = 64
	if label, _, ok := strings.Cut(m.Object, ": "); m.speaker != "" {
		words = a.Split(m.speaker)
	} else if ok && len(label) <= longestLabel {
		words = a.Split(label)
	} else {
		words = words[:min(len(words), 1)]
	}
	for _, w := range words {
		if !w.Weak {
			terms = append(terms, termOf(asLead, w.Stem))
		}
	}
	return terms
}

func (e entry) has(t term) bool { return countIn(e.shelf.postings.get(t), e.doc) > 0 }

// inContext scores e, which is passage[at]. A fact is a passage of one.
func (k *ranking) inContext(e entry, passage []doc, at int) candidate {
	c := candidate{entry: e, boost: 1}
	near, wide := k.zeros(len(k.clues)), k.zeros(len(k.clues))
	for i := max(at-setting, 0); i <= min(at+setting, len(passage)-1); i++ {
		other := entry{e.shelf, passage[i]}
		m := k.measure(other)
		var share float32
		if at-heard <= i && i <= at+heard {
			share = shares[i-at+heard]
		}
		if i == at-1 && other.has(asksMark) {
			share += answered
		}
		for j, count := range m.counts {
			near[j] += share * count / m.scale
			wide[j] += count / m.scale
		}
		if i != at {
			share *= lentCloseness
		}
		c.closeness += share * m.closeness
	}
	for j, clue := range k.clues {
		c.words += clue.weight * (saturate(near[j], 1) + settingShare*saturate(wide[j], 1)) / (1 + settingShare)
	}
	if e.shelf.ofMemories {
		c.boost = k.boost(e, len(passage) > 1)
	}
	return c
}

func (k *ranking) boost(e entry, isTurn bool) float32 {
	boost, timed := 1.0, e.has(timedMark)
	if slices.ContainsFunc(k.asked.leads, e.has) {
		boost *= namedBoost
	}
	if timed && k.asked.when {
		boost *= whenBoost
	}
	if extra := e.shelf.content(e.doc).Extra; extra != nil {
		boost *= 1 + (datedBoost-1)*k.asked.nearness(extra.ObservedAt)
	}
	if isTurn {
		boost *= math.Pow(float64(e.shelf.lengths[e.doc])*float64(e.shelf.size)/float64(e.shelf.words), substance)
		if timed {
			boost *= eventBoost
		}
	}
	return float32(boost)
}
