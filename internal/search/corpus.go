package search

import (
	"math"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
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

	scratch []term
}

func (c *corpus) entered() int { return len(c.lengths) }

func (c *corpus) enter(a *Analyser, content *crdt.Content) {
	d := doc(len(c.lengths))
	c.lengths = append(c.lengths, 0)
	if content == nil || c.ofMemories != content.IsMemory() || !c.ofMemories && content.IsReserved() {
		return
	}
	terms, length := c.scratch[:0], 0
	texts := []string{content.Subject, content.Predicate, content.Object}
	if c.ofMemories {
		m := readMemory(content)
		texts = append(m.labels, content.Subject, content.Object)
		terms = m.appendMarks(terms, a)
		c.turns.enter(d, content)
	}
	for _, w := range a.Split(texts...) {
		if terms = append(terms, termOf(asWord, w.Stem)); !w.Weak {
			length++
		}
	}
	slices.Sort(terms)
	for from, to := 0, 0; from < len(terms); from = to {
		for to < len(terms) && terms[to] == terms[from] {
			to++
		}
		c.postings.add(terms[from], newPosting(d, to-from))
	}
	c.scratch = terms
	c.lengths[d] = uint16(min(max(length, 1), math.MaxUint16))
	c.size, c.words = c.size+1, c.words+int(c.lengths[d])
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
