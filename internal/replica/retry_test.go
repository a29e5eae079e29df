package replica_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

// events returns the history of one subject.
func (n *node) events(subject string) []crdt.Event {
	events, _, err := n.Events(n.actor().Caller(), replica.EventFilter{Namespace: ns, Slots: crdt.Filter{Slot: crdt.Slot{Subject: subject, Predicate: "p"}}}, replica.Page{})
	return must(events, err)
}

func once(subject, object string) crdt.Op {
	return crdt.Write(fact(subject, object), crdt.IdempotencyKey("once"))
}

func TestARetryGivesTheFirstResultAndNoSecondEvent(t *testing.T) {
	w := newTeam(t)
	near, far := w.open(w.b.agent), w.open(w.b.agent)
	far.pull(w.b)
	first := w.b.write(once("t", "x"))
	w.b.restart()
	near.pull(w.b)
	first.Repeated = true
	for where, n := range map[string]*node{"after a restart": w.b, "on another peer": near} {
		held := n.Frontier().Deltas
		if again := n.write(once("t", "x")); again.ID != first.ID || !again.Repeated || again.Version != first.Version || n.Frontier().Deltas != held {
			t.Errorf("%s: got %+v, want %+v", where, again, first)
		}
		if err := n.try(once("t", "y")).Err; !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("%s, the same key with other content: got %v", where, err)
		}
	}

	far.write(once("t", "x"))
	far.pull(w.b)
	w.b.pull(far)
	id := far.write(once("t", "x")).ID
	for _, n := range []*node{w.b, far} {
		if events := n.events("t"); len(events) != 1 || events[0].ID != id || n.write(once("t", "x")).ID != id {
			t.Errorf("across a partition: want the one event %s, got %+v", id, events)
		}
		changes, _, err := n.Changes(n.actor().Caller(), ns, replica.FromStart)
		news := 0
		for _, c := range must(changes, err) {
			if c.Subject == "t" && !c.Repeated {
				news++
			}
		}
		if news != 1 || changes[len(changes)-1].ID != id {
			t.Errorf("a watcher hears %d new changes, and must end at %s: %+v", news, id, changes)
		}
	}
}

func TestARetryIsAnsweredAsWhatItWas(t *testing.T) {
	w := newTeam(t)
	w.admin.write(once("t", "x"))
	w.admin.setRules("", acl.Rules{AppendOnly: new(true)})
	if res := w.admin.write(once("t", "x")); !res.Repeated || !res.Won || res.Current == nil || res.Current.Many {
		t.Errorf("after a change of rules: %+v", res)
	}
	w.b.write(once("u", "x"))
	w.sync()
	if res := w.b.write(once("u", "x")); !res.Repeated || res.Resolution.Action != crdt.Reject || !strings.Contains(res.Resolution.Rationale, "void") {
		t.Errorf("after it became void: %+v", res)
	}
}

func TestFiftyCopiesThroughThreePeersAreOneVote(t *testing.T) {
	for name, op := range map[string]crdt.Op{"with a key": once("s", "loud"), "without one": crdt.Write(fact("s", "loud"))} {
		t.Run(name, func(t *testing.T) {
			w := newTeam(t)
			w.admin.setRules("", strategy(crdt.Vote))
			peers := []*node{w.b, w.open(w.b.agent), w.open(w.b.agent)}
			for _, n := range peers {
				n.pull(w.admin)
			}
			for i := range 50 {
				if peers[i%3].write(op); i == 25 {
					peers[0].pull(peers[1])
				}
			}
			for _, n := range peers {
				w.admin.pull(n)
			}
			if rows := w.admin.rows(); len(rows) != 1 || len(rows[0].Agreeing)+len(rows[0].Rivals) > 0 {
				t.Fatalf("got %+v", rows)
			}
			w.admin.write(sure(fact("s", "quiet"), 0.6))
			w.c.write(sure(fact("s", " Quiet"), 0.5))
			w.sync()
			w.b.expect("s=quiet>loud")
			if why := w.b.rows()[0].Rivals[0].Rationale; !strings.Contains(why, "its votes (2) weigh 1.1, and the other's (1) weigh 1") {
				t.Error(why)
			}
		})
	}
}
