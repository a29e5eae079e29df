package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/factmesh/factmesh/crdt"
)

// Node is a subject or an object, with its place in the graph.
type Node struct {
	Name string `json:"name"`
	// Rank is its PageRank, with edges weighted by confidence. All sum to 1.
	Rank float64 `json:"rank"`
	// In and Out count the facts that have it as object, and as subject.
	In  int `json:"in"`
	Out int `json:"out"`
}

// Outline is the shape of a graph. It holds on to no store, so it can be ranked
// while writers go on.
type Outline struct {
	// Truncated is true if it has only the facts that one query may read.
	Truncated bool
	nodes     []Node
	arcs      []arc
}

type arc struct {
	from, to int
	weight   float64
}

// Outline returns the shape of the stated facts, of one predicate or of all.
func (r Reader) Outline(predicate string, threshold float64) (o Outline) {
	x := newExplorer(Bounds{Threshold: threshold})
	numbers := map[string]int{}
	number := func(name string) int {
		n, ok := numbers[name]
		if !ok {
			n = len(o.nodes)
			numbers[name], o.nodes = n, append(o.nodes, Node{Name: name})
		}
		return n
	}
	for s := range x.stated(r, Triple{Predicate: predicate}) {
		a := arc{number(s.Subject), number(crdt.Normalize(s.Object)), s.Confidence}
		o.nodes[a.from].Out++
		o.nodes[a.to].In++
		o.arcs = append(o.arcs, a)
	}
	o.Truncated = x.Truncated
	return o
}

const (
	damping = 0.85
	// rounds brings the error below a billionth, which is what ranks are given to.
	rounds = 140
)

// Central returns the most central nodes first.
func (o *Outline) Central(limit int) []Node {
	n := len(o.nodes)
	leaving, rank, next := make([]float64, n), slices.Repeat([]float64{1 / float64(n)}, n), make([]float64, n)
	for _, a := range o.arcs {
		leaving[a.from] += a.weight
	}
	for range rounds {
		scattered := 1.0 // whatever does not follow an edge
		clear(next)
		for _, a := range o.arcs {
			if a.weight > 0 {
				flow := damping * rank[a.from] * a.weight / leaving[a.from]
				next[a.to], scattered = next[a.to]+flow, scattered-flow
			}
		}
		for i := range rank {
			rank[i] = next[i] + scattered/float64(n)
		}
	}
	nodes := slices.Clone(o.nodes)
	for i := range nodes {
		nodes[i].Rank = math.Round(rank[i]*1e9) / 1e9
	}
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(b.Rank, a.Rank), b.In+b.Out-a.In-a.Out, cmp.Compare(a.Name, b.Name))
	})
	return nodes[:min(n, limit)]
}
