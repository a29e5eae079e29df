package memory

import (
	"cmp"
	"context"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// Strategy picks a step of consolidation.
type Strategy string

// The steps, in the order that they run.
const (
	// All, the default, runs every one.
	All Strategy = "all"
	// Promote moves the important working and short-term memories to long-term.
	Promote Strategy = "promote"
	// Prune drops the other ones whose time is up.
	Prune Strategy = "prune"
	// Merge makes one memory of each set of near-duplicates.
	Merge Strategy = "merge"
	// Patterns states what recurs as facts in the graph.
	Patterns Strategy = "patterns"
)

// Consolidation says what to consolidate. Every field is optional.
type Consolidation struct {
	Strategy Strategy `json:"strategy,omitempty"`
	// Namespace is a shared one to merge and find patterns in, in place of the
	// agent's own. Nothing there is promoted or pruned.
	Namespace string `json:"namespace,omitempty"`
}

// Report is what a consolidation changed.
type Report struct {
	// Promoted and Pruned are the IDs of memories.
	Promoted []string `json:"promoted"`
	Pruned   []string `json:"pruned"`
	Merged   []Merger `json:"merged"`
	// Patterns are those that are new, or that have other sources than before.
	Patterns []Pattern `json:"patterns"`
	// Summaries are the IDs of the memories that the Summariser wrote.
	Summaries []string `json:"summaries,omitempty"`
}

// Consolidate tidies an agent's memory. Doing it again changes nothing, and two
// peers that do it at once come to the same memories. After an error the report
// has what was done.
func (b *Bank) Consolidate(ctx context.Context, a *peer.Agent, c Consolidation) (r Report, _ error) {
	strategy := cmp.Or(c.Strategy, All)
	if !slices.Contains([]Strategy{All, Promote, Prune, Merge, Patterns}, strategy) {
		return r, crdt.Invalid("strategy", "is %.40q, and must be %s, %s, %s, %s or %s", strategy, All, Promote, Prune, Merge, Patterns)
	}
	runs := func(step Strategy) bool { return strategy == All || strategy == step }
	ns, err := crdt.Namespace(cmp.Or(c.Namespace, a.Home()))
	if err = cmp.Or(err, a.Authorize(ctx, acl.Write, ns)); err != nil {
		return r, err
	}
	own := b.mindOf(a)
	own.consolidating.Lock()
	defer own.consolidating.Unlock()
	if ns == a.Home() {
		r, err = b.sift(ctx, a, own, runs(Promote), runs(Prune))
	}
	if err == nil && runs(Merge) {
		r.Merged, err = merge(ctx, a, ns)
	}
	if err == nil && runs(Patterns) {
		err = b.generalise(ctx, a, ns, &r)
	}
	return r, err
}

// sift promotes and prunes in the bounded tiers.
func (b *Bank) sift(ctx context.Context, a *peer.Agent, own *mind, promote, prune bool) (Report, error) {
	own.moving.Lock()
	defer own.moving.Unlock()
	var going []Memory
	for _, tier := range []Tier{Working, ShortTerm} {
		held, err := b.Holding(ctx, a, tier)
		if err != nil {
			return Report{}, err
		}
		var staying []Memory
		for _, m := range held {
			if promote && b.important(own, &m) {
				going = append(going, m)
			} else {
				staying = append(staying, m)
			}
		}
		if prune {
			going = append(going, b.leaving(staying, 0, a.Now())...)
		}
	}
	return b.retire(ctx, a, own, going)
}
