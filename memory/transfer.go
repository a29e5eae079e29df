package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/search"
	"github.com/factmesh/factmesh/peer"
)

// Transfer asks for one agent's memories of a topic to be handed on.
type Transfer struct {
	// Topic picks the memories that hold every word of it. A looser match would
	// give away more than was meant.
	Topic string `json:"topic"`
	// From names the agent whose own namespace is read. It is the caller if empty.
	From string `json:"from,omitempty"`
	// To names the agent whose own namespace is written, or else Namespace one
	// that is shared.
	To        string `json:"to,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Transfer copies short-term and long-term memories, for good, and returns those
// that were not there yet. Each keeps its ID, names its source and links to the
// claim that it came from. The caller must be able to read the one namespace and
// to append to the other; nothing is taken from any third.
func (b *Bank) Transfer(ctx context.Context, a *peer.Agent, t Transfer) (copies []Memory, _ error) {
	from, to, err := t.route(ctx, a)
	if err != nil {
		return nil, err
	}
	onTopic, own, now := search.Words(t.Topic), b.mindOf(a), a.Now()
	for _, predicate := range []string{crdt.MemoryPredicate, shortPredicate} {
		held, err := list(ctx, a, peer.Query{Namespace: from, Predicate: predicate})
		if err != nil {
			return copies, err
		}
		for _, m := range held {
			if b.lapsed(own, &m, now) || !onTopic("", strings.Join(m.Associations, " "), m.Content) {
				continue
			}
			switch copied, fresh, err := copyTo(ctx, a, m, to); {
			case err != nil:
				return copies, err
			case fresh:
				copies = append(copies, copied)
			}
		}
	}
	return copies, nil
}

func (t *Transfer) route(ctx context.Context, a *peer.Agent) (from, to string, err error) {
	if (t.To == "") == (t.Namespace == "") {
		return "", "", crdt.Invalid("to", "or namespace is needed, and not both")
	}
	if err := crdt.CheckText("topic", strings.TrimSpace(t.Topic), limits.QueryBytes); err != nil {
		return "", "", err
	}
	if from, err = a.HomeOf(ctx, cmp.Or(t.From, a.Key().String())); err != nil {
		return "", "", err
	}
	if t.To == "" {
		to, err = crdt.Namespace(t.Namespace)
	} else {
		to, err = a.HomeOf(ctx, t.To)
	}
	switch {
	case err != nil:
	case to == from:
		err = crdt.Invalid("to", "is where the memories are already")
	default:
		if err = a.Authorize(ctx, acl.Append, to); t.To != "" && errors.Is(err, acl.ErrDenied) {
			err = fmt.Errorf("%w; transfer to a namespace that both share, or have an admin do it", err)
		}
	}
	return from, to, err
}

func copyTo(ctx context.Context, a *peer.Agent, m Memory, ns string) (_ Memory, fresh bool, err error) {
	if _, err := reload(ctx, a, Memory{ID: m.ID, Namespace: ns}); !errors.Is(err, ErrNotFound) {
		return m, false, err
	}
	if m, err = reload(ctx, a, m); err != nil {
		return m, false, err
	}
	m.Namespace, m.Tier, m.Source, m.DerivedFrom = ns, lasting(ns), cmp.Or(m.Source, m.Agent), []crdt.ID{m.Claim}
	result, err := a.Do(ctx, ns, put(ctx, a, &m))
	m.Agent, m.Claim = a.Name(), result.ID
	return m, true, err
}
