package replica

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Sift checks w as Commit would, and returns the part of it that would change
// anything. That leaves out what its author already claims, and what a later
// operation in w replaces. So making the same claims twice adds nothing.
func (r *Replica) Sift(w *Write) (*Write, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	// Equal entries all stand where rules are append-only, and none is ever
	// replaced. There a key tells a second import from a second entry.
	equals := map[[sha256.Size]byte]int{}
	for i := range w.Intents {
		in := &w.Intents[i]
		if !in.Claims() {
			return nil, crdt.InBatch(crdt.Invalid("op", "is %s, and an import only writes and adds", in.Kind), i, len(w.Intents))
		}
		if r.policy.Rules(w.Namespace, in.Predicate).AppendOnly != nil && in.IdempotencyKey == "" {
			sum := sha256.Sum256(in.Plaintext)
			equals[sum]++
			in.IdempotencyKey = fmt.Sprintf("import %x %d %s", sum, equals[sum], in.Kind)
		}
	}
	trial := &Write{By: w.By, Namespace: w.Namespace, Intents: slices.Clone(w.Intents), sifting: true}
	if err := trial.tag(); err != nil {
		return nil, err
	}
	if _, err := r.check(trial); err != nil {
		return nil, err
	}
	facts, _ := r.facts(w.Namespace) // check has returned the error.
	type place struct {
		crdt.Slot
		added string
	}
	news := &Write{By: w.By, Namespace: w.Namespace, Intents: make([]crdt.Intent, 0, len(w.Intents))}
	later := make(map[place]bool, len(w.Intents))
	for i, in := range slices.Backward(w.Intents) {
		at := place{Slot: in.Slot}
		if in.Kind == delta.Add {
			at.added = in.Object
		}
		entry := trial.Intents[i].Kind == delta.Append
		if !trial.Results[i].Repeated && (entry || !later[at] && !facts.Holds(r.view(), w.By.Key(), &in.Content)) {
			news.Intents = append(news.Intents, in)
		}
		later[at] = true
	}
	slices.Reverse(news.Intents)
	return news, nil
}
