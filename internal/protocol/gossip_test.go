package protocol_test

import (
	"slices"
	"testing"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/protocol"
)

func TestGossipVerdicts(t *testing.T) {
	w, a, b := pair(t)
	first, second, third := a.write("1"), a.write("2"), a.write("3")
	forged := slices.Clone(a.raw(third))
	forged[len(forged)-1] ^= 1
	c := w.member("c")
	c.dial(a)
	w.deliver()
	unknown := c.write("under a grant that b has not heard of")

	for _, step := range []struct {
		name  string
		data  []byte
		want  protocol.Verdict
		grows int
	}{
		{"noise", []byte("noise"), protocol.Reject, 0},
		{"nothing", bundle(), protocol.Reject, 0},
		{"a delta before its parent", bundle(a.raw(second)), protocol.Relay, 0},
		{"the parent", bundle(a.raw(first)), protocol.Relay, 2},
		{"the parent again", bundle(a.raw(first)), protocol.Ignore, 0},
		{"an unknown grant", bundle(c.raw(unknown)), protocol.Ignore, 0},
		{"a forgery beside the real one", bundle(forged, a.raw(third)), protocol.Reject, 1},
	} {
		before := b.replica.Frontier().Deltas
		got := b.Gossip(a.name, step.data)
		if grew := b.replica.Frontier().Deltas - before; got != step.want || grew != step.grows {
			t.Errorf("%s: verdict %d and %d new deltas, want %d and %d", step.name, got, grew, step.want, step.grows)
		}
	}
}

func TestDeltasAreGossipedInBundlesThatFit(t *testing.T) {
	_, a, b := pair(t)
	for range 5 {
		a.commit(filler(limits.GossipBytes * 2 / 5))
	}
	a.Advance()
	for _, data := range a.published {
		if len(data) > limits.GossipBytes || b.Gossip(a.name, data) != protocol.Relay {
			t.Errorf("a bundle of %d bytes would not travel", len(data))
		}
	}
	if len(a.published) != 3 || !b.inStep(a) || len(b.published) > 0 {
		t.Errorf("a published %d and b %d; in step: %v", len(a.published), len(b.published), b.inStep(a))
	}
}

func TestADeltaTooLargeForGossipIsPulledAtOnce(t *testing.T) {
	w, a, b := pair(t)
	id := a.write(filler(limits.GossipBytes))
	if w.deliver(); len(a.published) > 0 || !b.replica.Holds(id) {
		t.Fatalf("published %d, held %v", len(a.published), b.replica.Holds(id))
	}
}

func TestGossipThatArrivesSavesThePull(t *testing.T) {
	w, a, b := pair(t)
	a.write("v")
	a.Tick() // The summary overtakes the gossip.
	w.deliver()
	b.Tick()
	b.Gossip(a.name, a.published[0])
	if w.settle(); w.count(isQuery) > 0 || !b.inStep(a) {
		t.Fatalf("%d queries; in step: %v", w.count(isQuery), b.inStep(a))
	}
}
