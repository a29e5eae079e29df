package protocol_test

import (
	"testing"
	"time"
)

func TestAHoleIsAskedForFromEachNeighbourInTurn(t *testing.T) {
	w, a, b := pair(t)
	c := w.member("c")
	c.dial(a)
	c.dial(b)
	w.settle()
	id := b.write("v")
	c.Gossip(a.name, bundle(b.hollow(id)))
	if !c.replica.Holds(id) || c.replica.HoldsWhole(id) {
		t.Fatal("there is no hole")
	}
	w.filter = func(p *packet) bool { return p.from != a || p.Deltas == nil }
	if w.settle(); !c.replica.HoldsWhole(id) {
		t.Fatal("the hole stays")
	}
}

func TestContentThatNoOneGivesIsAskedForLessAndLess(t *testing.T) {
	w, a, b := pair(t)
	id := a.write("v")
	b.Gossip(a.name, bundle(a.hollow(id)))
	w.filter = func(p *packet) bool { return p.Deltas == nil }
	w.pass(time.Minute)
	w.delivered = nil
	w.pass(time.Minute)
	if asked := w.count(func(p packet) bool { return p.Want != nil }); asked < 1 || asked > 12 {
		t.Errorf("it was asked for %d times in the second minute", asked)
	}
	w.filter = nil
	if w.pass(6 * time.Second); !b.replica.HoldsWhole(id) {
		t.Error("the hole stays")
	}
}
