package search

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/parallel"
)

// Query asks for the rows most like a text, a vector or both.
type Query struct {
	Loop   parallel.Loop
	Text   string
	Vector *crdt.Vector
	// In is Facts, Memories or both.
	In Parts
	// Kinds, unless empty, are the only ones wanted.
	Kinds []string
	// Unstored are ranked as if they were in a namespace with no name.
	Unstored []crdt.Content
	Limit    int
}

// Hit is a row that a search found.
type Hit struct {
	crdt.Row
	// Score is higher for a better match. It means something only beside the
	// others of the same search.
	Score float64 `json:"score"`
}

const (
	// shortlist is the least number of rows that each ranking proposes.
	shortlist = 100
	// vectorShare is what the nearest vector adds, beside 1 for the best text.
	vectorShare = 0.6
)

// shelf is a corpus in one search.
type shelf struct {
	*corpus
	content func(doc) crdt.Content
	row     func(doc) (crdt.Row, bool)
	kinds   []string
	// lists has the rows that hold each clue.
	lists      [][]posting
	comparable []vector
	cosines    []float32 // of each of those with the query
}

// entry is a row on a shelf.
type entry struct {
	shelf *shelf
	doc   doc
}

func (e entry) wanted() bool {
	if len(e.shelf.kinds) == 0 {
		return true
	}
	extra := e.shelf.content(e.doc).Extra
	return extra != nil && slices.Contains(e.shelf.kinds, extra.Kind)
}

// ranking is one search.
type ranking struct {
	shelves []*shelf
	clues   []clue
	scale   scale
	asked   question
	// compared is false if no row can be compared with the query's. Cosines count
	// from far, at the end of the shortlist, to near, at its head.
	compared  bool
	far, near float32
	*workspace
}

// Search returns the best rows, best first. Words and vectors each propose a
// shortlist; those, and the turns around them, are then scored in full.
func (r Reader) Search(q Query) (hits []Hit) {
	k := ranking{shelves: r.shelves(&q), workspace: workspaces.Get().(*workspace)}
	defer k.release()
	k.weigh(q.Text)
	most := max(shortlist, q.Limit)
	byWords, byVector := leaders{most: most}, leaders{most: 2 * most}
	for _, s := range k.shelves {
		s.match(k.clues, k.scale, &byWords)
		if q.Vector != nil {
			s.comparable = s.vectors[shapeOf(q.Vector)]
			s.cosines = k.zeros(len(s.comparable))
			s.nearest(new(newVector(0, q.Vector)), &byVector, q.Loop)
		}
	}
	proposed := byWords.settle()
	if nearest := byVector.settle(); len(nearest) > 0 {
		k.compared, k.near = true, nearest[0].score
		if byVector.floor < k.near {
			k.far = byVector.floor
		}
		proposed = append(proposed, nearest[:min(len(nearest), most)]...)
	}
	bytes := 0
	for _, c := range k.score(proposed) {
		if len(hits) == q.Limit || bytes > limits.PageBytes {
			break
		}
		if row, ok := c.shelf.row(c.doc); ok {
			hits, bytes = append(hits, Hit{row, float64(c.score)}), bytes+row.Size()
		}
	}
	return hits
}

func (r Reader) shelves(q *Query) (shelves []*shelf) {
	for _, s := range r {
		for p := range s.parts(q.In) {
			if c := p.(*corpus); c.size > 0 {
				shelves = append(shelves, &shelf{
					corpus: c, kinds: q.Kinds,
					content: func(d doc) crdt.Content { return s.rows[d].Content() },
					row:     func(d doc) (crdt.Row, bool) { return s.store.Row(s.View, s.rows[d]) },
				})
			}
		}
	}
	if len(q.Unstored) == 0 {
		return shelves
	}
	unstored := make([]*crdt.Content, len(q.Unstored))
	for i := range unstored {
		unstored[i] = &q.Unstored[i]
	}
	for p := range newIndex(nil).parts(q.In) {
		p.enter(nil, unstored)
		shelves = append(shelves, &shelf{
			corpus: p.(*corpus), kinds: q.Kinds,
			content: func(d doc) crdt.Content { return q.Unstored[d] },
			row:     func(d doc) (crdt.Row, bool) { return q.Unstored[d].Row(), true },
		})
	}
	return shelves
}

