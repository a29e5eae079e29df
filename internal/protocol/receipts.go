package protocol

import (
	"maps"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// receipts is who has said that they hold one delta on disk.
type receipts struct {
	holders map[string]bool
	users   int
}

// Track asks every neighbour, present and future, for a receipt for a delta,
// until stop is called.
func (n *Node) Track(id delta.ID) (stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.tracked[id]
	if r == nil {
		r = &receipts{holders: map[string]bool{}}
		n.tracked[id] = r
		for l := range n.members {
			n.send(l, Message{Ask: []delta.ID{id}})
		}
	}
	r.users++
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if r.users--; r.users == 0 {
			delete(n.tracked, id)
		}
	}
}

// Holders lists the peers that have given a receipt for a tracked delta.
func (n *Node) Holders(id delta.ID) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Sorted(maps.Keys(n.tracked[id].holders))
}

func (n *Node) askAll(l *link) {
	var ids []delta.ID
	for id, r := range n.tracked {
		if !r.holders[l.peer] {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, delta.ID.Compare)
	for chunk := range slices.Chunk(ids, limits.AskedIDs) {
		n.send(l, Message{Ask: chunk})
	}
}

func (n *Node) tickReceipts() {
	if n.ticks%retryTicks == 0 {
		for l := range n.members {
			n.askAll(l)
		}
	}
}

func (n *Node) onAsk(l *link, ids []delta.ID) {
	for _, id := range ids[:min(len(ids), limits.AskedIDs)] {
		if !slices.Contains(l.owed, id) {
			l.owed = append(l.owed, id)
		}
	}
	n.sendReceipts(l)
	// The oldest make way. One that still matters is asked for again.
	l.owed = l.owed[max(0, len(l.owed)-limits.AskedIDs):]
}

func (n *Node) sendReceipts(l *link) {
	var held []delta.ID
	l.owed = slices.DeleteFunc(l.owed, func(id delta.ID) bool {
		whole := n.cfg.Replica.HoldsWhole(id)
		if whole {
			held = append(held, id)
		}
		return whole
	})
	if len(held) > 0 {
		n.send(l, Message{Held: held})
	}
}

func (n *Node) onHeld(l *link, ids []delta.ID) {
	for _, id := range ids {
		if r := n.tracked[id]; r != nil {
			r.holders[l.peer] = true
		}
	}
}
