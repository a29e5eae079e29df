package search

import (
	"iter"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/parallel"
)

// Step is a fact as an edge of the graph, from its subject to its object.
type Step struct {
	// ID is that of the claim that stands. An inferred fact has none.
	ID         crdt.ID `json:"id,omitzero"`
	Namespace  string  `json:"namespace"`
	Subject    string  `json:"subject"`
	Predicate  string  `json:"predicate"`
	Object     string  `json:"object"`
	Confidence float64 `json:"confidence"`
	// Support is how many agents claim it, or its least supported premise.
	Support int `json:"support"`
}

// Edge is a fact that a query of the graph came to.
type Edge struct {
	Step
	// Inferred is true of a fact that nobody stated. Its confidence is the
	// product of its premises'.
	Inferred bool `json:"inferred,omitempty"`
	// Path has the premises of an inferred fact. For a stated one it has the
	// facts that led to it from the start, and then itself.
	Path []Step `json:"path"`
	// PathConfidence is the product along Path. Thresholds apply to it.
	PathConfidence float64 `json:"path_confidence"`
}

// Subgraph is the result of a query of the graph.
type Subgraph struct {
	Facts []Edge `json:"facts"`
	// Truncated is true if the query met its limit, or that on its work, so that
	// there may be more.
	Truncated bool `json:"truncated,omitempty"`
	// Incomplete is true while some writes cannot be read yet.
	Incomplete bool `json:"incomplete,omitempty"`
	// Stale is true if an ordered namespace was read without its voters.
	Stale bool `json:"possibly_stale,omitempty"`
}

// Triple is a pattern. An empty field matches anything.
type Triple struct{ Subject, Predicate, Object string }

// Bounds limit a query of the graph.
type Bounds struct {
	// Depth is the most facts in a path, and Limit the most in the result.
	Depth, Limit int
	Threshold    float64
}

// edges finds a namespace's rows by each of their three fields.
type edges struct {
	postings postings
	rows     int
}

func (e *edges) entered() int { return e.rows }

func (e *edges) enter(_ parallel.Loop, rows []*crdt.Content) {
	for _, c := range rows {
		at := newPosting(doc(e.rows), 1)
		if e.rows++; c == nil {
			continue
		}
		if e.postings.add(termOf(asPredicate, c.Predicate), at); !c.IsReserved() {
			e.postings.add(termOf(asSubject, c.Subject), at)
			e.postings.add(termOf(asObject, crdt.Normalize(c.Object)), at)
		}
	}
}

func (*edges) drop(doc) {} // The index's own list shows which rows are gone.

func (e *edges) renumber(to []doc) {
	e.postings.renumber(to)
	e.rows = len(slices.DeleteFunc(slices.Clone(to[:e.rows]), func(d doc) bool { return d == gone }))
}

// candidates yields the rows of t's rarest field, or every row if it has none.
func (ix *index) candidates(t Triple) iter.Seq[crdt.Ref] {
	if t == (Triple{}) {
		return slices.Values(ix.rows)
	}
	var lists [][]posting
	for _, field := range [...]struct {
		name string
		term term
	}{
		{t.Subject, termOf(asSubject, t.Subject)},
		{t.Predicate, termOf(asPredicate, t.Predicate)},
		{t.Object, termOf(asObject, t.Object)},
	} {
		if field.name != "" {
			lists = append(lists, ix.edges.postings.get(field.term))
		}
	}
	return func(yield func(crdt.Ref) bool) {
		for _, p := range slices.MinFunc(lists, func(a, b []posting) int { return len(a) - len(b) }) {
			if !yield(ix.rows[p.doc()]) {
				return
			}
		}
	}
}

// matches leaves out Factmesh's own records, unless t names their predicate.
func (t Triple) matches(c *crdt.Content) bool {
	return (t.Subject == "" || t.Subject == c.Subject) &&
		(t.Predicate == c.Predicate || t.Predicate == "" && !c.IsReserved()) &&
		(t.Object == "" || t.Object == crdt.Normalize(c.Object))
}

// explorer is one query of the graph.
type explorer struct {
	Bounds
	Subgraph
	steps, bytes int
	read         map[crdt.Ref]*Step // nil for a row that is no edge
	shown        map[statement]bool
}

type statement struct {
	namespace string
	Triple
}

func (s *Step) statement() statement {
	return statement{s.Namespace, Triple{s.Subject, s.Predicate, crdt.Normalize(s.Object)}}
}

func newExplorer(b Bounds) *explorer {
	// Products of decimals fall a hair short of the decimal that they equal.
	b.Threshold -= 1e-12
	return &explorer{Bounds: b, read: map[crdt.Ref]*Step{}, shown: map[statement]bool{}}
}

// readSteps is what reading a row costs, beside 1 for looking at it.
const readSteps = 9

// spend reports whether the query may go on.
func (x *explorer) spend(steps int) bool {
	if x.steps += steps; x.steps > limits.GraphSteps {
		x.Truncated = true
	}
	return !x.Truncated
}

// stated yields the facts that match t, and are sure enough.
func (x *explorer) stated(r Reader, t Triple) iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for _, s := range r {
			if !x.spend(1) {
				return
			}
			for ref := range s.candidates(t) {
				if !x.spend(1) {
					return
				}
				if ref == (crdt.Ref{}) {
					continue
				}
				if c := ref.Content(); c.Confidence.Float() >= x.Threshold && t.matches(&c) {
					if step := x.step(s, ref); step != nil && !yield(step) {
						return
					}
				}
			}
		}
	}
}

func (x *explorer) step(s space, ref crdt.Ref) *Step {
	step, ok := x.read[ref]
	if !ok {
		if row, ok := s.store.Row(s.View, ref); ok {
			step = stepOf(&row)
		}
		x.read[ref], x.steps = step, x.steps+readSteps
	}
	return step
}

// stepOf returns nil for a dispute.
func stepOf(row *crdt.Row) *Step {
	if row.Dispute != "" {
		return nil
	}
	return &Step{row.ID, row.Namespace, row.Subject, row.Predicate, row.Object, row.Confidence, 1 + len(row.Agreeing)}
}

// show adds a fact to the result unless it is there, and reports whether to go on.
func (x *explorer) show(fact Step, via *trail) bool {
	if x.shown[fact.statement()] || x.Truncated {
		return !x.Truncated
	}
	if len(x.Facts) == x.Limit || x.bytes > limits.PageBytes {
		x.Truncated = true
		return false
	}
	x.shown[fact.statement()] = true
	e := Edge{fact, fact.ID == crdt.ID{}, via.path(), via.confidence}
	for _, s := range e.Path {
		x.bytes += len(s.ID.Delta) + len(s.Namespace) + len(s.Subject) + len(s.Predicate) + len(s.Object)
	}
	x.Facts = append(x.Facts, e)
	return true
}
