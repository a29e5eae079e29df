package protocol_test

import (
	"testing"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

func isQuery(p packet) bool { return p.Query != nil }

// fetched counts the deltas that were delivered to n.
func (n *node) fetched() (deltas int) {
	for _, p := range n.net.delivered {
		if p.to == n {
			deltas += len(p.Deltas)
		}
	}
	return deltas
}

func TestLogsMeetWhicheverMessageIsLost(t *testing.T) {
	for nth, lost := 1, new(true); *lost; nth++ {
		w, a, b := pair(t)
		a.write("left")
		b.write("right")
		seen := 0
		lost = w.loseFirst(func(*packet) bool { seen++; return seen == nth })
		if w.pass(4 * time.Second); !a.inStep(b) {
			t.Errorf("the logs differ if message %d is lost", nth)
		}
	}
}

func TestPeersInStepSendOnlyBareSummaries(t *testing.T) {
	w, _, _ := pair(t)
	w.pass(20 * time.Second)
	if bare := w.count(func(p packet) bool { return p.Summary != nil && p.Summary.Heads == nil }); bare != 20 || len(w.delivered) != bare {
		t.Fatalf("%d messages, of which %d are summaries without heads", len(w.delivered), bare)
	}
}

func TestAPeerFarBehindFetchesEachDeltaOnce(t *testing.T) {
	w, a, b := pair(t)
	c := w.member("c")
	for range 200 {
		a.write("v")
	}
	w.settle()
	c.dial(a)
	c.dial(b)
	if w.settle(); !c.inStep(a) || c.fetched() != a.replica.Frontier().Deltas {
		t.Fatalf("fetched %d of %d; in step: %v", c.fetched(), a.replica.Frontier().Deltas, c.inStep(a))
	}
}

func TestAnInterruptedPullGoesOnFromWhereItWas(t *testing.T) {
	w, a, b := pair(t)
	const deltas = 6
	for range deltas {
		a.write(filler(limits.ReplyBytes * 2 / 5))
	}
	w.filter = func(*packet) bool { return b.fetched() == 0 }
	if w.settle(); b.fetched() != 2 {
		t.Fatalf("one reply brought %d deltas", b.fetched())
	}
	w.filter = nil
	b.dial(a)
	if w.deliver(); !b.inStep(a) || b.fetched() != deltas {
		t.Fatalf("fetched %d; in step: %v", b.fetched(), b.inStep(a))
	}
}

func TestAUselessNeighbourDoesNotHoldUpTheOthers(t *testing.T) {
	for name, arrives := range map[string]func(*packet) bool{
		"silent":       func(p *packet) bool { return p.Reply == nil },
		"empty-handed": func(p *packet) bool { p.Deltas = nil; return true },
		"boastful": func(p *packet) bool {
			if p.Summary != nil {
				p.Summary.Digest, p.Summary.Heads, p.Summary.Urgent = delta.ID{1}, []delta.ID{{1}}, true
			}
			return p.Reply == nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, a, useless := pair(t)
			c := w.member("c")
			w.settle()
			w.filter = func(p *packet) bool { return p.from != useless || p.to != c || arrives(p) }
			c.dial(useless)
			if w.deliver(); c.inStep(a) {
				t.Fatal("the neighbour was of use")
			}
			c.dial(a)
			if w.settle(); !c.inStep(a) {
				t.Fatal("c is still behind")
			}
		})
	}
}

func TestAReplyOnASlowLineIsAskedForOnceUnlessAnotherCanGiveIt(t *testing.T) {
	w, a, slow := pair(t)
	c := w.member("c")
	w.settle()
	w.filter = func(p *packet) bool { return p.from != slow || p.Reply == nil }
	trickle := func(seconds int) {
		for range 2 * seconds {
			c.Arriving(slow.name)
			w.pass(time.Second / 2)
		}
	}
	c.dial(slow)
	trickle(60)
	if queries := w.count(func(p packet) bool { return p.from == c && isQuery(p) }); queries != 1 {
		t.Errorf("%d queries", queries)
	}
	c.dial(a)
	if trickle(5); !c.inStep(a) {
		t.Error("the trickle held up the other neighbour")
	}
}

func TestAReplyThatComesTooLateIsStoredAllTheSame(t *testing.T) {
	w, a, b := pair(t)
	id := a.write("v")
	var late []packet
	w.filter = func(p *packet) bool {
		if p.Reply != nil {
			late = append(late, *p)
		}
		return p.Reply == nil
	}
	if w.pass(5 * time.Second); len(late) < 2 || b.replica.Holds(id) {
		t.Fatalf("%d replies were held back", len(late))
	}
	w.filter, w.queue = nil, late[:1]
	if w.deliver(); !b.replica.Holds(id) {
		t.Fatal("the delta was thrown away")
	}
}

func TestAStoreThatFailsAtEitherEndOnlyDelaysAPull(t *testing.T) {
	for _, end := range []int{0, 1} {
		w, a, b := pair(t)
		id := a.write("v")
		w.nodes[end].store.broken = true
		w.pass(10 * time.Second)
		if queries := w.count(isQuery); b.replica.Holds(id) || b.Neighbours()[0].InStep || queries < 2 || queries > 20 {
			t.Errorf("end %d: held %v, neighbours %+v, %d queries", end, b.replica.Holds(id), b.Neighbours(), queries)
		}
		if end == 0 && w.count(func(p packet) bool { return p.Reply != nil }) > 0 {
			t.Error("half an answer passed for a whole one")
		}
		w.nodes[end].store.broken = false
		if w.pass(10 * time.Second); !b.inStep(a) {
			t.Errorf("end %d: b is still behind", end)
		}
	}
}
