package peer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/protocol"
)

const (
	// handOverStall is how long Close waits for neighbours that make no progress.
	handOverStall = 5 * time.Second
	// handOverGrace is how long it waits for the others once one has everything.
	handOverGrace = 500 * time.Millisecond
)

// WaitReplicated blocks until n other peers have said that they hold the write
// id on disk, and with it every earlier write of this peer. Only peers with a
// link to this one can say so; ctx bounds the wait.
func (a *Agent) WaitReplicated(ctx context.Context, id crdt.ID, n int) error {
	stop, err := call(ctx, a, func(p *Peer) (func(), error) {
		switch {
		case n < 0:
			return nil, crdt.Invalid("replicas", "is %d, and must not be negative", n)
		case !p.replica.Holds(id.Delta):
			return nil, crdt.Invalid("id", "names no write that this peer holds")
		}
		p.node.SendUnsent()
		return p.node.Track(id.Delta), nil
	})
	if err != nil {
		return err
	}
	defer stop()
	holders := 0
	err = a.peer.await(ctx, func() (bool, error) {
		holders = len(a.peer.node.Holders(id.Delta))
		return holders >= n, nil
	})
	if err != nil {
		return fmt.Errorf("the write is on this disk, but only %d of %d other peers have confirmed it: %w", holders, n, err)
	}
	return nil
}

// handOver waits until the neighbours hold all that this peer does.
func (p *Peer) handOver() error {
	p.node.SendUnsent()
	if !slices.ContainsFunc(p.node.Neighbours(), func(n protocol.Neighbour) bool { return !n.InStep }) {
		return nil
	}
	log := p.replica.Frontier()
	for _, id := range log.Heads {
		defer p.node.Track(id)()
	}
	p.node.Announce()

	deadline := time.NewTimer(handOverStall)
	defer deadline.Stop()
	safe, progress := false, map[string]int{}
	for {
		changed := p.changed.next()
		waiting := false
		for _, n := range p.node.Neighbours() {
			lacks := slices.ContainsFunc(log.Heads, func(id delta.ID) bool { return !slices.Contains(p.node.Holders(id), n.Peer) })
			waiting = waiting || lacks
			// A neighbour's count only shows progress up to what this peer holds.
			switch held := min(n.Deltas, log.Deltas); {
			case safe:
			case !lacks:
				safe = true
				deadline.Reset(handOverGrace)
			case held > progress[n.Peer]:
				progress[n.Peer] = held
				deadline.Reset(handOverStall)
			}
		}
		if !waiting {
			return nil
		}
		select {
		case <-changed:
		case <-deadline.C:
			if safe {
				return nil
			}
			return ErrNotHandedOver
		}
	}
}
