package peer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/replica"
)

// settleWait is how long Erase waits to hear from connected peers.
const settleWait = 2 * time.Second

// Erased is what became of an erasure.
type Erased struct {
	Operations int `json:"operations"`
	// Survivors are the writes to the same slots that were made at the same time
	// and have arrived since. Erase again to take them too. A peer that is cut off
	// may still bring more.
	Survivors []crdt.Event `json:"survivors"`
	// Warnings name copies on this machine that the erasure does not reach.
	Warnings []string `json:"warnings,omitempty"`
}

// Erase destroys the whole history of a slot, on every peer. With no predicate it
// takes all of the subject's slots. It returns once the content is out of this
// peer's files; others follow as they hear of it. It needs an admin, and room for
// a second copy of the log.
func (a *Agent) Erase(ctx context.Context, ns, subject, predicate string) (Erased, error) {
	filter, err := crdt.NewFilter(subject, predicate)
	if err == nil && subject == "" {
		err = crdt.Invalid("subject", "is empty")
	}
	if err != nil {
		return Erased{}, err
	}
	return a.erase(ctx, replica.Erasing{Namespace: ns, Filter: filter})
}

// EraseNamespace is Erase for every slot in a namespace. Its rules stay.
func (a *Agent) EraseNamespace(ctx context.Context, ns string) (Erased, error) {
	return a.erase(ctx, replica.Erasing{Namespace: ns})
}

// EraseMissing gives up the writes in a namespace that this peer has been unable
// to get or to open, so that the namespace is no longer incomplete.
func (a *Agent) EraseMissing(ctx context.Context, ns string) (Erased, error) {
	return a.erase(ctx, replica.Erasing{Namespace: ns, Missing: true})
}

func (a *Agent) erase(ctx context.Context, req replica.Erasing) (Erased, error) {
	return call(ctx, a, func(p *Peer) (out Erased, err error) {
		req.By = a.actor
		if req.Namespace, err = crdt.Namespace(req.Namespace); err != nil {
			return out, err
		}
		if out.Operations, err = p.replica.Erase(req); err != nil {
			return out, err
		}
		p.advance()
		if err := p.purge(ctx); err != nil {
			return out, fmt.Errorf("the content is erased and hidden, but still in this peer's files; erase again to retry: %w", err)
		}
		for _, damage := range p.home.damage() {
			out.Warnings = append(out.Warnings, fmt.Sprintf("a damaged store that was set aside may still hold the content: %s", damage))
		}
		p.node.Announce()
		waiting, cancel := context.WithTimeout(ctx, settleWait)
		defer cancel()
		_ = p.await(waiting, func() (bool, error) { // A peer that is slow only shortens the list.
			return !slices.ContainsFunc(p.node.Neighbours(), func(n protocol.Neighbour) bool { return !n.InStep }), nil
		})
		survivors, err := p.replica.Survivors(req)
		out.Survivors = append([]crdt.Event{}, survivors...)
		return out, err
	})
}

// purge takes erased content out of the peer's files. In a datastore of the host
// program's it can only write over it.
func (p *Peer) purge(ctx context.Context) error {
	scrub := func(context.Context) error { return nil }
	if p.home.disk != nil {
		scrub = p.home.disk.Scrub
	}
	err := cmp.Or(p.keepRefusals(), p.replica.Purge(ctx, scrub))
	if p.upkeep.purgeErr.Store(nil); err != nil {
		p.upkeep.purgeErr.Store(&err)
	}
	return err
}
