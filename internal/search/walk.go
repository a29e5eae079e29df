package search

import (
	"iter"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
)

// trail is a path to a node.
type trail struct {
	node       string
	last       *Step
	before     *trail
	length     int
	confidence float64
}

func startAt(node string) *trail { return &trail{node: node, confidence: 1} }

func (t *trail) along(s *Step, to string) *trail {
	return &trail{to, s, t, t.length + 1, t.confidence * s.Confidence}
}

func (t *trail) path() []Step {
	path := make([]Step, t.length)
	for ; t.length > 0; t = t.before {
		path[t.length-1] = *t.last
	}
	return path
}

// reading is a way to cross the edges of a predicate, or of any if that is empty.
type reading struct {
	predicate string
	backward  bool
}

func (way reading) reversed() reading { return reading{way.predicate, !way.backward} }

// cross yields the facts at a node, each with its other end. to may be empty.
func (x *explorer) cross(r Reader, from, to string, ways []reading) iter.Seq2[*Step, string] {
	return func(yield func(*Step, string) bool) {
		for _, way := range ways {
			t := Triple{from, way.predicate, to}
			if way.backward {
				t.Subject, t.Object = to, from
			}
			for s := range x.stated(r, t) {
				end := s.Subject
				if !way.backward {
					end = crdt.Normalize(s.Object)
				}
				if end != "" && !yield(s, end) {
					return
				}
			}
		}
	}
}

// spread visits the trails that go on from front, shortest first, until visit
// reports false. It leaves a node again only after coming to it with more
// confidence than before, which no cycle gives.
func (x *explorer) spread(r Reader, front []*trail, depth int, ways []reading, visit func(*trail) bool) {
	surest := map[string]float64{}
	var queue []*trail
	reach := func(t *trail) {
		if before, ok := surest[t.node]; t.node != "" && t.length < depth && (!ok || t.confidence > before) {
			surest[t.node], queue = t.confidence, append(queue, t)
		}
	}
	for _, t := range front {
		reach(t)
	}
	for ; len(queue) > 0 && !x.Truncated; queue = queue[1:] {
		for s, end := range x.cross(r, queue[0].node, "", ways) {
			t := queue[0].along(s, end)
			if t.confidence < x.Threshold {
				continue
			}
			if !visit(t) {
				return
			}
			reach(t)
		}
	}
}

// Ways says which edges a walk may cross.
type Ways struct {
	// Predicate, unless empty, is the only one.
	Predicate string
	// Directed crosses them only from subject to object.
	Directed bool
}

func (w Ways) readings() []reading {
	if w.Directed {
		return []reading{{w.Predicate, false}}
	}
	return []reading{{w.Predicate, false}, {w.Predicate, true}}
}

// Neighbours returns the stated facts around a node, nearest first.
func (r Reader) Neighbours(node string, w Ways, b Bounds) Subgraph {
	x := newExplorer(b)
	x.spread(r, []*trail{startAt(node)}, b.Depth, w.readings(), func(t *trail) bool { return x.show(*t.last, t) })
	return x.Subgraph
}

// Path returns the facts on a shortest path between two nodes, in order, or none.
func (r Reader) Path(from, to string, w Ways, b Bounds) Subgraph {
	x := newExplorer(b)
	var found *trail
	// The last step is looked up from both its ends, so a hub on the way is
	// crossed without listing its edges.
	arrives := func(t *trail) bool {
		for s := range x.cross(r, t.node, to, w.readings()) {
			if end := t.along(s, to); end.confidence >= x.Threshold && (found == nil || end.confidence > found.confidence) {
				found = end
			}
		}
		return found != nil
	}
	if start := startAt(from); from != to && !arrives(start) {
		x.spread(r, []*trail{start}, b.Depth-1, w.readings(), func(t *trail) bool { return !arrives(t) })
	}
	var steps []*trail
	for t := found; t != nil && t.length > 0; t = t.before {
		steps, x.Truncated = append(steps, t), false
	}
	for _, t := range slices.Backward(steps) {
		x.show(*t.last, t)
	}
	return x.Subgraph
}

// seedShare is the part of the best score that a hit needs to begin a walk.
const seedShare = 0.6

// Know answers a query in words: the facts that match it best, then what can be
// inferred about the nodes that it names, then the facts that those lead to.
func (r Reader) Know(q Query, b Bounds) Subgraph {
	x := newExplorer(b)
	q.In, q.Limit = Facts, min((b.Limit+1)/2, limits.PageItems)
	hits := r.Search(q)
	asked, a := map[string]bool{}, Analyser{parts: true}
	for _, w := range telling(q.Text) {
		asked[w.Stem] = true
	}
	named := func(node string) bool {
		return slices.ContainsFunc(a.Split(Clip(node)), func(w Word) bool { return asked[w.Stem] })
	}
	var front []*trail
	var topics []string
	for _, hit := range hits {
		s := stepOf(&hit.Row)
		if s == nil || s.Confidence < x.Threshold || hit.Score < seedShare*hits[0].Score {
			continue
		}
		object := crdt.Normalize(s.Object)
		forward, backward := startAt(s.Subject).along(s, object), startAt(object).along(s, s.Subject)
		x.show(*s, forward)
		front = append(front, forward, backward)
		if object != "" && named(object) {
			topics = append(topics, object)
		}
		if named(s.Subject) || !named(object) {
			topics = append(topics, s.Subject)
		}
	}
	inferred := map[string]bool{}
	for _, node := range topics {
		if !inferred[node] {
			inferred[node] = true
			x.infer(r, Triple{Subject: node})
			x.infer(r, Triple{Object: node})
		}
	}
	x.spread(r, front, b.Depth, Ways{}.readings(), func(t *trail) bool { return x.show(*t.last, t) })
	return x.Subgraph
}
