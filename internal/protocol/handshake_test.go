package protocol_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/internal/protocol"
)

func TestMembersMeetByTheirCredentialsAlone(t *testing.T) {
	w := newNetwork(t)
	b, c := w.member("b"), w.member("c")
	c.skew = time.Hour
	b.dial(c)
	w.deliver()
	if !slices.Equal(b.admitted, []string{"c"}) || !slices.Equal(c.admitted, []string{"b"}) {
		t.Errorf("b admitted %v, and c %v", b.admitted, c.admitted)
	}
	want := []protocol.Neighbour{{Peer: "c", Agent: "c", InStep: true, Skew: time.Hour}}
	if got := b.Neighbours(); !reflect.DeepEqual(got, want) {
		t.Errorf("the neighbours are %+v", got)
	}
	if b.Disconnected("c"); len(b.Neighbours()) > 0 {
		t.Error("c is a neighbour with no link")
	}
}

func TestTheCalledSideWaitsToBeSpokenTo(t *testing.T) {
	w := newNetwork(t)
	w.admin.Connected(w.open("caller", w.identity()).name, false)
	if w.settle(); len(w.delivered) > 0 {
		t.Fatalf("it said %+v", w.delivered[0].Message)
	}
}

func TestALostHelloIsSaidAgain(t *testing.T) {
	for _, answer := range []bool{false, true} {
		w := newNetwork(t)
		b := w.member("b")
		lost := w.loseFirst(func(p *packet) bool { return p.Hello != nil && p.Hello.Answer == answer })
		b.dial(w.admin)
		if w.pass(time.Second); !*lost || !b.inStep(w.admin) || len(w.admin.admitted) != 1 {
			t.Errorf("answer %v: lost %v, in step %v, admitted %v", answer, *lost, b.inStep(w.admin), w.admin.admitted)
		}
	}
}

func TestARefusalSaysWhyAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*network, *node, *protocol.Hello)
		want   string
	}{
		"no grant": {func(w *network, b *node, h *protocol.Hello) {
			h.Proof = w.identity().Prove(w.id, b.name, w.admin.name)
		}, acl.ErrStranger.Error()},
		"a proof for another link": {func(w *network, b *node, h *protocol.Hello) {
			h.Proof = b.agent.Prove(w.id, b.name, "another")
		}, acl.ErrStranger.Error()},
		"another version": {func(_ *network, _ *node, h *protocol.Hello) { h.Version++ }, "upgrade the older one"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newNetwork(t)
			a, b := w.admin, w.member("b")
			w.filter = func(p *packet) bool {
				if p.Hello != nil {
					c.change(w, b, p.Hello)
				}
				return true
			}
			b.dial(a)
			w.settle()
			if reason := b.Refusals()[a.name]; !strings.Contains(reason, c.want) {
				t.Errorf("the reason is %q", reason)
			}
			if len(a.admitted) > 0 || len(a.dropped) == 0 || w.count(func(p packet) bool { return p.from == a && p.Refusal == nil }) > 0 {
				t.Errorf("admitted %v, dropped %v, delivered %+v", a.admitted, a.dropped, w.delivered)
			}

			w.filter = nil
			b.dial(a)
			if w.deliver(); len(b.Refusals()) > 0 {
				t.Error("the refusal outlives a handshake that worked")
			}
		})
	}
}

func TestAPeerIntroducesItselfAsAnAgentThatIsAMember(t *testing.T) {
	w := newNetwork(t)
	b := w.open("b", w.identity())
	check(w.grant("second", b.agent.Key()))
	b.Host(w.identity(), nil)
	b.Host(b.agent, must(w.admin.replica.Credential(b.agent.Key())))
	b.Host(w.identity(), nil)
	b.dial(w.admin)
	w.deliver()
	if got := w.admin.Neighbours(); len(got) != 1 || got[0].Agent != "second" {
		t.Fatalf("the neighbours are %+v", got)
	}
}
