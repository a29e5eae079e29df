package replica_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
)

// state is all that the admin can read, and that must not depend on arrival.
func (n *node) state() []any {
	caller := n.actor().Caller()
	events, _, err := n.Events(caller, replica.EventFilter{}, replica.Page{})
	check(err)
	return []any{n.health().Digest, n.rows(), n.Agents(caller), events}
}

func randomOp(r *rand.Rand) crdt.Op {
	f := fact(fmt.Sprint(r.IntN(2)), fmt.Sprint(r.IntN(3)))
	return []crdt.Op{
		crdt.Write(f), crdt.Write(f), crdt.Add(f), crdt.Add(f, crdt.IdempotencyKey(f.Subject+f.Object)),
		crdt.Remove(f.Subject, "p", f.Object), crdt.Retract(f.Subject, "p"), crdt.Delete(f.Subject, "p"),
	}[r.IntN(7)]
}

// Peers write while cut off, make keys at the same time and lose their rights.
// A new peer that takes their deltas in any order, with repeats and with content
// withheld at first, ends up as the admin did, and so does every restart.
func TestStateFollowsFromTheDeltasAlone(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := newNetwork(t)
		b, c := w.join("b", acl.Write), w.join("c", acl.Append)
		nodes := []*node{w.admin, b, w.open(b.agent), c}
		for range 40 {
			n := nodes[r.IntN(len(nodes))]
			switch dice := r.IntN(30); {
			case dice == 0:
				victim := []*node{b, c}[r.IntN(2)]
				w.admin.take(w.admin.sign(delta.Header{}, acl.BanOp(victim.agent.Key())))
			case dice < 10:
				n.pull(nodes[r.IntN(len(nodes))])
			default:
				n.try(randomOp(r), randomOp(r)) // Some lack the right.
			}
		}
		for _, n := range nodes {
			w.admin.pull(n)
		}
		want := w.admin.state()

		log := w.admin.log()
		deliveries := slices.Concat(log, log)
		for _, raw := range log {
			if v := must(delta.Verify(raw, w.id)); v.Delta().Sealed() {
				deliveries = append(deliveries, v.Without(func(int) bool { return r.IntN(2) == 0 }).Delta().Bytes())
			}
		}
		r.Shuffle(len(deliveries), func(i, j int) { deliveries[i], deliveries[j] = deliveries[j], deliveries[i] })
		late := w.open(w.admin.agent)
		for chunk := range slices.Chunk(deliveries, 1+r.IntN(8)) {
			late.take(chunk...)
		}
		late.take(log...) // The waiting room keeps one copy, which may have holes.
		for i, n := range []*node{late, late, w.admin} {
			if i > 0 {
				n.restart()
			}
			if got := n.state(); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, check %d:\n got %+v\nwant %+v", seed, i, got, want)
			}
		}
	}
}

func TestARevocationVoidsOnlyWhatItHadNotSeen(t *testing.T) {
	w := newNetwork(t)
	a, b := w.admin, w.join("b", acl.Write)
	b.write(crdt.Write(fact("s", "seen")))
	a.pull(b)
	b.write(crdt.Delete("s", "p"), crdt.Write(fact("t", "unseen")))
	early := w.open(a.agent)
	early.pull(b)
	early.expect("t=unseen")

	a.take(a.sign(delta.Header{}, acl.BanOp(b.agent.Key())))
	a.pull(b)
	early.pull(a)
	a.expect("s=seen")
	early.expect("s=seen")
}

func TestAReaderGrantedBesideANewKeyAsksForIt(t *testing.T) {
	w := newNetwork(t)
	writer := w.join("writer", acl.Write)
	writer.write(crdt.Write(fact("s", "x")))
	reader := w.join("reader", acl.Read)
	reader.pull(writer)
	if h := reader.health(); !slices.Equal(h.Incomplete, []string{ns}) {
		t.Errorf("incomplete: %v", h.Incomplete)
	}
	for range 5 {
		check(reader.Tick())
		writer.pull(reader)
		check(writer.Tick())
		reader.pull(writer)
	}
	reader.expect("s=x")
}
