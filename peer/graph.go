package peer

import (
	"cmp"
	"context"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/search"
)

// The knowledge graph is the current values, each an edge from its subject to its
// object. Nodes are the same if their names are, in any namespace.
type (
	// Step is a fact as an edge, with the number of agents that support it.
	Step = search.Step
	// Edge is a Step that a query came to, with the path that led there.
	Edge = search.Edge
	// Subgraph is the edges that a query came to.
	Subgraph = search.Subgraph
	// Node is a subject or an object, with its PageRank and degrees.
	Node = search.Node
)

// Scope bounds a query of the graph. Every field is optional.
type Scope struct {
	// Namespace may be a pattern. Without it, all that the agent may read is used.
	Namespace string
	// Depth is the most facts in a path. Each query says what it is if left out.
	Depth int
	// Threshold is the least confidence, multiplied along a path, that is followed.
	Threshold float64
	// Limit is up to 10,000, and 1,000 if left out.
	Limit int
}

func (s *Scope) bounds(usualDepth int) (b search.Bounds, err error) {
	if b.Threshold = s.Threshold; !(0 <= b.Threshold && b.Threshold <= 1) {
		return b, crdt.Invalid("confidence_threshold", "is %v, and must be from 0 to 1", b.Threshold)
	}
	if b.Depth, err = bounded("depth", s.Depth, usualDepth, limits.GraphDepth); err == nil {
		b.Limit, err = bounded("limit", s.Limit, limits.PageItems, limits.GraphEdges)
	}
	return b, err
}

// Pattern selects facts by any of their fields. An empty one matches anything.
type Pattern struct {
	Subject, Predicate, Object string
	// Stated leaves out inferred facts.
	Stated bool
	Scope
}

// Match returns the stated facts that fit p, and then those that follow from the
// predicates that acl.Rules declares transitive, symmetric or inverse, each with
// its premises. They are inferred within each namespace, by default to any depth.
func (a *Agent) Match(ctx context.Context, p Pattern) (Subgraph, error) {
	err := cmp.Or(optionalName("subject", &p.Subject), optionalName("predicate", &p.Predicate), optionalName("object", &p.Object))
	return a.explore(ctx, p.Scope, search.Graph, limits.GraphDepth, err, func(r search.Reader, b search.Bounds) Subgraph {
		return r.Match(search.Triple{Subject: p.Subject, Predicate: p.Predicate, Object: p.Object}, !p.Stated, b)
	})
}

// Walk says which stated facts to follow.
type Walk struct {
	// Predicate, unless empty, is the only one followed.
	Predicate string
	// Directed follows facts only from subject to object.
	Directed bool
	Scope
}

func (w *Walk) ways() search.Ways { return search.Ways{Predicate: w.Predicate, Directed: w.Directed} }

// Neighbours returns the facts around a node, nearest first, by default to depth 1.
func (a *Agent) Neighbours(ctx context.Context, node string, w Walk) (Subgraph, error) {
	err := cmp.Or(nodeName("node", &node), optionalName("predicate", &w.Predicate))
	return a.explore(ctx, w.Scope, search.Graph, 1, err, func(r search.Reader, b search.Bounds) Subgraph { return r.Neighbours(node, w.ways(), b) })
}

// Path returns the facts on a shortest path between two nodes, in order, by
// default of any length. With no path there are none.
func (a *Agent) Path(ctx context.Context, from, to string, w Walk) (Subgraph, error) {
	err := cmp.Or(nodeName("from", &from), nodeName("to", &to), optionalName("predicate", &w.Predicate))
	return a.explore(ctx, w.Scope, search.Graph, limits.GraphDepth, err, func(r search.Reader, b search.Bounds) Subgraph { return r.Path(from, to, w.ways(), b) })
}

// knownFacts is the usual limit of Knowledge, whose result is meant for a prompt.
const knownFacts = 100

// Knowledge answers a query in words with the facts that hold them, what can be
// inferred about the nodes that it names, and the facts that those lead to. By
// default it goes to depth 2, and returns at most 100.
func (a *Agent) Knowledge(ctx context.Context, query string, s Scope) (Subgraph, error) {
	q, err := (&SearchQuery{Text: query}).check()
	s.Limit = cmp.Or(s.Limit, knownFacts)
	return a.explore(ctx, s, search.Graph|search.Facts, 2, err, func(r search.Reader, b search.Bounds) Subgraph { return r.Know(q, b) })
}

// Centrality is the most central nodes, first to last.
type Centrality struct {
	Nodes []Node `json:"nodes"`
	// Truncated is true if the graph has more facts than one query may read,
	// about 100,000, so that only those were counted.
	Truncated bool `json:"truncated,omitempty"`
	// Incomplete is as in FactPage.
	Incomplete bool `json:"incomplete,omitempty"`
	// Stale is as in Found.
	Stale bool `json:"possibly_stale,omitempty"`
}

// Central ranks nodes by PageRank over the stated facts, of one predicate unless
// that is empty.
func (a *Agent) Central(ctx context.Context, predicate string, s Scope) (Centrality, error) {
	var outline search.Outline
	g, err := a.explore(ctx, s, search.Graph, 1, optionalName("predicate", &predicate), func(r search.Reader, b search.Bounds) Subgraph {
		outline, s.Limit = r.Outline(predicate, b.Threshold), b.Limit
		return Subgraph{}
	})
	if err != nil {
		return Centrality{}, err
	}
	return Centrality{outline.Central(s.Limit), outline.Truncated, g.Incomplete, g.Stale}, nil
}

type exploration func(search.Reader, search.Bounds) Subgraph

// explore runs a query, unless its scope is wrong or the rest of it was invalid.
func (a *Agent) explore(ctx context.Context, s Scope, parts search.Parts, usualDepth int, invalid error, run exploration) (Subgraph, error) {
	return call(ctx, a, func(*Peer) (g Subgraph, _ error) {
		b, err := s.bounds(usualDepth)
		if err = cmp.Or(invalid, err); err != nil {
			return g, err
		}
		lacks, err := a.consult(ctx, s.Namespace, false, nil, parts, func(r search.Reader) { g = run(r, b) })
		g.Incomplete, g.Stale = lacks.incomplete, lacks.stale
		return g, err
	})
}

// nodeName normalises a name in place, and checks it.
func nodeName(field string, name *string) error {
	*name = crdt.Normalize(*name)
	return crdt.CheckText(field, *name, limits.ObjectBytes)
}

func optionalName(field string, name *string) error {
	if *name == "" {
		return nil
	}
	return nodeName(field, name)
}
