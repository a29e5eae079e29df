package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// Tier says where a memory is kept, and for how long.
type Tier string

// The tiers.
const (
	Working    Tier = "working"
	ShortTerm  Tier = "short_term"
	LongTerm   Tier = "long_term"
	Collective Tier = "collective"
)

// The types of memory that this package makes. A caller may use any other too.
const (
	// Episodic is the type of a memory that was given none.
	Episodic = "episodic"
	// Procedural is that of an approach which Feedback has heard of.
	Procedural = "procedural"
	// Summary is that of what a Summariser wrote.
	Summary = "summary"
)

// ErrNotFound means that the agent can read no memory with that ID.
var ErrNotFound = errors.New("no such memory")

// Memory is something remembered.
type Memory struct {
	ID      string `json:"id"`
	Content string `json:"content"`
	Type    string `json:"memory_type"`
	Tier    Tier   `json:"tier"`
	// Namespace is empty for a working memory.
	Namespace    string          `json:"namespace,omitempty"`
	Agent        string          `json:"agent"`
	Importance   float64         `json:"importance"`
	Conversation string          `json:"conversation,omitempty"`
	OccurredAt   time.Time       `json:"occurred_at"`
	StoredAt     time.Time       `json:"stored_at"`
	Associations []string        `json:"associations,omitempty"`
	Metadata     json.RawMessage `json:"metadata"`
	// Repeats counts the near-duplicates that were merged into it.
	Repeats int `json:"repeats,omitempty"`
	// Source says where it came from, such as the agent that it was transferred from.
	Source string `json:"source,omitempty"`
	// Claim is the claim that holds it, and DerivedFrom those that it came from.
	Claim       crdt.ID   `json:"claim,omitzero"`
	DerivedFrom []crdt.ID `json:"derived_from,omitempty"`

	vector  *crdt.Vector
	version crdt.Version
}

const shortPredicate = crdt.MemoryPredicate + ":short"

func (m *Memory) predicate() string {
	if m.Tier == ShortTerm {
		return shortPredicate
	}
	return crdt.MemoryPredicate
}

// envelope is the metadata of a memory's claim. The index reads its last two fields.
type envelope struct {
	Importance   float64         `json:"importance"`
	StoredMicros int64           `json:"stored"`
	Repeats      int             `json:"repeats,omitempty"`
	Associations []string        `json:"associations,omitempty"`
	Metadata     json.RawMessage `json:"metadata,omitempty"`
}

func (m *Memory) fact() crdt.Fact {
	// Only metadata could fail to encode, and Store has checked it.
	metadata, _ := json.Marshal(envelope{m.Importance, m.StoredAt.UnixMicro(), m.Repeats, m.Associations, m.Metadata})
	return crdt.Fact{
		Subject: m.ID, Predicate: m.predicate(), Object: m.Content, Vector: m.vector,
		Kind: m.Type, Source: m.Source, ObservedAt: m.OccurredAt, Conversation: m.Conversation,
		DerivedFrom: m.DerivedFrom, Metadata: metadata,
	}
}

// fromRow reads a memory. Any writer can make such a claim, so what it lacks or
// has wrong takes the default.
func fromRow(row *crdt.Row) Memory {
	e := envelope{Importance: usualImportance, StoredMicros: row.Time.UnixMicro()}
	_ = json.Unmarshal(row.Metadata, &e)
	m := Memory{
		ID: row.Subject, Content: row.Object, Type: row.Kind, Tier: lasting(row.Namespace), Namespace: row.Namespace, Agent: row.Agent,
		Importance: min(max(e.Importance, 0), 1), Conversation: row.Conversation, OccurredAt: row.ObservedAt,
		StoredAt: time.UnixMicro(min(max(e.StoredMicros, 0), lastMicro)).UTC(), Associations: e.Associations, Metadata: e.Metadata,
		Repeats: min(max(e.Repeats, 0), 1<<30), Source: row.Source, Claim: row.ID, DerivedFrom: row.DerivedFrom,
		vector: row.Vector, version: row.Version,
	}
	if len(m.Metadata) == 0 || m.Metadata[0] != '{' {
		m.Metadata = json.RawMessage("{}")
	}
	switch {
	case row.Namespace == "":
		m.Tier = Working
	case row.Predicate == shortPredicate:
		m.Tier = ShortTerm
	}
	return m
}

// lastMicro is the last time that JSON can hold.
var lastMicro = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC).UnixMicro()

func byID(a, b Memory) int { return cmp.Compare(a.ID, b.ID) }

// list returns the memories that q selects.
func list(ctx context.Context, a *peer.Agent, q peer.Query) (all []Memory, _ error) {
	// In pages, so that writers get in between.
	for q.Limit = limits.PageItems; ; {
		page, err := a.List(ctx, q)
		if err != nil {
			return nil, err
		}
		for i := range page.Facts {
			if row := &page.Facts[i]; row.Dispute == "" {
				all = append(all, fromRow(row))
			}
		}
		if q.Cursor = page.Next; q.Cursor == "" {
			return all, nil
		}
	}
}

// reload returns m as it is now, with its vector.
func reload(ctx context.Context, a *peer.Agent, m Memory) (Memory, error) {
	found, err := list(ctx, a, peer.Query{Namespace: m.Namespace, Subject: m.ID, Predicate: m.predicate(), Vectors: true})
	if err != nil || len(found) == 0 {
		return Memory{}, cmp.Or(err, notFound(m.ID))
	}
	return found[0], nil
}

func notFound(id string) error { return fmt.Errorf("%w: %.60q", ErrNotFound, id) }

// put returns what stores a new memory with the right that the agent has.
func put(ctx context.Context, a *peer.Agent, m *Memory) crdt.Op {
	if a.Authorize(ctx, acl.Write, m.Namespace) != nil && a.Authorize(ctx, acl.Append, m.Namespace) == nil {
		return crdt.Add(m.fact())
	}
	return crdt.Write(m.fact())
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
