package protocol

import (
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

const (
	// quietTicks is the pause between summaries when nothing changes. It bounds
	// how long a lost message can keep two peers apart.
	quietTicks = 20
	// tellPerTick spreads the news of a change over several ticks when there
	// are many links, since gossip has usually brought it already.
	tellPerTick = 4
)

// summaries is what has been said about the logs at each end of a link.
type summaries struct {
	told   delta.ID
	tellAt int

	heard Summary
	skew  time.Duration
	// earlier is what had been heard by the last tick. If that is still ahead of
	// this peer now, gossip has had its chance.
	earlier Summary
	// overdue is set while there is reason to pull.
	overdue bool
}

// Announce tells every neighbour to pull what it lacks without delay.
func (n *Node) Announce() {
	n.mu.Lock()
	defer n.mu.Unlock()
	f := n.cfg.Replica.Frontier()
	for l := range n.members {
		n.tell(l, f, true)
	}
}

func (n *Node) tell(l *link, f replica.Frontier, urgent bool) {
	s := &Summary{Digest: f.Digest, Deltas: f.Deltas, Clock: n.cfg.Now().UnixMilli(), Urgent: urgent}
	if f.Digest != l.heard.Digest && len(f.Heads) <= limits.SummaryHeads {
		s.Heads = f.Heads
	}
	l.told, l.tellAt = f.Digest, n.ticks+quietTicks
	n.send(l, Message{Summary: s})
}

func (n *Node) onSummary(l *link, s *Summary) {
	if len(s.Heads) > limits.SummaryHeads {
		s.Heads = nil
	}
	f := n.cfg.Replica.Frontier()
	if s.Digest == l.heard.Digest && s.Heads == nil {
		s.Heads = l.heard.Heads
	}
	if s.Digest == f.Digest {
		s.Heads = f.Heads // so that it does not look new once this peer moves on
	}
	l.heard, l.skew = *s, time.UnixMilli(s.Clock).Sub(n.cfg.Now())
	if s.Urgent && n.ahead(s, f.Digest) {
		l.overdue = true
		n.startPull()
	}
}

// ahead reports whether the sender of s may hold a delta that this peer lacks.
func (n *Node) ahead(s *Summary, digest delta.ID) bool {
	if s.Digest == digest || s.Deltas == 0 {
		return false
	}
	return len(s.Heads) == 0 || !n.cfg.Replica.Holds(s.Heads...)
}

func (n *Node) tickSummaries() {
	if len(n.links) == 0 {
		return
	}
	f, news := n.cfg.Replica.Frontier(), 0
	for l := range n.members {
		if changed := l.told != f.Digest && news < tellPerTick; changed || n.ticks >= l.tellAt {
			news++
			n.tell(l, f, false)
		}
		l.overdue = l.overdue || n.ahead(&l.earlier, f.Digest)
		l.earlier = l.heard
	}
}
