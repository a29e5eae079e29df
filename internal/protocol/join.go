package protocol

import (
	"errors"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/internal/wire"
)

// joining is a ticket that has yet to be answered.
type joining struct {
	ticket  acl.Ticket
	id      *acl.Identity
	done    func(*Welcome, error)
	retryAt int
}

// ticketError is the issuer's own account of a refusal.
type ticketError struct{ reason string }

func (e *ticketError) Error() string        { return e.reason }
func (e *ticketError) Is(target error) bool { return target == acl.ErrTicket }

// Join presents a ticket for id to its issuer, whenever that is connected, until
// it is answered or cancel is called. There is one at a time. done gets a
// credential that has been checked; the caller stores it and then calls Host.
func (n *Node) Join(ticket acl.Ticket, id *acl.Identity, done func(*Welcome, error)) (cancel func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	j := &joining{ticket: ticket, id: id, done: done}
	n.joining = j
	n.presentTicket()
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.joining == j {
			n.joining = nil
		}
	}
}

func (n *Node) presentTicket() {
	j := n.joining
	if j == nil || n.ticks < j.retryAt {
		return
	}
	if l := n.link(j.ticket.Issuer); l != nil {
		j.retryAt = n.ticks + retryTicks
		n.send(l, Message{Redeem: &Redeem{j.ticket.Secret, j.id.Prove(j.ticket.Network, n.cfg.Self, l.peer)}})
	}
}

func (n *Node) onRedeem(peer string, r *Redeem) {
	err := acl.ErrStranger
	if r.Proof.Holds(n.cfg.Replica.Network(), peer, n.cfg.Self) {
		err = n.cfg.Redeem(r.Secret, r.Proof.Key)
	}
	var credential acl.Credential
	if err == nil {
		credential, err = n.cfg.Replica.Credential(r.Proof.Key)
	}
	answer := Message{Welcome: &Welcome{credential, n.cfg.Replica.Frontier().Heads}}
	if err != nil {
		n.cfg.Logger.Warn("refused a ticket", "peer", peer, "reason", err)
		if !errors.Is(err, acl.ErrTicket) { // This peer's troubles are not a stranger's to read.
			err = errors.New("the inviting peer could not grant the ticket's rights; its log says why")
		}
		answer = Message{Refusal: &Refusal{Reason: err.Error(), Ticket: true}}
	}
	n.cfg.Network.Send(peer, wire.Marshal(&answer))
}

func (n *Node) onWelcome(l *link, w *Welcome) (rest func()) {
	if n.joining == nil || l.peer != n.joining.ticket.Issuer {
		return nil
	}
	_, err := n.cfg.Replica.Recognize(n.joining.id.Key(), w.Credential)
	return n.finishJoin(l, w, err)
}

func (n *Node) finishJoin(l *link, w *Welcome, err error) (rest func()) {
	j := n.joining
	if j == nil || l.peer != j.ticket.Issuer {
		return nil
	}
	n.joining = nil
	return func() { j.done(w, err) }
}
