package replica

import (
	"fmt"
	"io"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// signer is what writes must have in common to share a delta.
type signer struct {
	grant     delta.OpID
	namespace string
	lease     uint64
	alone     *Write
}

// bundle is the writes of one delta.
type bundle struct {
	writes    []*Write
	ops, size int
}

// bundled lets writes by one agent to one namespace share a delta, and so a
// signature, while it stays small enough to gossip. A write is never split.
func bundled(writes []*Write) (bundles []*bundle) {
	open := map[signer]*bundle{}
	for _, w := range writes {
		size := 0
		for i := range w.Intents {
			size += len(w.Intents[i].Plaintext) + acl.SealOverhead
		}
		s := signer{grant: w.grant, namespace: w.Namespace, lease: w.By.Lease}
		if w.Alone {
			s.alone = w
		}
		b := open[s]
		if b == nil || b.ops+len(w.Intents) > limits.BatchOps || b.size+size > limits.GossipBytes/2 {
			b = new(bundle)
			open[s], bundles = b, append(bundles, b)
		}
		b.writes, b.ops, b.size = append(b.writes, w), b.ops+len(w.Intents), b.size+size
	}
	return bundles
}

// draft turns planned writes into staged deltas.
func (r *Replica) draft(g *group, writes []*Write) {
	bundles := bundled(writes)
	var pending map[address]delta.OpID
	if len(bundles) > 1 {
		pending = map[address]delta.OpID{}
	}
	for _, b := range bundles {
		if err := r.seal(g, b.writes, b.ops, b.size, pending); err != nil {
			fail(b.writes, err)
		}
	}
}

// seal stages one delta with at most count operations and size bytes of content.
// pending has the last operation staged on each slot, which is its only tip.
func (r *Replica) seal(g *group, writes []*Write, count, size int, pending map[address]delta.OpID) error {
	first := writes[0]
	author, facts := first.By.Key(), r.spaces[first.Namespace].facts
	s := &r.scratch
	s.nonces, s.sealed, s.ops = slices.Grow(s.nonces, count*acl.NonceSize), slices.Grow(s.sealed, size), slices.Grow(s.ops, count)
	s.unsealed = slices.Grow(s.unsealed, count)
	nonces, room, ops, intents := s.nonces[:count*acl.NonceSize], s.sealed[:size], s.ops[:count], s.unsealed
	defer clear(intents[:count])
	if _, err := io.ReadFull(r.cfg.Random, nonces); err != nil {
		return fmt.Errorf("make nonces: %w", err)
	}
	for _, w := range writes {
		for i := range w.Intents {
			if w.Results[i].Repeated {
				continue
			}
			in, op := &w.Intents[i], &ops[len(intents)]
			n := len(in.Plaintext) + acl.SealOverhead
			op.Kind, op.Tag, op.Content = in.Kind, w.tagOf(i), room[:0:n]
			w.Results[i].ID.Index = uint32(len(intents))
			intents, room = append(intents, in), room[n:]
		}
	}
	ops = ops[:len(intents)]
	var repeats map[int]int
	r.cfg.Loop.Beside(func() { repeats = s.repeats(intents) }, len(ops), func(from, to int) {
		for i := from; i < to; i++ {
			op, in := &ops[i], intents[i]
			op.Content = first.key.Seal(op.Content, nonces[i*acl.NonceSize:][:acl.NonceSize], in.Plaintext, &author)
			if tip, ok := pending[address{first.Namespace, in.Slot}]; ok {
				op.Links = []delta.OpID{tip}
			} else {
				op.Links = facts.Tips(in.Slot)
			}
			op.Links = withTarget(op.Links, in)
		}
	})
	for i, previous := range repeats {
		ops[i].Links = withTarget([]delta.OpID{{Index: uint32(previous)}}, intents[i])
	}
	h := delta.Header{Grant: first.grant, Namespace: first.Namespace, Key: first.key.ID}
	d, err := r.sign(g, first.By.Identity, h, ops, writes)
	if err != nil {
		return err
	}
	for _, w := range writes {
		for i := range w.Results {
			if !w.Results[i].Repeated {
				w.Results[i].ID.Delta = d.ID
			}
		}
	}
	if pending != nil {
		for i, in := range intents {
			pending[address{first.Namespace, in.Slot}] = d.OpID(i)
		}
	}
	return nil
}

// repeats returns, for each intent whose slot has come before, where it last did.
func (s *scratch) repeats(intents []*crdt.Intent) (previous map[int]int) {
	if len(intents) < 2 {
		return nil
	}
	if s.last == nil {
		s.last = map[uint64]int{}
	}
	defer clear(s.last)
	for i, in := range intents {
		hash := in.HashNames()
		at, seen := s.last[hash]
		for seen && intents[at].Slot != in.Slot {
			hash++
			at, seen = s.last[hash]
		}
		if s.last[hash] = i; seen {
			if previous == nil {
				previous = map[int]int{}
			}
			previous[i] = at
		}
	}
	return previous
}

// withTarget adds to links what an Undo cancels.
func withTarget(links []delta.OpID, in *crdt.Intent) []delta.OpID {
	if target := in.Undoes(); target != nil {
		return including(links, *target, delta.OpID.Compare)
	}
	return links
}

// including returns a sorted list with x in it. It does not change the one given.
func including[T any](sorted []T, x T, compare func(a, b T) int) []T {
	at, found := slices.BinarySearchFunc(sorted, x, compare)
	if found {
		return sorted
	}
	return slices.Insert(slices.Clip(sorted), at, x)
}
