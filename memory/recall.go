package memory

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// Query asks for memories. Only Text, or Vector, is needed.
type Query struct {
	Text string `json:"query"`
	// TopK is how many to return: up to 1,000, and 10 if left out.
	TopK int `json:"top_k,omitempty"`
	// Namespace may be a pattern. Without it the agent's own tiers are searched,
	// and every namespace that it may read but other agents' own.
	Namespace string       `json:"namespace,omitempty"`
	Types     []string     `json:"memory_types,omitempty"`
	Vector    *crdt.Vector `json:"vector,omitempty"`
}

// Recalled is a memory that a query found.
type Recalled struct {
	Memory
	// Score means something only beside the others of the same query.
	Score float64 `json:"score"`
	Record
}

// Recollection is the result of a query.
type Recollection struct {
	// Memories are best first.
	Memories []Recalled `json:"memories"`
	// TextOnly, Incomplete and Stale are as in peer.Found.
	TextOnly   bool `json:"text_only,omitempty"`
	Incomplete bool `json:"incomplete,omitempty"`
	Stale      bool `json:"possibly_stale,omitempty"`
}

const (
	usualTopK = 10
	// spare is how many more than TopK are weighed, which the rest of the score
	// may lift past more relevant ones.
	spare = 40
	// The best few memories pass a share of their relevance to their associates.
	associating, associateShare = 3, 0.4
	// Importance and freshness each move a score by at most this share.
	importanceShare, freshnessShare = 0.4, 0.2
)

// Retrieve returns the memories that best answer q, and counts that as a use of
// each. It ranks by relevance, association, importance, a forgetting curve, and
// the success of the tasks that a memory was used for.
func (b *Bank) Retrieve(ctx context.Context, a *peer.Agent, q Query) (Recollection, error) {
	topK, err := checkTopK(q.TopK)
	if err != nil {
		return Recollection{}, err
	}
	search := peer.SearchQuery{Text: q.Text, Vector: q.Vector, Namespace: q.Namespace, Limit: min(topK+spare, limits.PageItems)}
	for _, kind := range q.Types {
		search.Kinds = append(search.Kinds, crdt.Normalize(kind))
	}
	found, how, err := b.find(ctx, a, search)
	if err == nil {
		found, err = b.associate(ctx, a, search, found)
	}
	if err != nil {
		return Recollection{}, err
	}
	own, now := b.mindOf(a), a.Now()
	for i := range found {
		r := &found[i]
		if r.Record, err = recordOf(ctx, a, &r.Memory); err != nil {
			return Recollection{}, err
		}
		r.Score *= (1 - importanceShare*(1-r.Importance)) * (1 - freshnessShare*(1-b.freshness(own, &r.Memory, now))) * (0.5 + r.SuccessRate)
	}
	slices.SortStableFunc(found, func(x, y Recalled) int { return cmp.Compare(y.Score, x.Score) })
	found = found[:min(len(found), topK)]
	for i := range found {
		own.recall(found[i].ID, now)
	}
	return Recollection{found, how.TextOnly, how.Incomplete, how.Stale}, nil
}

func checkTopK(k int) (int, error) {
	if k < 0 || k > limits.PageItems {
		return 0, crdt.Invalid("top_k", "is %d, and must be from 1 to %d", k, limits.PageItems)
	}
	return cmp.Or(k, usualTopK), nil
}

// freshness is the forgetting curve. It halves with each half-life since the
// memory was stored or recalled, and every recall lengthens that half-life.
func (b *Bank) freshness(own *mind, m *Memory, now time.Time) float64 {
	u := own.useOf(m.ID)
	idle := max(min(now.Sub(m.StoredAt), now.Sub(u.last)), 0)
	return math.Exp2(-float64(idle) / float64(b.config.HalfLife) / float64(1+u.count))
}

// find searches the memories, with their relevance as Score.
func (b *Bank) find(ctx context.Context, a *peer.Agent, q peer.SearchQuery) (found []Recalled, _ peer.Found, _ error) {
	own, now, home := b.mindOf(a), a.Now(), a.Home()
	if q.Only = peer.Memories; q.Namespace == "" {
		q.Skip = func(ns string) bool { return ns != home && acl.IsHome(ns) }
		// A token that may not read the agent's namespace has no working memory either.
		working, _ := b.Holding(ctx, a, Working)
		for i := range working {
			q.Unstored = append(q.Unstored, working[i].fact())
		}
	}
	result, err := a.Search(ctx, q)
	place := map[string]int{} // A transfer leaves one memory in two namespaces.
	for _, hit := range result.Facts {
		m := fromRow(&hit.Row)
		if m.Tier == Working {
			m.Agent = a.Name()
		}
		switch i, seen := place[m.ID]; {
		case hit.Dispute != "" || b.lapsed(own, &m, now):
		case !seen:
			place[m.ID], found = len(found), append(found, Recalled{Memory: m, Score: hit.Score})
		case m.Namespace == home:
			found[i].Memory = m
		}
	}
	return found, result, err
}

// associate adds to found the memories linked with its best few.
func (b *Bank) associate(ctx context.Context, a *peer.Agent, q peer.SearchQuery, found []Recalled) ([]Recalled, error) {
	best := slices.Clone(found[:min(len(found), associating)])
	if len(best) == 0 {
		return found, nil
	}
	var text strings.Builder
	for _, r := range best {
		for _, word := range append([]string{r.ID}, r.Associations...) {
			if text.Len()+len(word) < limits.QueryBytes {
				text.WriteString(word + " ")
			}
		}
	}
	q.Text, q.Vector, q.WordsOnly, q.Limit = cmp.Or(strings.TrimSpace(text.String()), "-"), nil, true, spare
	others, _, err := b.find(ctx, a, q)
	for _, other := range others {
		i := slices.IndexFunc(best, func(r Recalled) bool { return linked(&r.Memory, &other.Memory) })
		if i < 0 {
			continue
		}
		// An associate follows the memory that led to it, and never passes it.
		lift := func(score float64) float64 { return score + associateShare*max(best[i].Score-score, 0) }
		if at := slices.IndexFunc(found, func(r Recalled) bool { return r.ID == other.ID }); at >= 0 {
			found[at].Score = lift(found[at].Score)
		} else {
			found = append(found, Recalled{Memory: other.Memory, Score: lift(0)})
		}
	}
	return found, err
}

// linked reports whether one memory names the other, or they share a keyword.
func linked(a, b *Memory) bool {
	return a.ID != b.ID && (slices.Contains(b.Associations, a.ID) || slices.ContainsFunc(a.Associations, func(word string) bool {
		return word == b.ID || slices.ContainsFunc(b.Associations, func(other string) bool { return strings.EqualFold(word, other) })
	}))
}
