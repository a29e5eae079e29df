package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// Outcomes are values added beside a memory, so that those reported on different
// peers all count, and one reported twice counts once.
const (
	outcomePredicate = crdt.Reserved + "outcome"
	succeeded        = "success: "
	failed           = "failure: "
)

// Outcome is how a task went, and what it used.
type Outcome struct {
	// Task names this attempt, so that reporting it again changes nothing.
	Task    string `json:"task,omitempty"`
	Success bool   `json:"success"`
	// Memories are the IDs of those that were used.
	Memories []string `json:"memories,omitempty"`
	// Approach says how it was done, and is kept as a procedural memory.
	Approach string `json:"approach,omitempty"`
}

// Record is how the tasks went that a memory was used for.
type Record struct {
	Successes int `json:"successes"`
	Failures  int `json:"failures"`
	// SuccessRate starts at one half, as if there had been one of each.
	SuccessRate float64 `json:"success_rate"`
}

// Rated is a memory's record after feedback.
type Rated struct {
	ID string `json:"id"`
	Record
}

// Feedback records an outcome, which raises or lowers what it used in later
// recalls. It is shared with the memory's other readers where the agent may append
// to its namespace, and is otherwise the agent's own.
func (b *Bank) Feedback(ctx context.Context, a *peer.Agent, o Outcome) (rated []Rated, _ error) {
	task := cmp.Or(crdt.Normalize(o.Task), b.newID(a.Now()))
	err := cmp.Or(crdt.CheckText("task", task, limits.TermBytes), crdt.CheckSize("memories", len(o.Memories), limits.PageItems, "IDs"))
	if err != nil {
		return nil, err
	}
	used, err := b.usedBy(ctx, a, &o)
	if err != nil {
		return nil, err
	}
	outcome := failed + task
	if o.Success {
		outcome = succeeded + task
	}
	for _, m := range used {
		ns := m.Namespace
		if ns == "" || a.Authorize(ctx, acl.Append, ns) != nil {
			ns = a.Home()
		}
		if _, err := a.Add(ctx, ns, crdt.Fact{Subject: m.ID, Predicate: outcomePredicate, Object: outcome}); err != nil {
			return rated, err
		}
		record, err := recordOf(ctx, a, &m)
		if err != nil {
			return rated, err
		}
		rated = append(rated, Rated{m.ID, record})
	}
	return rated, nil
}

// usedBy returns the memories that o names, and stores its approach if that is new.
func (b *Bank) usedBy(ctx context.Context, a *peer.Agent, o *Outcome) (used []Memory, _ error) {
	if len(o.Memories) == 0 && o.Approach == "" {
		return nil, crdt.Invalid("memories", "is empty: name the memories used, or an approach")
	}
	for _, id := range union(o.Memories, nil) {
		m, err := b.Get(ctx, a, id)
		if err != nil {
			return nil, err
		}
		used = append(used, m)
	}
	if o.Approach == "" {
		return used, nil
	}
	fresh, err := b.compose(a, &Note{Content: o.Approach, Type: Procedural})
	if err != nil {
		return nil, fmt.Errorf("approach: %w", err)
	}
	fresh.ID = derivedID(Procedural, gist(o.Approach))
	m, err := reload(ctx, a, fresh)
	if errors.Is(err, ErrNotFound) {
		m = fresh
		_, err = a.Write(ctx, m.Namespace, m.fact())
	}
	return append(used, m), err
}

// derivedID names a memory that any peer might make from the same parts.
func derivedID(parts ...string) string {
	return fmt.Sprintf("d%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func recordOf(ctx context.Context, a *peer.Agent, m *Memory) (r Record, _ error) {
	var outcomes []string
	for _, ns := range slices.Compact([]string{cmp.Or(m.Namespace, a.Home()), a.Home()}) {
		rows, err := a.Get(ctx, ns, m.ID, outcomePredicate)
		if err != nil && !errors.Is(err, acl.ErrDenied) {
			return r, err
		}
		for i := range rows {
			outcomes = append(outcomes, rows[i].Object)
		}
	}
	for _, outcome := range union(outcomes, nil) {
		if strings.HasPrefix(outcome, succeeded) {
			r.Successes++
		} else {
			r.Failures++
		}
	}
	r.SuccessRate = float64(r.Successes+1) / float64(r.Successes+r.Failures+2)
	return r, nil
}
