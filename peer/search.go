package peer

import (
	"cmp"
	"context"
	"strings"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/search"
)

// SearchQuery asks for what is most like a text, a vector or both.
type SearchQuery struct {
	Text string
	// Vector is the query's embedding. Without it, the peer's Embedder makes one.
	Vector *crdt.Vector
	// WordsOnly leaves vectors out, so that every hit holds a word of Text or is
	// a turn near one that does.
	WordsOnly bool
	// Namespace may be a pattern. Without it, all that the agent may read is searched.
	Namespace string
	// Skip, if set, leaves out the namespaces that it picks. It must not call the peer.
	Skip func(namespace string) bool
	// Only narrows the search to facts or to memories.
	Only SearchPart
	// Kinds, unless empty, are the only kinds of claim wanted.
	Kinds []string
	// Unstored are ranked with the rest, as if in a namespace with no name.
	Unstored []crdt.Fact
	// Local is as in Query. A pattern implies it.
	Local bool
	// Limit is up to 1,000, and 20 if left out.
	Limit int
}

// SearchPart is one of the two things that a search looks through.
type SearchPart = search.Parts

// The parts.
const (
	Facts    = search.Facts
	Memories = search.Memories
)

// Hit is a current value that a search found, with its Score. A score means
// something only beside the others of the same search.
type Hit = search.Hit

// Found is the result of a search.
type Found struct {
	// Facts are best first.
	Facts []Hit `json:"facts"`
	// TextOnly is true if the peer's Embedder failed, so that only words were compared.
	TextOnly bool `json:"text_only,omitempty"`
	// Incomplete is as in FactPage.
	Incomplete bool `json:"incomplete,omitempty"`
	// Stale is as in FactPage.
	Stale bool `json:"possibly_stale,omitempty"`
}

const (
	searchHits = 20
	readHits   = 100
)

// Search ranks current values by their words, and by their vectors where there
// are any. Case, accents, word order and English inflection do not matter. It
// finds every write that has returned on this peer. The first search of a
// namespace builds its index, which takes several seconds for a million facts.
func (a *Agent) Search(ctx context.Context, q SearchQuery) (Found, error) {
	return call(ctx, a, func(*Peer) (found Found, _ error) {
		query, err := q.check()
		if err != nil {
			return found, err
		}
		if q.Vector == nil && !q.WordsOnly {
			query.Vector, found.TextOnly = a.peer.embedQuery(ctx, q.Text)
		}
		lacks, err := a.consult(ctx, q.Namespace, q.Local, q.Skip, query.In, func(r search.Reader) { found.Facts = r.Search(query) })
		found.Incomplete, found.Stale = lacks.incomplete, lacks.stale
		return found, err
	})
}

func (q *SearchQuery) check() (query search.Query, err error) {
	query = search.Query{Loop: onEveryCore, Text: q.Text, In: cmp.Or(q.Only&(Facts|Memories), Facts|Memories), Kinds: q.Kinds}
	if query.Limit, err = bounded("limit", q.Limit, searchHits, limits.PageItems); err != nil {
		return query, err
	}
	if q.Vector != nil && !q.WordsOnly {
		query.Vector, err = q.Vector, q.Vector.Check()
	}
	if query.Vector == nil || q.Text != "" {
		err = cmp.Or(err, crdt.CheckText("query", strings.TrimSpace(q.Text), limits.QueryBytes))
	}
	for _, fact := range q.Unstored {
		intents, invalid := crdt.Prepare([]crdt.Op{crdt.Write(fact)})
		if invalid != nil {
			return query, invalid
		}
		query.Unstored = append(query.Unstored, intents[0].Content)
	}
	return query, err
}

// bounded returns n, or usual in place of 0.
func bounded(field string, n, usual, most int) (int, error) {
	if n < 0 || n > most {
		return 0, crdt.Invalid(field, "is %d, and must be from 1 to %d", n, most)
	}
	return cmp.Or(n, usual), nil
}

// Read returns the hundred current values in ns that best match query, best
// first, or with an empty query all of them. Search has more options.
func (a *Agent) Read(ctx context.Context, ns, query string) (rows []crdt.Row, _ error) {
	if query == "" {
		return a.Get(ctx, ns, "", "")
	}
	ns, err := crdt.Namespace(ns)
	if err != nil {
		return nil, err
	}
	found, err := a.Search(ctx, SearchQuery{Text: query, Namespace: ns, Limit: readHits})
	for _, hit := range found.Facts {
		rows = append(rows, hit.Row)
	}
	return rows, err
}

// caveats are the reasons why a read may have missed some writes.
type caveats struct{ incomplete, stale bool }

// consult calls read with the indexes of the namespaces that match pattern and
// that the agent may read. Indexes that are far behind catch up in steps, with
// writers let in between. The steps grow, so that writers cannot outrun them.
func (a *Agent) consult(ctx context.Context, pattern string, local bool, skip func(string) bool, parts search.Parts, read func(search.Reader)) (c caveats, _ error) {
	scope, err := acl.ParsePattern("namespace", cmp.Or(pattern, "*"))
	if err != nil {
		return c, err
	}
	var strict *replica.Actor
	catchUp := func() (err error) {
		for budget, done := 2048, false; err == nil && !done; budget += budget / 128 {
			if err := ctx.Err(); err != nil {
				return err
			}
			err = a.peer.replica.Consult(a.actor.Caller(), scope, strict, func(spaces []replica.Readable) {
				var sources []search.Source
				c = caveats{}
				for _, s := range spaces {
					if c.incomplete = c.incomplete || s.Incomplete; s.Facts != nil && (skip == nil || !skip(s.Facts.Namespace())) {
						sources = append(sources, search.Source{Facts: s.Facts, View: s.View, Rules: s.Rules})
						c.stale = c.stale || s.Ordered && strict == nil
					}
				}
				done = a.peer.indexes.Use(sources, parts, budget, read)
			})
		}
		return err
	}
	if ns := string(scope); !local && scope.Exact() && a.peer.replica.Consistency(ns) != acl.Eventual {
		strict = &a.actor
		err = a.inOrder(ctx, ns, "", catchUp)
	} else {
		err = catchUp()
	}
	return c, err
}
