package memgraph

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/btree"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/factmesh/factmesh/crdt"
)

// place orders claims by age, alike on every peer.
type place struct {
	_      struct{} `cbor:",toarray"`
	Micros int64
	ID     crdt.ID
}

func (p *place) compare(q *place) int {
	if p.Micros != q.Micros {
		return cmp.Compare(p.Micros, q.Micros)
	}
	return p.ID.Compare(q.ID)
}

// claim is a current value, as it is stored.
type claim struct {
	Fact
	place
}

func byAge(a, b *node) int { return a.compare(&b.place) }

type edge struct {
	Relation
	*claim
}

// node is all the facts of one subject.
type node struct {
	name string
	// place is that of the type, or else of the oldest claim.
	place
	// predicates are those of every slot, disputed ones too.
	predicates   []string
	kind         *claim
	observations []*claim
	out          []edge
	// folded is the entity's texts in lower case, joined by a byte that
	// UTF-8 does not use, so that no match spans two.
	folded string
	// listed is its number in Index.substrings.
	listed uint32
}

// isEntity is true without a type, too: an observation survives a concurrent
// deletion of its entity, and must not be hidden.
func (n *node) isEntity() bool { return n != nil && (n.kind != nil || len(n.observations) > 0) }

func (n *node) entityType() string {
	if n.kind == nil {
		return ""
	}
	return texts.decode(n.kind.Object)
}

// Index is the graph in one namespace. It is not safe for concurrent use.
type Index struct {
	nodes map[string]*node
	order *btree.BTreeG[*node]
	// edges are ordered by their far end first.
	edges *btree.BTreeG[edge]
	// substrings is nil until a search needs it.
	substrings *substrings
	lower      cases.Caser
}

// NewIndex returns the index of rows, which are all of a namespace's, in the
// order that a read gives.
func NewIndex(rows []crdt.Row) *Index {
	unlocked := btree.Options{NoLocks: true}
	x := &Index{
		nodes: map[string]*node{},
		order: btree.NewBTreeGOptions(func(a, b *node) bool { return a.compare(&b.place) < 0 }, unlocked),
		edges: btree.NewBTreeGOptions(func(a, b edge) bool {
			return cmp.Or(strings.Compare(a.To, b.To), strings.Compare(a.From, b.From), strings.Compare(a.Type, b.Type), a.compare(&b.place)) < 0
		}, unlocked),
		lower: cases.Lower(language.Und),
	}
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].Subject == rows[0].Subject {
			n++
		}
		x.Set(rows[0].Subject, rows[:n])
		rows = rows[n:]
	}
	return x
}

// FromRows returns the graph in rows, which are as for NewIndex.
func FromRows(rows []crdt.Row) Graph {
	x := NewIndex(rows)
	return x.page(x.everything(), cursor{}, math.MaxInt).Graph
}

// Empty reports whether x holds nothing.
func (x *Index) Empty() bool { return len(x.nodes) == 0 }

// Set replaces what x holds of a subject by its current rows.
func (x *Index) Set(subject string, rows []crdt.Row) {
	n := &node{name: names.decode(subject)}
	if old := x.nodes[n.name]; old != nil {
		delete(x.nodes, n.name)
		x.order.Delete(old)
		if x.substrings != nil && !x.substrings.remove(old) {
			x.substrings = nil
		}
		for _, e := range old.out {
			x.edges.Delete(e)
		}
	}
	claims := make([]*claim, 0, len(rows))
	for i := range rows {
		if reserved(rows[i].Predicate) {
			continue
		}
		shown := &rows[i].Claim
		if rows[i].Dispute != "" && len(rows[i].Rivals) > 0 {
			shown = &rows[i].Rivals[0].Claim // It only gives the row a place.
		}
		claims = append(claims, &claim{Fact{subject, rows[i].Predicate, rows[i].Object, rows[i].Many}, place{Micros: shown.Time.UnixMicro(), ID: shown.ID}})
		n.predicates = append(n.predicates, rows[i].Predicate)
	}
	if len(claims) == 0 {
		return
	}
	n.predicates = slices.Compact(n.predicates)
	slices.SortFunc(claims, func(a, b *claim) int { return a.compare(&b.place) })
	n.place = claims[0].place
	for _, c := range claims {
		switch {
		case c.Predicate == TypePredicate:
			if n.kind == nil || !c.Many {
				n.kind, n.place = c, c.place
			}
		case c.Object == "": // No claim stands.
		case c.Predicate == ObservationPredicate:
			n.observations = append(n.observations, c)
		default:
			e := edge{Relation{n.name, names.decode(c.Object), verbs.decode(c.Predicate)}, c}
			n.out = append(n.out, e)
			x.edges.Set(e)
		}
	}
	if n.isEntity() {
		parts := []string{x.lower.String(n.name), x.lower.String(n.entityType())}
		for _, c := range n.observations {
			parts = append(parts, x.lower.String(texts.decode(c.Object)))
		}
		n.folded = strings.Join(parts, "\xff")
	}
	x.nodes[n.name] = n
	x.order.Set(n)
	if x.substrings != nil {
		x.substrings.add(n)
	}
}

var oldest = &claim{Micros: math.MinInt64}

// edgesFrom yields edges in order, starting at r, for as long as they fit.
func (x *Index) edgesFrom(r Relation, fits func(Relation) bool) iter.Seq[edge] {
	return func(yield func(edge) bool) {
		x.edges.Ascend(edge{r, oldest}, func(e edge) bool { return fits(e.Relation) && yield(e) })
	}
}

// into yields the edges that point to name.
func (x *Index) into(name string) iter.Seq[edge] {
	return x.edgesFrom(Relation{To: name}, func(r Relation) bool { return r.To == name })
}

// matching yields the edges that read as r.
func (x *Index) matching(r Relation) iter.Seq[edge] {
	return x.edgesFrom(r, func(other Relation) bool { return other == r })
}
