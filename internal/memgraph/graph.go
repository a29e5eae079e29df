package memgraph

import (
	"strconv"

	"github.com/factmesh/factmesh/crdt"
)

// The predicates of an entity's own facts.
const (
	TypePredicate        = "entityType"
	ObservationPredicate = "observation"
)

// Entity is a named thing, and what is known of it.
type Entity struct {
	Name         string   `json:"name" jsonschema:"Its unique name, matched exactly."`
	Type         string   `json:"entityType" jsonschema:"What kind of thing it is, such as person or project."`
	Observations []string `json:"observations" jsonschema:"What is known of it, one short statement each."`
}

// Relation is a directed edge. Neither end has to be an entity.
type Relation struct {
	From string `json:"from" jsonschema:"The name of the entity that it starts at."`
	To   string `json:"to" jsonschema:"The name of the entity that it points to."`
	Type string `json:"relationType" jsonschema:"A verb that reads from the one to the other, such as works_at."`
}

// Graph is entities and relations, each oldest first.
type Graph struct {
	Entities  []Entity   `json:"entities"`
	Relations []Relation `json:"relations"`
}

// Fact is a part of a graph as it is stored.
type Fact struct {
	Subject, Predicate, Object string
	// Many is true if it is added, and false if it is written.
	Many bool
}

// Op returns the operation that claims f.
func (f Fact) Op() crdt.Op {
	fact := crdt.Fact{Subject: f.Subject, Predicate: f.Predicate, Object: f.Object}
	if f.Many {
		return crdt.Add(fact)
	}
	return crdt.Write(fact)
}

// Facts returns the facts of e. Its type comes last, so that an entity whose
// facts span batches does not count as created before it is whole.
func (e Entity) Facts() []Fact {
	facts := make([]Fact, 0, len(e.Observations)+1)
	for _, text := range e.Observations {
		facts = append(facts, observation(e.Name, text))
	}
	return append(facts, Fact{names.encode(e.Name), TypePredicate, texts.encode(e.Type), false})
}

func observation(name, text string) Fact {
	return Fact{names.encode(name), ObservationPredicate, texts.encode(text), true}
}

// Fact returns the fact of r.
func (r Relation) Fact() Fact {
	return Fact{names.encode(r.From), verbs.encode(r.Type), names.encode(r.To), true}
}

// Facts returns the facts of g, in order and each once. Entities that share a
// name become one, with all of their observations and the first type. A further
// type is kept as an added value, which the graph does not show.
func (g Graph) Facts() (facts []Fact) {
	seen, types := map[Fact]bool{}, map[string]string{}
	keep := func(f Fact) {
		if !seen[f] {
			seen[f], facts = true, append(facts, f)
		}
	}
	for _, e := range g.Entities {
		own := e.Facts()
		if first, repeated := types[e.Name]; repeated {
			own[len(own)-1].Many = e.Type != first
		} else {
			types[e.Name] = e.Type
		}
		for _, f := range own {
			keep(f)
		}
	}
	for _, r := range g.Relations {
		keep(r.Fact())
	}
	return facts
}

// An alphabet says which strings a part of a fact can hold as they are. A graph
// allows any, so the others are stored in quotes: the empty one, a name that the
// store would trim or normalise, and a relation named like a predicate in use.
type alphabet func(string) bool

var (
	texts alphabet = func(s string) bool { return s != "" }
	names alphabet = func(s string) bool { return s != "" && s == crdt.Normalize(s) }
	verbs alphabet = func(s string) bool {
		return names(s) && s != TypePredicate && s != ObservationPredicate && !reserved(s)
	}
)

func reserved(predicate string) bool { return crdt.Slot{Predicate: predicate}.IsReserved() }

func (plain alphabet) encode(s string) string {
	if plain(s) && plain.decode(s) == s {
		return s
	}
	return strconv.QuoteToASCII(s)
}

// decode unquotes only what encode would have quoted, so an ordinary quotation
// is stored as it is.
func (plain alphabet) decode(stored string) string {
	if stored == "" || stored[0] != '"' {
		return stored
	}
	s, err := strconv.Unquote(stored)
	if err != nil || plain.encode(s) != stored {
		return stored
	}
	return s
}
