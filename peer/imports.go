package peer

import (
	"context"

	"github.com/factmesh/factmesh/crdt"
)

// Imported counts what became of the facts in an import.
type Imported struct {
	Added int `json:"added"`
	// Unchanged are those that the agent already claimed, or that came twice.
	Unchanged int `json:"unchanged"`
}

// Import is Batch for writes and adds that may have been made before: it leaves
// out what the agent already claims, so that doing it twice adds nothing. A dry
// run checks and counts, and writes nothing.
func (a *Agent) Import(ctx context.Context, ns string, ops []crdt.Op, dryRun bool) (Imported, error) {
	return call(ctx, a, func(p *Peer) (Imported, error) {
		w, err := a.prepare(ns, ops)
		if err == nil {
			w, err = p.replica.Sift(w)
		}
		if err == nil && !dryRun && len(w.Intents) > 0 {
			_, err = p.write(ctx, w)
		}
		if err != nil {
			return Imported{}, err
		}
		return Imported{len(w.Intents), len(ops) - len(w.Intents)}, nil
	})
}
