package search

import (
	"math"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/parallel"
)

// corpus is the words and vectors of one namespace's facts, or of its memories.
type corpus struct {
	ofMemories bool
	postings   postings
	// lengths has the strong words in each row, and at least 1. It is 0 for a
	// row that was dropped, or is not of this corpus.
	lengths []uint16
	// size and words count the rows that have a length, and sum those lengths.
	size, words int
	dropped     int
	vectors     map[shape][]vector
	turns       turns
}

func (c *corpus) entered() int { return len(c.lengths) }

// wording is the terms of a row, sorted, and its length.
type wording struct {
	terms  []term
	length int
}

func (c *corpus) enter(loop parallel.Loop, rows []*crdt.Content) {
	const laneRows = 1024 // over which an analyser's memory of stems pays off
	wordings, lanes := make([]wording, len(rows)), (len(rows)+laneRows-1)/laneRows
	loop.Each(lanes, func(lane int) {
		a := Analyser{parts: true}
		for i := lane * len(rows) / lanes; i < (lane+1)*len(rows)/lanes; i++ {
			wordings[i] = c.analyse(&a, rows[i])
		}
	})
	for i, content := range rows {
		c.add(content, wordings[i])
	}
}

// analyse gives no length to a row that is not of this corpus.
func (c *corpus) analyse(a *Analyser, content *crdt.Content) (w wording) {
	if content == nil || c.ofMemories != content.IsMemory() || !c.ofMemories && content.IsReserved() {
		return w
	}
	texts := []string{content.Subject, content.Predicate, content.Object}
	if c.ofMemories {
		m := readMemory(content)
		texts, w.terms = append(m.labels, content.Subject, content.Object), m.appendMarks(nil, a)
	}
	words := a.Split(texts...)
	w.terms = slices.Grow(w.terms, len(words))
	for _, word := range words {
		if w.terms = append(w.terms, termOf(asWord, word.Stem)); !word.Weak {
			w.length++
		}
	}
	slices.Sort(w.terms)
	return wording{w.terms, min(max(w.length, 1), math.MaxUint16)}
}

func (c *corpus) add(content *crdt.Content, w wording) {
	d := doc(len(c.lengths))
	if c.lengths = append(c.lengths, uint16(w.length)); w.length == 0 {
		return
	}
	for from, to := 0, 0; from < len(w.terms); from = to {
		for to < len(w.terms) && w.terms[to] == w.terms[from] {
			to++
		}
		c.postings.add(w.terms[from], newPosting(d, to-from))
	}
	c.size, c.words = c.size+1, c.words+w.length
	if c.ofMemories {
		c.turns.enter(d, content)
	}
	if content.Extra != nil && content.Extra.Vector != nil {
		c.enterVector(d, content.Extra.Vector)
	}
}

func (c *corpus) drop(d doc) {
	if c.lengths[d] == 0 {
		return
	}
	c.size, c.words, c.dropped = c.size-1, c.words-int(c.lengths[d]), c.dropped+1
	c.lengths[d] = 0
	c.dropVector(d)
	c.turns.drop(d)
}

func (c *corpus) renumber(to []doc) {
	c.postings.renumber(to)
	c.lengths, c.dropped = kept(c.lengths, to), 0
	c.renumberVectors(to)
	c.turns.renumber(to)
}

// holding returns how many of the rows in list have not been dropped. For a term
// so common that the answer hardly matters, it is an estimate.
func (c *corpus) holding(list []posting) (rows int) {
	const counted = 1 << 14
	if c.dropped == 0 {
		return len(list)
	}
	stride := 1 + len(list)/counted
	for i := 0; i < len(list); i += stride {
		if c.lengths[list[i].doc()] != 0 {
			rows += stride
		}
	}
	return min(rows, c.size)
}

// Passage returns the text to embed for a claim, which is empty for one that no
// search would find.
func Passage(c *crdt.Content) string {
	var text string
	switch {
	case c.IsMemory():
		text = c.Object
		if speaker := readMemory(c).speaker; speaker != "" && !strings.HasPrefix(text, speaker) {
			text = speaker + ": " + text
		}
	case !c.IsReserved():
		text = strings.ReplaceAll(c.Subject+" "+c.Predicate, "_", " ") + " " + c.Object
	}
	return Clip(text)
}

// Clip returns as much of text as is embedded.
func Clip(text string) string {
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), limits.EmbedBytes)], ""))
}
