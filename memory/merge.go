package memory

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// Merger is near-duplicates that became one memory.
type Merger struct {
	Into string   `json:"into"`
	From []string `json:"from"`
}

// gist returns text without its spacing, sentence punctuation, articles and the
// case of its plain words. It keeps order, numbers, signs and every other word:
// texts that are alike by any looser measure can mean opposite things.
func gist(text string) string {
	var kept []string
	for i, word := range strings.Fields(text) {
		word = strings.TrimRight(strings.TrimLeft(word, `"“`), `.,;!"”。`)
		article := word == "a" || word == "A" && i == 0 // unlike that in "plan A"
		if !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }) {
			word = strings.ToLower(word)
		}
		if !article && word != "" && word != "an" && word != "the" {
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " ")
}

// likeness is all that near-duplicates share.
type likeness struct {
	gist, kind, metadata string
	occurred             time.Time // zero unless the caller gave it
}

// merge keeps the earliest of each set of near-duplicates in ns. Peers that see
// different parts of a set may keep different ones, but none deletes the earliest
// of all, and the next merge finishes the job.
func merge(ctx context.Context, a *peer.Agent, ns string) (mergers []Merger, _ error) {
	all, err := list(ctx, a, peer.Query{Namespace: ns, Predicate: crdt.MemoryPredicate})
	if err != nil {
		return nil, err
	}
	var sets [][]Memory
	setOf, named := map[likeness]int{}, map[string]bool{}
	for _, m := range all {
		for _, word := range m.Associations {
			named[word] = true
		}
	}
	for _, m := range all {
		like := likeness{gist: gist(m.Content), kind: m.Type, metadata: string(m.Metadata)}
		if !m.OccurredAt.Equal(m.StoredAt) {
			like.occurred = m.OccurredAt
		}
		i, alike := setOf[like]
		switch {
		case m.Conversation != "" || m.Type == Summary || like.gist == "":
		case !alike:
			setOf[like], sets = len(sets), append(sets, []Memory{m})
		case !named[m.ID]: // A link to it would break.
			sets[i] = append(sets[i], m)
		}
	}
	for _, set := range sets {
		merger := Merger{Into: set[0].ID}
		for _, m := range set[1:] {
			// A memory that has changed since it was listed waits for the next time.
			switch err := absorb(ctx, a, set[0], m); {
			case err == nil:
				merger.From = append(merger.From, m.ID)
			case !errors.Is(err, crdt.ErrStale) && !errors.Is(err, ErrNotFound) && !errors.Is(err, crdt.ErrTooLarge):
				return mergers, err
			}
		}
		if len(merger.From) > 0 {
			mergers = append(mergers, merger)
		}
	}
	return mergers, nil
}

// absorb gives into all that m has of its own, and deletes m, in one write.
func absorb(ctx context.Context, a *peer.Agent, into, m Memory) error {
	into, err := reload(ctx, a, into)
	if err != nil {
		return err
	}
	outcomes, err := a.Get(ctx, m.Namespace, m.ID, outcomePredicate)
	if err != nil {
		return err
	}
	into.Importance, into.Repeats = max(into.Importance, m.Importance), into.Repeats+1+m.Repeats
	into.Associations = union(into.Associations, m.Associations)
	if err := crdt.CheckSize("associations", len(into.Associations), limits.Associations, "items"); err != nil {
		return err
	}
	if len(into.DerivedFrom) < limits.Sources {
		into.DerivedFrom = append(slices.Clip(into.DerivedFrom), m.Claim)
	}
	ops := []crdt.Op{crdt.Write(into.fact(), crdt.IfVersion(into.version)), crdt.Delete(m.ID, m.predicate(), crdt.IfVersion(m.version))}
	for i := range outcomes {
		ops = append(ops, crdt.Add(crdt.Fact{Subject: into.ID, Predicate: outcomePredicate, Object: outcomes[i].Object}))
	}
	_, err = a.Batch(ctx, m.Namespace, ops...)
	return err
}
