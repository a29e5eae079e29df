package search

import (
	"cmp"
	"slices"

	"github.com/viterin/vek/vek32"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/parallel"
)

// shape is what two vectors must share to be compared.
type shape struct {
	model  string
	values int
}

func shapeOf(v *crdt.Vector) shape { return shape{v.Model, len(v.Values)} }

// vector is a row's. A search compares the query with each one: that is exact,
// needs no second copy, and runs at the speed of memory.
type vector struct {
	values []float32 // the store's own, and nil once dropped
	doc    doc
	scale  float32 // to a length of 1
}

func newVector(d doc, v *crdt.Vector) vector { return vector{v.Values, d, float32(1 / v.Length())} }

func (v *vector) cosine(other *vector) float32 {
	return vek32.Dot(v.values, other.values) * v.scale * other.scale
}

func findVector(list []vector, d doc) (i int, found bool) {
	return slices.BinarySearchFunc(list, d, func(v vector, d doc) int { return cmp.Compare(v.doc, d) })
}

func (c *corpus) enterVector(d doc, v *crdt.Vector) {
	if c.vectors == nil {
		c.vectors = map[shape][]vector{}
	}
	c.vectors[shapeOf(v)] = append(c.vectors[shapeOf(v)], newVector(d, v))
}

func (c *corpus) dropVector(d doc) {
	for _, list := range c.vectors {
		if i, ok := findVector(list, d); ok {
			list[i].values = nil
		}
	}
}

func (c *corpus) renumberVectors(to []doc) {
	for shape, list := range c.vectors {
		list = slices.DeleteFunc(list, func(v vector) bool { return v.values == nil })
		for i := range list {
			list[i].doc = to[list[i].doc]
		}
		if c.vectors[shape] = list; len(list) == 0 {
			delete(c.vectors, shape)
		}
	}
}

// nearest offers best every row that has a vector like the query's, and fills in the
// shelf's cosines. One core cannot draw all that memory can give, so loop shares the
// work out.
func (s *shelf) nearest(query *vector, best *leaders, loop parallel.Loop) {
	const part = 4096
	cosines := s.cosines
	compare := func(n int) {
		for i := n * part; i < min(len(cosines), (n+1)*part); i++ {
			if v := &s.comparable[i]; v.values != nil {
				cosines[i] = v.cosine(query)
			}
		}
	}
	loop.Each((len(cosines)+part-1)/part, compare)
	for i, cosine := range cosines {
		if v := &s.comparable[i]; cosine > best.floor && v.values != nil {
			best.offer(entry{s, v.doc}, cosine)
		}
	}
}
