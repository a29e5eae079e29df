package memgraph

import (
	"encoding/base64"
	"iter"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// Page is part of a graph. A relation is on the page of the first of its two ends,
// From before To, that was selected. An entity that does not fit goes on at the
// top of the next page, with the rest of its observations.
type Page struct {
	Graph
	// Next is the cursor of the next page, or empty after the last.
	Next string
}

// cursor is the node that a page begins with, and how many of its observations
// and relations are on earlier pages. Changes to other nodes do not move it.
type cursor struct {
	_  struct{} `cbor:",toarray"`
	At *place
	// Extra counts from 1 among a selection's extras, where At is of no use.
	Extra, Done uint32
}

// selection is the nodes that a read returns.
type selection struct {
	// has picks nodes, which come oldest first. within, if set, holds them all,
	// in that order, and saves looking at the others.
	has    func(*node) bool
	within []*node
	// extras follow those, in their own order.
	extras []*node
}

func (x *Index) everything() selection { return selection{has: func(*node) bool { return true }} }

// Read returns a page of the whole graph.
func (x *Index) Read(after string) (Page, error) { return x.resume(x.everything(), after) }

// Open returns a page of the named entities, and the relations that touch them.
func (x *Index) Open(wanted []string, after string) (Page, error) {
	picked, within := map[*node]bool{}, []*node{}
	for _, name := range wanted {
		if n := x.nodes[name]; n.isEntity() && !picked[n] {
			picked[n], within = true, append(within, n)
		}
	}
	slices.SortFunc(within, byAge)
	return x.resume(selection{has: func(n *node) bool { return picked[n] }, within: within}, after)
}

// Search is Open for the entities that hold query, in any case, in their name,
// their type or one observation. If there are fewer than limits.GraphHits, it
// fills up from the subjects that ranked returns, best first.
func (x *Index) Search(query, after string, ranked func() ([]string, error)) (Page, error) {
	query = x.lower.String(query)
	s := selection{has: func(n *node) bool { return n.folded != "" && strings.Contains(n.folded, query) }}
	if x.substrings == nil {
		x.substrings = new(substrings)
		for n := range x.order.Scan {
			x.substrings.add(n)
		}
	}
	if nodes, ok := x.substrings.candidates(query); ok {
		s.within = append([]*node{}, slices.DeleteFunc(nodes, func(n *node) bool { return !s.has(n) })...)
		slices.SortFunc(s.within, byAge)
	}
	few := []*node{}
	for n := range x.walk(s, cursor{}) {
		if few = append(few, n); len(few) == limits.GraphHits {
			break
		}
	}
	if len(few) < limits.GraphHits {
		subjects, err := ranked()
		if err != nil {
			return Page{}, err
		}
		for _, subject := range subjects {
			n := x.nodes[names.decode(subject)]
			if n.isEntity() && !s.has(n) && !slices.Contains(s.extras, n) && len(few)+len(s.extras) < limits.GraphHits {
				s.extras = append(s.extras, n)
			}
		}
		s.within = few
	}
	return x.resume(s, after)
}

func (x *Index) resume(s selection, after string) (Page, error) {
	var from cursor
	if after != "" {
		raw, err := base64.RawURLEncoding.DecodeString(after)
		if err != nil || wire.Unmarshal(raw, &from) != nil || from.At == nil {
			return Page{}, crdt.Invalid("cursor", "is not the next of a result: copy it whole, or leave it out to start again")
		}
	}
	return x.page(s, from, limits.ToolResultBytes), nil
}

// walk yields the nodes of s at and after from, each with its number as an extra.
func (x *Index) walk(s selection, from cursor) iter.Seq2[*node, uint32] {
	return func(yield func(*node, uint32) bool) {
		more := true
		visit := func(n *node) bool {
			more = !s.has(n) || from.At != nil && n.compare(from.At) < 0 || yield(n, 0)
			return more
		}
		switch {
		case from.Extra > 0:
		case s.within != nil:
			slices.Values(s.within)(visit)
		case from.At != nil:
			x.order.Ascend(&node{place: *from.At}, visit)
		default:
			x.order.Scan(visit)
		}
		for i := max(from.Extra, 1); more && int(i) <= len(s.extras); i++ {
			more = yield(s.extras[i-1], i)
		}
	}
}

// What JSON spends on each part, besides its text.
const (
	entityBytes      = len(`{"name":"","entityType":"","observations":[]},`)
	observationBytes = len(`"",`)
	relationBytes    = len(`{"from":"","to":"","relationType":""},`)
)

// page returns about room bytes of s, and always something.
func (x *Index) page(s selection, from cursor, room int) (p Page) {
	p.Graph = Graph{[]Entity{}, []Relation{}}
	var edges []edge
	for n, extra := range x.walk(s, from) {
		next := cursor{At: &n.place, Extra: extra}
		if from.At != nil && *from.At == n.place {
			next.Done = from.Done
		}
		own := slices.Clip(n.out)
		for e := range x.into(n.name) {
			if start := x.nodes[e.From]; !s.has(start) && !slices.Contains(s.extras, start) {
				own = append(own, e)
			}
		}
		// A node is split only if no page could hold it.
		if room <= 0 || len(p.Entities)+len(edges) > 0 && n.bytes(own) > room {
			p.Next = next.String()
			break
		}
		entity, parts := Entity{n.name, n.entityType(), []string{}}, len(n.observations)+len(own)
		left := room - entityBytes - len(entity.Name) - len(entity.Type)
		for first := next.Done; int(next.Done) < parts && (left > 0 || next.Done == first); next.Done++ {
			if i := int(next.Done) - len(n.observations); i >= 0 {
				edges, left = append(edges, own[i]), left-own[i].bytes()
			} else {
				text := texts.decode(n.observations[next.Done].Object)
				entity.Observations, left = append(entity.Observations, text), left-observationBytes-len(text)
			}
		}
		if room = left; n.isEntity() {
			p.Entities = append(p.Entities, entity)
		}
		if int(next.Done) < parts {
			p.Next = next.String()
			break
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return a.compare(&b.place) })
	for _, e := range edges {
		p.Relations = append(p.Relations, e.Relation)
	}
	return p
}

func (n *node) bytes(edges []edge) int {
	size := entityBytes + len(n.name) + len(n.entityType())
	for _, c := range n.observations {
		size += observationBytes + len(c.Object)
	}
	for _, e := range edges {
		size += e.bytes()
	}
	return size
}

func (e edge) bytes() int { return relationBytes + len(e.From) + len(e.To) + len(e.Type) }

func (c cursor) String() string { return base64.RawURLEncoding.EncodeToString(wire.Marshal(c)) }
