package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// Note is something to remember. Only Content is needed.
type Note struct {
	Content string `json:"content"`
	// Importance runs from 0 to 1, and picks the tier unless Tier or Namespace
	// does. With none of the three, the memory is long-term.
	Importance *float64 `json:"importance,omitempty"`
	Tier       Tier     `json:"tier,omitempty"`
	Type       string   `json:"memory_type,omitempty"`
	// Namespace keeps it there for good, whatever its importance.
	Namespace string `json:"namespace,omitempty"`
	// Conversation makes it a turn, which its neighbours help to find. Turns go
	// by OccurredAt, which is now if left out, and then by when they were stored.
	Conversation string    `json:"conversation,omitempty"`
	OccurredAt   time.Time `json:"occurred_at,omitzero"`
	// Associations are keywords, and the IDs of related memories.
	Associations []string `json:"associations,omitempty"`
	// Metadata is a JSON object. Its text values are searched, and "speaker"
	// says who said it.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Vector   *crdt.Vector    `json:"vector,omitempty"`
	// IdempotencyKey makes a long-term or collective note safe to store again.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// Source says where it came from. A governed namespace approves none without.
	Source string `json:"source,omitempty"`
}

// Stored says where a note went.
type Stored struct {
	ID        string `json:"id"`
	Tier      Tier   `json:"tier"`
	Namespace string `json:"namespace,omitempty"`
	// TextOnly is as in crdt.Result.
	TextOnly bool `json:"text_only,omitempty"`
	// Proposal is set in a governed namespace, where it is not recalled until
	// this record is approved.
	Proposal crdt.ID `json:"proposal,omitzero"`
}

const usualImportance = 0.5

// Store remembers a note. Unless it is a working memory, it is on disk on return.
func (b *Bank) Store(ctx context.Context, a *peer.Agent, n Note) (Stored, error) {
	m, err := b.compose(a, &n)
	if err != nil {
		return Stored{}, err
	}
	if n.IdempotencyKey != "" {
		if id, err := storedUnder(ctx, a, &m, n.IdempotencyKey); err != nil {
			return Stored{}, err
		} else if id != "" {
			return Stored{ID: id, Tier: m.Tier, Namespace: m.Namespace}, nil
		}
	}
	var result crdt.Result
	if own := b.mindOf(a); m.Tier == Working || m.Tier == ShortTerm {
		result, err = b.admit(ctx, a, own, m)
	} else {
		result, err = a.Do(ctx, m.Namespace, put(ctx, a, &m).With(crdt.IdempotencyKey(n.IdempotencyKey)))
	}
	if err != nil {
		return Stored{}, err
	}
	stored := Stored{ID: m.ID, Tier: m.Tier, Namespace: m.Namespace, TextOnly: result.TextOnly}
	if result.Record != nil {
		stored.Proposal = result.ID
	}
	return stored, nil
}

// storedUnder returns the ID that an earlier try gave m, or "". Each try makes its
// own ID and time, so the store cannot tell that they are the same.
func storedUnder(ctx context.Context, a *peer.Agent, m *Memory, key string) (string, error) {
	if m.Tier == Working || m.Tier == ShortTerm {
		return "", crdt.Invalid("idempotency_key", "is for memories that are kept for good, and this one is %s", m.Tier)
	}
	claim, err := a.Keyed(ctx, m.Namespace, key)
	if err != nil || claim == (crdt.ID{}) {
		return "", err
	}
	for q := (peer.EventQuery{Namespace: m.Namespace, Agent: a.Key().String(), Reverse: true, Limit: limits.PageItems}); ; {
		page, err := a.Events(ctx, q)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(page.Events, func(e crdt.Event) bool { return e.ID == claim && e.Object == m.Content }); i >= 0 {
			return page.Events[i].Subject, nil
		}
		if q.Cursor = page.Next; q.Cursor == "" {
			return "", crdt.Invalid("idempotency_key", "was already used for another operation: use a new key")
		}
	}
}

// compose returns the memory that a makes of a note.
func (b *Bank) compose(a *peer.Agent, n *Note) (Memory, error) {
	now := a.Now().UTC().Truncate(time.Microsecond)
	m, err := n.memory(b.newID(now), now)
	if m.Agent = a.Name(); err == nil {
		b.place(a, n, &m)
	}
	return m, err
}

// Check returns what is wrong with n, or nil.
func (n *Note) Check() error {
	_, err := n.memory("m", time.Time{})
	return err
}

