package protocol

import (
	"errors"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

// Verdict is what to do with a gossiped message. A later one outweighs an
// earlier one.
type Verdict int

// The verdicts.
const (
	// Relay passes it on.
	Relay Verdict = iota
	// Ignore holds it back without blame: it is not new, or cannot be judged yet.
	Ignore
	// Reject holds it back as bad.
	Reject
)

// framing bounds the CBOR around one delta in a message.
const framing = 16

// SendUnsent spreads the deltas made here since it was last called.
func (n *Node) SendUnsent() (sent bool) { return n.Spread(n.cfg.Replica.TakeUnsent()) }

// Spread gossips deltas together, and reports whether there were any, and anyone to
// hear. If one is too large for that, the neighbours are told to pull.
func (n *Node) Spread(deltas []*delta.Delta) (sent bool) {
	if len(deltas) == 0 || !n.heard() {
		return false
	}
	var bundle Message
	size := 0
	publish := func() {
		if len(bundle.Deltas) > 0 {
			n.cfg.Network.Publish(wire.Marshal(&bundle))
		}
		bundle.Deltas, size = nil, 0
	}
	announce := false
	for _, d := range deltas {
		cost := len(d.Bytes()) + framing
		if cost > limits.GossipBytes {
			announce = true
			continue
		}
		if size+cost > limits.GossipBytes {
			publish()
		}
		bundle.Deltas, size = append(bundle.Deltas, d.Bytes()), size+cost
	}
	publish()
	if announce {
		n.Announce()
	}
	return true
}

// heard reports whether any neighbour is still a member.
func (n *Node) heard() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.checkMembers()
	for range n.members {
		return true
	}
	return false
}

// Gossip judges a message from a member and offers its deltas to the replica. It
// does not wait for them to be stored. Calls may run together.
func (n *Node) Gossip(peer string, data []byte) Verdict {
	from := n.agentAt(peer)
	if n.cfg.Replica.Restraint(from) != replica.Heard {
		return Ignore
	}
	var m Message
	if err := wire.Unmarshal(data, &m); err != nil || len(m.Deltas) == 0 {
		n.cfg.Replica.Drop(delta.ErrMalformed)
		n.cfg.Replica.Waste(from, len(data))
		return Reject
	}
	offer, verdict := n.inspect(from, m.Deltas)
	if slices.ContainsFunc(offer.Deltas, func(v delta.Verified) bool { return n.cfg.Replica.Idle(v.Delta()) }) {
		verdict = max(verdict, Ignore)
	}
	if len(offer.Deltas) > 0 {
		n.cfg.Commit(offer, false)
	}
	return verdict
}

// agentAt returns whom to charge for what peer sends. It goes by agent, since one
// can run any number of peers. Peers with no member's link share one account.
func (n *Node) agentAt(peer string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.link(peer); l != nil && l.member != nil {
		return l.member.account
	}
	return "unlinked"
}

func (n *Node) wasteful(l *link) bool {
	return n.cfg.Replica.Restraint(l.member.account) == replica.Wasteful
}

// inspect returns those of raws that are fit to offer, in order.
func (n *Node) inspect(from string, raws [][]byte) (*replica.Offer, Verdict) {
	verified, errs := make([]delta.Verified, len(raws)), make([]error, len(raws))
	n.cfg.Loop.Each(len(raws), func(i int) { verified[i], errs[i] = n.cfg.Replica.Inspect(raws[i]) })
	offer, verdict := &replica.Offer{From: from, Deltas: verified[:0]}, Relay
	for i, err := range errs {
		switch {
		case err == nil:
			offer.Deltas = append(offer.Deltas, verified[i])
		case errors.Is(err, replica.ErrUnknown):
			offer.Deltas, verdict = append(offer.Deltas, verified[i]), max(verdict, Ignore)
		case errors.Is(err, replica.ErrHeld):
			verdict = max(verdict, Ignore)
		default:
			verdict = Reject
			n.cfg.Replica.Waste(from, len(raws[i]))
		}
	}
	return offer, verdict
}

// store inspects and commits deltas, and reports whether the log grew.
func (n *Node) store(peer string, raws [][]byte) (grew bool, err error) {
	from := n.agentAt(peer)
	if n.cfg.Replica.Restraint(from) == replica.Wasteful {
		return false, nil
	}
	offer, _ := n.inspect(from, raws)
	if len(offer.Deltas) == 0 {
		return false, nil
	}
	if n.cfg.Commit(offer, true); offer.Err != nil {
		return false, offer.Err
	}
	return n.cfg.Replica.Holds(offer.Deltas[0].Delta().ID), nil
}
