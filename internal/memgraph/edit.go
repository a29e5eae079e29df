package memgraph

import (
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Edit plans one change to an Index, and leaves it as it is. Ops then makes the change.
type Edit struct {
	index   *Index
	earlier []delta.ID
	// Ops are the operations that the change still needs.
	Ops []crdt.Op
}

// Edit begins a plan. earlier are the deltas that a previous try of the same
// change wrote: what they hold is reported as new, and is not written again.
func (x *Index) Edit(earlier ...delta.ID) *Edit { return &Edit{index: x, earlier: earlier} }

// old reports whether c was there before the change.
func (e *Edit) old(c *claim) bool { return c != nil && !slices.Contains(e.earlier, c.ID.Delta) }

// CreateEntities creates those whose names are free, and returns them as they
// will read.
func (e *Edit) CreateEntities(entities []Entity) []Entity {
	var fresh Graph
	held := map[Fact]bool{}
	for _, entity := range entities {
		n := e.index.nodes[entity.Name]
		if n != nil && e.old(n.kind) {
			continue
		}
		if fresh.Entities = append(fresh.Entities, entity); n != nil {
			for _, c := range append(slices.Clip(n.observations), n.kind) {
				if c != nil {
					held[c.Fact] = true
				}
			}
		}
	}
	var created []Entity
	observed := map[string][]string{}
	for _, f := range fresh.Facts() {
		if !held[f] {
			e.Ops = append(e.Ops, f.Op())
		}
		if name := names.decode(f.Subject); f.Predicate == ObservationPredicate {
			observed[name] = append(observed[name], texts.decode(f.Object))
		} else if !f.Many {
			created = append(created, Entity{Name: name, Type: texts.decode(f.Object)})
		}
	}
	for i := range created {
		created[i].Observations = observed[created[i].Name]
	}
	return created
}

// CreateRelations creates those that are not there, and returns them.
func (e *Edit) CreateRelations(relations []Relation) (created []Relation) {
	seen := map[Relation]bool{}
	for _, r := range relations {
		there := slices.Collect(e.index.matching(r))
		if seen[r] || len(there) > 0 && e.old(there[0].claim) {
			continue
		}
		if seen[r], created = true, append(created, r); len(there) == 0 {
			e.Ops = append(e.Ops, r.Fact().Op())
		}
	}
	return created
}

// Observations are statements about one entity.
type Observations struct {
	Name  string
	Texts []string
}

// AddObservations adds those that are not there, and returns them, one list for
// each given. It fails if an entity is missing.
func (e *Edit) AddObservations(lists []Observations) ([]Observations, error) {
	added := make([]Observations, len(lists))
	// known is false for what an earlier try wrote, and true once it is no news.
	known, loaded := map[Fact]bool{}, map[*node]bool{}
	for i, list := range lists {
		n := e.index.nodes[list.Name]
		if !n.isEntity() {
			return nil, fmt.Errorf("entity %.200q not found, so nothing was added: create it first", list.Name)
		}
		if !loaded[n] {
			loaded[n] = true
			for _, c := range n.observations {
				known[Fact{c.Subject, c.Predicate, c.Object, true}] = e.old(c)
			}
		}
		added[i].Name = list.Name
		for _, text := range list.Texts {
			f := observation(list.Name, text)
			old, held := known[f]
			if !old {
				known[f], added[i].Texts = true, append(added[i].Texts, text)
			}
			if !held {
				e.Ops = append(e.Ops, f.Op())
			}
		}
	}
	return added, nil
}

// DeleteEntities deletes all that is said of each name, and every relation to it.
func (e *Edit) DeleteEntities(list []string) {
	gone := map[string]bool{}
	list = slices.DeleteFunc(slices.Clone(list), func(name string) (repeated bool) {
		repeated, gone[name] = gone[name], true
		return repeated
	})
	var incoming []*claim
	for _, name := range list {
		for in := range e.index.into(name) {
			if !gone[in.From] {
				incoming = append(incoming, in.claim)
			}
		}
		if n := e.index.nodes[name]; n != nil {
			for _, predicate := range n.predicates {
				e.Ops = append(e.Ops, crdt.Delete(names.encode(name), predicate))
			}
		}
	}
	e.remove(incoming)
}

// DeleteObservations deletes those that are there.
func (e *Edit) DeleteObservations(lists []Observations) {
	gone, nodes := map[[2]string]bool{}, map[*node]bool{}
	for _, list := range lists {
		for _, text := range list.Texts {
			gone[[2]string{list.Name, text}] = true
		}
	}
	var claims []*claim
	for _, list := range lists {
		if n := e.index.nodes[list.Name]; n != nil && !nodes[n] {
			nodes[n] = true
			for _, c := range n.observations {
				if gone[[2]string{n.name, texts.decode(c.Object)}] {
					claims = append(claims, c)
				}
			}
		}
	}
	e.remove(claims)
}

// DeleteRelations deletes those that are there.
func (e *Edit) DeleteRelations(relations []Relation) {
	var claims []*claim
	for _, r := range relations {
		for there := range e.index.matching(r) {
			claims = append(claims, there.claim)
		}
	}
	e.remove(claims)
}

// remove takes out claims. One that was written rather than added goes only with
// its whole slot, so the values beside it are added again.
func (e *Edit) remove(claims []*claim) {
	gone := map[*claim]bool{}
	var written []*claim
	for _, c := range claims {
		switch {
		case gone[c]:
		case c.Many:
			e.Ops = append(e.Ops, crdt.Remove(c.Subject, c.Predicate, c.Object))
		default:
			written = append(written, c)
		}
		gone[c] = true
	}
	for _, c := range written {
		e.Ops = append(e.Ops, crdt.Delete(c.Subject, c.Predicate))
		n := e.index.nodes[names.decode(c.Subject)]
		beside := slices.Clone(n.observations)
		for _, out := range n.out {
			beside = append(beside, out.claim)
		}
		for _, other := range beside {
			if other.Predicate == c.Predicate && !gone[other] {
				e.Ops = append(e.Ops, other.Op())
			}
		}
	}
}
