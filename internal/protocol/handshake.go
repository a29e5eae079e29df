package protocol

import (
	"fmt"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// reasonRunes bounds the text kept from a refusal.
const reasonRunes = 300

type hosted struct {
	*acl.Identity
	credential acl.Credential
}

// neighbour is the member that a link's other end has shown it hosts.
type neighbour struct {
	key        delta.Author
	account    string // key, as text
	name       string
	credential acl.Credential
}

func (n *Node) greet(l *link) {
	if l.dialed && l.member == nil && n.ticks >= l.greetAt {
		l.greetAt = n.ticks + retryTicks
		n.hello(l, false)
	}
}

// hello introduces this peer as its first agent that is still a member, or else
// as its last, to be told why not.
func (n *Node) hello(l *link, answer bool) {
	if len(n.hosted) == 0 {
		return
	}
	last := len(n.hosted) - 1
	as := n.hosted[last]
	for _, h := range n.hosted[:last] {
		if _, err := n.cfg.Replica.Recognize(h.Key(), h.credential); err == nil {
			as = h
			break
		}
	}
	if as.credential == nil { // An agent made on this peer has its grant in the log.
		as.credential, _ = n.cfg.Replica.Credential(as.Key())
	}
	proof := as.Prove(n.cfg.Replica.Network(), n.cfg.Self, l.peer)
	n.send(l, Message{Hello: &Hello{Version, proof, as.credential, answer}})
}

func (n *Node) onHello(l *link, h *Hello) {
	if len(n.hosted) == 0 {
		return // Still joining: there is nothing to answer with.
	}
	if h.Version != Version {
		n.refuse(l, fmt.Errorf("the peers speak protocol versions %d and %d: upgrade the older one", h.Version, Version))
		return
	}
	if l.member == nil {
		if !h.Proof.Holds(n.cfg.Replica.Network(), l.peer, n.cfg.Self) {
			n.refuse(l, acl.ErrStranger)
			return
		}
		name, err := n.cfg.Replica.Recognize(h.Proof.Key, h.Credential)
		if err != nil {
			n.expel(l, h.Proof.Key, err)
			return
		}
		l.member = &neighbour{h.Proof.Key, h.Proof.Key.String(), name, h.Credential}
		delete(n.refused, l.peer)
		n.cfg.Network.Admit(l.peer)
		n.cfg.Logger.Info("connected", "peer", l.peer, "agent", name)
	}
	if !h.Answer {
		n.hello(l, true)
	}
	n.tell(l, n.cfg.Replica.Frontier(), true)
	n.askAll(l)
}

// checkMembers drops the neighbours that a change of policy has removed.
func (n *Node) checkMembers() {
	if len(n.links) == 0 {
		return
	}
	rulings := n.cfg.Replica.Rulings()
	if rulings == n.rulings {
		return
	}
	n.rulings = rulings
	for l := range n.members {
		if _, err := n.cfg.Replica.Recognize(l.member.key, l.member.credential); err != nil {
			n.expel(l, l.member.key, err)
		}
	}
}

// expel refuses the holder of key, with proof of its removal if the log has that.
func (n *Node) expel(l *link, key delta.Author, why error) {
	n.turnAway(l, &Refusal{Reason: why.Error(), Removed: key, Notice: n.cfg.Replica.Notice(key)})
}

func (n *Node) refuse(l *link, why error) { n.turnAway(l, &Refusal{Reason: why.Error()}) }

func (n *Node) turnAway(l *link, r *Refusal) {
	n.cfg.Logger.Debug("refused a peer", "peer", l.peer, "reason", r.Reason)
	n.send(l, Message{Refusal: r})
	n.cfg.Network.Drop(l.peer)
	l.member, l.dialed = nil, false
	if n.pull != nil && n.pull.from == l {
		n.pull = nil
	}
}

func (n *Node) onRefusal(l *link, r *Refusal) (rest func()) {
	reason := fmt.Sprintf("%.*s", reasonRunes, r.Reason)
	if r.Ticket {
		return n.finishJoin(l, nil, &ticketError{reason})
	}
	if (l.dialed || l.member != nil) && n.refused[l.peer] != reason && len(n.refused) < limits.BookPeers {
		n.refused[l.peer] = reason
		n.cfg.Logger.Warn("refused by a peer", "peer", l.peer, "reason", reason)
	}
	// Without a notice this peer cannot tell that the agent is out, so it tries its others first.
	if i := slices.IndexFunc(n.hosted, func(h hosted) bool { return h.Key() == r.Removed }); i >= 0 {
		n.hosted = slices.Concat(n.hosted[:i], n.hosted[i+1:], n.hosted[i:i+1])
	}
	if r.Notice == nil {
		return nil
	}
	return func() {
		if err := n.cfg.Replica.Heed(r.Removed, r.Notice); err != nil {
			n.cfg.Logger.Error("the notice of an agent's removal could not be stored", "error", err)
		}
	}
}

// Refusals returns, for each peer that last turned this one away, its reason.
func (n *Node) Refusals() map[string]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.refused)
}