// memory has a tier and a namespace only where the note gives them.
func (n *Note) memory(id string, now time.Time) (m Memory, err error) {
	m = Memory{
		ID: id, Content: n.Content, Type: cmp.Or(crdt.Normalize(n.Type), Episodic),
		Tier:       Tier(strings.ReplaceAll(strings.ToLower(string(n.Tier)), "-", "_")),
		Importance: *cmp.Or(n.Importance, new(usualImportance)), Conversation: crdt.Normalize(n.Conversation),
		OccurredAt: n.OccurredAt.UTC(), StoredAt: now, Metadata: slices.Clone(n.Metadata), Source: n.Source,
	}
	if n.OccurredAt.IsZero() {
		m.OccurredAt = now
	}
	if string(m.Metadata) == "null" {
		m.Metadata = nil
	}
	if n.Vector != nil {
		m.vector = &crdt.Vector{Model: n.Vector.Model, Values: slices.Clone(n.Vector.Values)}
	}
	if !(0 <= m.Importance && m.Importance <= 1) {
		return m, crdt.Invalid("importance", "is %v, and must be from 0 to 1", m.Importance)
	}
	err = cmp.Or(
		crdt.CheckText("content", strings.TrimSpace(n.Content), limits.ObjectBytes), crdt.CheckLabel("memory_type", m.Type),
		crdt.CheckSize("associations", len(n.Associations), limits.Associations, "items"),
		valid(crdt.Fact{Subject: m.ID, Predicate: m.predicate(), Object: "-", Metadata: m.Metadata}),
	)
	for _, word := range n.Associations {
		m.Associations = append(m.Associations, crdt.Normalize(word))
		err = cmp.Or(err, crdt.CheckLabel("associations", crdt.Normalize(word)))
	}
	switch {
	case err != nil:
	case m.Tier != "" && !slices.Contains([]Tier{Working, ShortTerm, LongTerm, Collective}, m.Tier):
		err = crdt.Invalid("tier", "is %.40q, and must be %s, %s, %s or %s", n.Tier, Working, ShortTerm, LongTerm, Collective)
	case n.Namespace != "" && (m.Tier == Working || m.Tier == ShortTerm):
		err = crdt.Invalid("tier", "is %s, but a memory in a named namespace is kept for good: leave one of them out", m.Tier)
	case n.Namespace != "":
		m.Namespace, err = crdt.Namespace(n.Namespace)
	}
	if err == nil {
		err = valid(m.fact())
	}
	return m, err
}

func valid(f crdt.Fact) error {
	_, err := crdt.Prepare([]crdt.Op{crdt.Write(f)})
	return err
}

// place picks m's tier and namespace.
func (b *Bank) place(a *peer.Agent, n *Note, m *Memory) {
	switch {
	case m.Namespace != "":
		m.Tier = lasting(m.Namespace)
		return
	case m.Tier != "":
	case n.Importance == nil || m.Importance >= b.config.LongTermFrom:
		m.Tier = LongTerm
	case m.Importance >= b.config.ShortTermFrom:
		m.Tier = ShortTerm
	default:
		m.Tier = Working
	}
	m.Namespace = map[Tier]string{ShortTerm: a.Home(), LongTerm: a.Home(), Collective: b.config.Collective}[m.Tier]
}

// lasting returns the tier of a memory that is kept for good in ns.
func lasting(ns string) Tier {
	if acl.IsHome(ns) {
		return LongTerm
	}
	return Collective
}

// Get returns the memory with that ID, from wherever Retrieve would look.
func (b *Bank) Get(ctx context.Context, a *peer.Agent, id string) (Memory, error) {
	if err := crdt.CheckLabel("id", id); err != nil {
		return Memory{}, err
	}
	found, _, err := b.find(ctx, a, peer.SearchQuery{Text: id, WordsOnly: true, Limit: limits.PageItems})
	if err != nil {
		return Memory{}, err
	}
	if i := slices.IndexFunc(found, func(r Recalled) bool { return r.ID == id }); i >= 0 {
		return found[i].Memory, nil
	}
	return Memory{}, notFound(id)
}

// Forget deletes a memory. It stays in the audit trail until peer.Agent.Erase is
// given its namespace, and its ID as the subject.
func (b *Bank) Forget(ctx context.Context, a *peer.Agent, id string) (Memory, error) {
	own := b.mindOf(a)
	own.moving.Lock()
	defer own.moving.Unlock()
	m, err := b.Get(ctx, a, id)
	if err != nil {
		return m, err
	}
	if m.Tier == Working {
		err = a.Authorize(ctx, acl.Write, a.Home())
	} else {
		_, err = a.Do(ctx, m.Namespace, crdt.Delete(id, m.predicate()))
	}
	if err == nil {
		own.release(id, true)
	}
	return m, err
}
