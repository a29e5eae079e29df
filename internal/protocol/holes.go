package protocol

import (
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// maxMendTicks is the longest pause between requests for content that no one
// has been able to give.
const maxMendTicks = 50

// mending paces the requests for withheld content. A relay can take content out
// of a delta without breaking its signature, so a hole is admitted, and then
// asked for from each neighbour in turn.
type mending struct {
	at, pause int
	holes     int // how many there were at the last request
	offset    int // where in the list of holes the next request starts
	asked     string
}

func (n *Node) tickMending() {
	m := &n.mending
	if n.ticks < m.at {
		return
	}
	holes := n.cfg.Replica.Holes()
	if len(holes) != m.holes {
		m.pause = 0
	}
	if m.holes = len(holes); m.holes == 0 {
		return
	}
	var next *link // the member after the one last asked
	for i, start := 0, n.after(m.asked); i < len(n.links) && next == nil; i++ {
		if l := n.links[(start+i)%len(n.links)]; l.member != nil {
			next = l
		}
	}
	if next == nil {
		return
	}
	if next.peer <= m.asked { // Everyone has been asked about these.
		m.offset += limits.AskedIDs
		m.pause = min(2*m.pause+1, maxMendTicks)
	}
	if m.offset >= len(holes) {
		m.offset = 0
	}
	m.asked, m.at = next.peer, n.ticks+retryTicks+m.pause
	n.send(next, Message{Want: holes[m.offset:min(len(holes), m.offset+limits.AskedIDs)]})
}

// after returns the index of the first link past peer.
func (n *Node) after(peer string) int {
	i, found := n.find(peer)
	if found {
		i++
	}
	return i
}

func (n *Node) onWant(peer string, wanted []delta.OpID) {
	var ids []delta.ID
	size := 0
	for _, op := range wanted[:min(len(wanted), limits.AskedIDs)] {
		if size < limits.ReplyBytes && !slices.Contains(ids, op.Delta) && n.cfg.Replica.HoldsContent(op) {
			ids, size = append(ids, op.Delta), size+n.cfg.Replica.Size(op.Delta)
		}
	}
	raws, err := n.cfg.Replica.Bytes(ids)
	if err != nil {
		n.cfg.Logger.Error("a delta could not be read for a peer", "error", err)
	}
	if len(raws) > 0 {
		n.cfg.Network.Send(peer, wire.Marshal(&Message{Deltas: raws}))
	}
}
