package protocol_test

import (
	"slices"
	"testing"
	"time"
)

func TestAReceiptMeansWholeAndOnDisk(t *testing.T) {
	w, a, b := pair(t)
	id := a.write("v")
	defer a.Track(id)()
	expect := func(when string, want ...string) {
		t.Helper()
		if w.deliver(); !slices.Equal(a.Holders(id), want) || a.confirmations != len(want) {
			t.Fatalf("%s the holders are %v, after %d confirmations", when, a.Holders(id), a.confirmations)
		}
	}
	expect("before it arrives")
	b.store.broken = true
	b.Gossip(a.name, bundle(a.raw(id)))
	expect("with a broken disk")
	b.store.broken = false
	b.Gossip(a.name, bundle(a.hollow(id)))
	expect("with a hole")
	b.Gossip(a.name, bundle(a.raw(id)))
	expect("once it is stored", b.name)
}

func TestALostReceiptIsAskedForAgain(t *testing.T) {
	w, a, b := pair(t)
	id := a.write("v")
	lost := w.loseFirst(func(p *packet) bool { return p.Held != nil })
	defer a.Track(id)()
	if w.settle(); !*lost || !slices.Equal(a.Holders(id), []string{b.name}) {
		t.Fatalf("lost %v, holders %v", *lost, a.Holders(id))
	}
}

func TestADeltaIsTrackedUntilTheLastCallerStops(t *testing.T) {
	w, a, b := pair(t)
	id := a.write("v")
	first, second := a.Track(id), a.Track(id)
	first()
	c := w.member("c")
	c.dial(a)
	if w.settle(); !slices.Equal(a.Holders(id), []string{b.name, c.name}) {
		t.Fatalf("the holders are %v", a.Holders(id))
	}
	second()
	w.delivered = nil
	w.member("d").dial(a)
	if w.pass(time.Second); w.count(func(p packet) bool { return p.Ask != nil }) > 0 {
		t.Fatal("it is still asked about")
	}
}
