package protocol_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/wire"
)

// newcomer is a node that presents a ticket to the admin, once it has a link.
type newcomer struct {
	*node
	answers []error
	cancel  func()
}

func (w *network) newcomer() *newcomer {
	n := &newcomer{node: w.open("newcomer", w.identity())}
	w.admin.redeem = func(key delta.Author) error { return w.grant(n.name, key) }
	n.cancel = n.Join(acl.Ticket{Network: w.id, Issuer: w.admin.name}, n.agent, func(welcome *protocol.Welcome, err error) {
		if n.answers = append(n.answers, err); err == nil {
			n.Host(n.agent, welcome.Credential)
		}
	})
	return n
}

func TestATicketIsPresentedUntilItIsAnswered(t *testing.T) {
	w := newNetwork(t)
	n := w.newcomer()
	lost := w.loseFirst(func(p *packet) bool { return p.Welcome != nil })
	n.dial(w.admin)
	w.settle()
	if !*lost || len(n.answers) != 1 || n.answers[0] != nil || !n.inStep(w.admin) {
		t.Fatalf("lost %v, answers %v, in step %v", *lost, n.answers, n.inStep(w.admin))
	}
}

func TestOnlyTheIssuerSeesATicketOrAnswersIt(t *testing.T) {
	w := newNetwork(t)
	n, other := w.newcomer(), w.member("other")
	n.dial(other)
	n.Receive(other.name, wire.Marshal(protocol.Message{Refusal: &protocol.Refusal{Ticket: true}}))
	n.Receive(other.name, wire.Marshal(protocol.Message{Welcome: &protocol.Welcome{}}))
	if w.settle(); len(w.delivered) > 0 || len(n.answers) > 0 {
		t.Fatalf("delivered %+v, answers %v", w.delivered, n.answers)
	}
}

func TestACancelledTicketIsNotPresented(t *testing.T) {
	w := newNetwork(t)
	n := w.newcomer()
	n.cancel()
	n.dial(w.admin)
	if w.settle(); len(w.delivered) > 0 {
		t.Fatalf("it said %+v", w.delivered[0].Message)
	}
}

func TestARefusedTicketHidesTheIssuersOwnTroubles(t *testing.T) {
	for want, cause := range map[string]error{"it has expired": fmt.Errorf("%w: it has expired", acl.ErrTicket), "its log says why": errBroken} {
		w := newNetwork(t)
		n := w.newcomer()
		w.admin.redeem = func(delta.Author) error { return cause }
		n.dial(w.admin)
		w.settle()
		if err := errors.Join(n.answers...); len(n.answers) != 1 || !errors.Is(err, acl.ErrTicket) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("for %v the answers are %v", cause, n.answers)
		}
	}
}

func TestAJoinNeedsProofOfTheKeyAndACredentialForIt(t *testing.T) {
	for name, change := range map[string]func(*packet){
		"proof": func(p *packet) {
			if p.Redeem != nil {
				p.Redeem.Proof.Key = p.to.agent.Key()
			}
		},
		"credential": func(p *packet) {
			if p.Welcome != nil {
				p.Welcome.Credential = must(p.from.replica.Credential(p.from.agent.Key()))
			}
		},
	} {
		w := newNetwork(t)
		n := w.newcomer()
		w.filter = func(p *packet) bool { change(p); return true }
		n.dial(w.admin)
		if w.settle(); len(n.answers) != 1 || n.answers[0] == nil {
			t.Errorf("with a wrong %s the answers are %v", name, n.answers)
		}
	}
}