// weigh turns text into clues, by how rare each is on these shelves and no others.
func (k *ranking) weigh(text string) {
	words := new(Analyser).Split(text)
	k.asked = readQuestion(text, words)
	allWeak := !slices.ContainsFunc(words, func(w Word) bool { return !w.Weak })
	var clues []clue
	for _, w := range words {
		clues = append(clues, clue{term: termOf(asWord, w.Stem), weak: w.Weak && !allWeak})
	}
	for _, d := range k.asked.dates {
		clues = append(clues, clue{term: termOf(asDate, date{month: d.month, day: d.day})})
	}
	var rows, length int
	for _, s := range k.shelves {
		rows, length = rows+s.size, length+s.words
	}
	k.scale = newScale(length, rows)
	seen := map[term]bool{}
	slices.SortStableFunc(clues, func(a, b clue) int { return trueFirst(b.weak, a.weak) })
	for _, c := range clues {
		if seen[c.term] {
			continue
		}
		seen[c.term] = true
		holding := 0
		for _, s := range k.shelves {
			holding += s.holding(s.postings.get(c.term))
		}
		if c.weight = rarity(holding, rows); c.weak {
			c.weight *= weakWeight
		}
		if holding > 0 {
			k.clues = append(k.clues, c)
		}
	}
	slices.SortStableFunc(k.clues, func(a, b clue) int { return cmp.Compare(b.weight, a.weight) })
	k.clues = k.clues[:min(len(k.clues), limits.QueryWords)]
	for _, s := range k.shelves {
		for _, c := range k.clues {
			s.lists = append(s.lists, s.postings.get(c.term))
		}
	}
}

// measures is how one row, taken alone, meets the query.
type measures struct {
	counts []float32 // of each clue
	scale  float32
	// closeness runs from 0 to 1, if the row has a vector to compare.
	closeness float32
	compared  bool
}

func (k *ranking) measure(e entry) measures {
	m, ok := k.measured[e]
	if ok {
		return m
	}
	m = measures{counts: k.zeros(len(k.clues)), scale: k.scale.of(e.shelf.lengths[e.doc])}
	for i, list := range e.shelf.lists {
		m.counts[i] = float32(countIn(list, e.doc))
	}
	if i, ok := findVector(e.shelf.comparable, e.doc); ok && k.compared && e.shelf.comparable[i].values != nil {
		m.closeness, m.compared = max(0, (e.shelf.cosines[i]-k.far)/(k.near-k.far)), true
	}
	k.measured[e] = m
	return m
}

// candidate is a row with its two scores, and what multiplies their sum.
type candidate struct {
	scored
	words, closeness, boost float32
}

// score ranks the rows proposed, and the turns near them.
func (k *ranking) score(proposed []scored) []candidate {
	for _, p := range proposed {
		passage, at := p.shelf.turns.around(p.doc, heard+setting)
		for i := max(at-heard, 0); i <= min(at+heard, len(passage)-1); i++ {
			if e := (entry{p.shelf, passage[i]}); !k.seen[e] && e.wanted() {
				k.seen[e] = true
				k.candidates = append(k.candidates, k.inContext(e, passage, i))
			}
		}
	}
	all := k.candidates
	var topWords, topCloseness float32
	for _, c := range all {
		topWords, topCloseness = max(topWords, c.words), max(topCloseness, c.closeness)
	}
	for i := range all {
		c := &all[i]
		byMeaning := c.words // A row with no vector is not held back for that.
		if k.measure(c.entry).compared {
			byMeaning = c.closeness / cmp.Or(topCloseness, 1) * cmp.Or(topWords, 1)
		}
		c.score = (c.words + vectorShare*byMeaning) / (1 + vectorShare) * c.boost
	}
	all = slices.DeleteFunc(all, func(c candidate) bool { return c.score <= 0 })
	slices.SortStableFunc(all, func(a, b candidate) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		x, y := a.shelf.content(a.doc), b.shelf.content(b.doc)
		return cmp.Or(x.Compare(y.Slot), cmp.Compare(x.Object, y.Object))
	})
	return all
}
