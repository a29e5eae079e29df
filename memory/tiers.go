package memory

import (
	"context"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// A memory leaves a bounded tier only through retire, and not by a claim's expiry.
// So an important one is promoted first, however long the peer was off.

func (b *Bank) important(own *mind, m *Memory) bool {
	return m.Importance >= b.config.LongTermFrom || own.useOf(m.ID).count >= b.config.PromoteAfter
}

// bounds returns how many memories a tier holds, and for how long. Both are zero
// for one that has no bounds.
func (b *Bank) bounds(t Tier) (int, time.Duration) {
	switch t {
	case Working:
		return b.config.WorkingItems, b.config.WorkingSpan
	case ShortTerm:
		return b.config.ShortTermItems, b.config.ShortTermSpan
	}
	return 0, 0
}

func (b *Bank) overdue(m *Memory, now time.Time) bool {
	_, span := b.bounds(m.Tier)
	return span > 0 && now.Sub(m.StoredAt) >= span
}

// lapsed reports whether m is only waiting to be pruned.
func (b *Bank) lapsed(own *mind, m *Memory, now time.Time) bool {
	return b.overdue(m, now) && !b.important(own, m)
}

// Holding returns the agent's memories in the working or the short-term tier,
// oldest first, with any that have lapsed and are yet to be pruned.
func (b *Bank) Holding(ctx context.Context, a *peer.Agent, t Tier) (held []Memory, _ error) {
	switch t {
	case Working:
		if err := a.Authorize(ctx, acl.Read, a.Home()); err != nil {
			return nil, err
		}
		return b.mindOf(a).snapshot(), nil
	case ShortTerm:
	default:
		return nil, crdt.Invalid("tier", "is %.40q, and must be %s or %s", t, Working, ShortTerm)
	}
	// The graph's index finds them without going through the long-term ones.
	found, err := a.Match(ctx, peer.Pattern{Predicate: shortPredicate, Stated: true, Namespace: a.Home(), Limit: limits.GraphEdges})
	if err != nil {
		return nil, err
	}
	queries := []peer.Query{{Namespace: a.Home(), Predicate: shortPredicate}}
	if !found.Truncated {
		queries = nil
		for _, e := range found.Facts {
			queries = append(queries, peer.Query{Namespace: a.Home(), Subject: e.Subject, Predicate: shortPredicate})
		}
	}
	for _, q := range queries {
		some, err := list(ctx, a, q)
		if err != nil {
			return nil, err
		}
		held = append(held, some...)
	}
	slices.SortFunc(held, byID)
	return held, nil
}

// leaving returns those in a tier that are overdue, or that must make room for
// so many more.
func (b *Bank) leaving(held []Memory, coming int, now time.Time) (out []Memory) {
	for i := range held {
		if items, _ := b.bounds(held[i].Tier); len(held)+coming-i > items || b.overdue(&held[i], now) {
			out = append(out, held[i])
		}
	}
	return out
}

// admit puts m in its bounded tier, once there is room.
func (b *Bank) admit(ctx context.Context, a *peer.Agent, own *mind, m Memory) (crdt.Result, error) {
	// Asked now, so that nothing makes room for a memory that is then refused, and
	// no working memory turns out later to be one that cannot be promoted.
	if _, err := a.Preview(ctx, a.Home(), crdt.Write(m.fact())); err != nil {
		return crdt.Result{}, err
	}
	own.moving.Lock()
	defer own.moving.Unlock()
	held, err := b.Holding(ctx, a, m.Tier)
	if err == nil {
		_, err = b.retire(ctx, a, own, b.leaving(held, 1, a.Now()))
	}
	if err != nil {
		return crdt.Result{}, err
	}
	if m.Tier == ShortTerm {
		return a.Write(ctx, m.Namespace, m.fact())
	}
	own.mu.Lock()
	defer own.mu.Unlock()
	own.working = append(own.working, m)
	return crdt.Result{}, nil
}

// retire takes memories out of their bounded tiers: the important ones to the
// long-term tier, under the same ID and in one write, and the rest for good. The
// caller holds own.moving.
func (b *Bank) retire(ctx context.Context, a *peer.Agent, own *mind, memories []Memory) (r Report, err error) {
	for _, m := range memories {
		var ops []crdt.Op
		keep := b.important(own, &m)
		if m.Tier == ShortTerm {
			if ops = append(ops, crdt.Delete(m.ID, shortPredicate)); keep {
				if m, err = reload(ctx, a, m); err != nil {
					return r, err
				}
			}
		}
		if keep {
			m.Tier = LongTerm
			ops = append(ops, crdt.Write(m.fact()))
		}
		if len(ops) > 0 {
			if _, err := a.Batch(ctx, a.Home(), ops...); err != nil {
				return r, err
			}
		}
		if own.release(m.ID, !keep); keep {
			r.Promoted = append(r.Promoted, m.ID)
		} else {
			r.Pruned = append(r.Pruned, m.ID)
		}
	}
	return r, nil
}
