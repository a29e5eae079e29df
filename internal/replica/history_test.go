package replica_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

func TestOnlyTheLastOfAnAgentsClaimsIsCurrent(t *testing.T) {
	n := newNetwork(t).admin
	n.write(crdt.Write(fact("t", "other subject")), crdt.Write(crdt.Fact{Subject: "s", Predicate: "q", Object: "other predicate"}))
	for i, object := range []string{"A", "B", "C"} {
		n.write(sure(fact("s", object), 0.9-0.3*float64(i)))
	}
	n.expect("s=C s=other predicate t=other subject")
	var told []string
	for _, e := range n.events("s") {
		if told = append(told, string(e.Action), e.Object); e.Previous != nil {
			told = append(told, "from", e.Previous.Object)
		}
	}
	if got := strings.Join(told, " "); got != "created A updated B from A updated C from B" {
		t.Error(got)
	}
}

// Peers write, change the rules, resolve and undo while cut off from each other.
// Whatever one read just after an event, any peer must read on replaying to it.
func TestReplayToEveryEventGivesWhatWasReadThen(t *testing.T) {
	for seed := range uint64(12) {
		r, w := rand.New(rand.NewPCG(seed, 0)), newTeam(t)
		nodes := w.nodes()
		recorded := map[crdt.ID][]crdt.Row{}
		for range 80 {
			n := nodes[r.IntN(len(nodes))]
			caller := n.actor().Caller()
			var ops []crdt.Op
			switch dice := r.IntN(20); {
			case dice < 5:
				n.pull(nodes[r.IntN(len(nodes))])
			case dice < 7:
				nodes[r.IntN(2)].setRules([]string{"", "p"}[r.IntN(2)], strategy([]string{"", crdt.LWW, crdt.Vote, crdt.Merge, crdt.Manual}[r.IntN(5)]))
			case dice < 8:
				check(w.other.SetTrust(w.other.actor(), ns, "b", new(crdt.Weight(r.IntN(3))*crdt.FullTrust)))
			case dice < 9:
				ops, _ = n.Resolve(caller, ns, crdt.SlotKey("0", "p"), crdt.Choice{Strategy: &crdt.Strategy{Name: crdt.Vote}})
			case dice < 13:
				_, ops, _ = n.Undo(caller, ns, crdt.ID{}, dice == 12)
			default:
				ops = []crdt.Op{randomOp(r), sure(fact(strconv.Itoa(r.IntN(2)), strconv.Itoa(r.IntN(3))), 0.5)}[r.IntN(2):]
			}
			if len(ops) == 0 {
				continue
			}
			if write := n.try(ops...); write.Err == nil {
				recorded[write.Results[len(ops)-1].ID] = n.rows()
			}
		}
		w.sync()
		w.c.restart()
		for id, want := range recorded {
			for _, n := range []*node{w.admin, w.c} {
				if got := must(n.Rows(n.actor().Caller(), ns, crdt.Filter{}, replica.Page{At: replica.Moment{Event: id}})).Rows; !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d, at %s:\n got %+v\nwant %+v", seed, id, got, want)
				}
			}
		}
		if len(recorded) < 20 || !reflect.DeepEqual(w.admin.state(), w.other.state()) {
			t.Fatalf("seed %d: %d events, or the peers tell them differently", seed, len(recorded))
		}
	}
}

func TestEventPagesJoinUpAndCountPreviousClaims(t *testing.T) {
	w := newTeam(t)
	w.admin.write(crdt.Write(fact("t", strings.Repeat("x", limits.ObjectBytes))))
	w.sync()
	for i := range 20 {
		w.b.write(sure(fact("t", strconv.Itoa(i)), 0.5))
	}
	for _, reverse := range []bool{false, true} {
		filter, page := replica.EventFilter{Namespace: ns, Reverse: reverse}, replica.Page{Limit: limits.PageItems}
		want, _, _ := w.b.Events(w.b.actor().Caller(), filter, replica.Page{})
		var got []crdt.Event
		for more := true; more && len(got) <= len(want); more = page.Cursor != "" {
			events, next, err := w.b.Events(w.b.actor().Caller(), filter, page)
			if len(must(events, err)) > 2+limits.PageBytes/limits.ObjectBytes {
				t.Errorf("a page has %d events, each with a large previous claim", len(events))
			}
			got, page.Cursor = append(got, events...), next
		}
		if len(want) != 22 || !reflect.DeepEqual(got, want) {
			t.Errorf("reverse %v: the pages have %d events, and the whole list %d", reverse, len(got), len(want))
		}
	}
}

// readCounter counts the values read from a store.
type readCounter struct {
	datastore.Batching
	reads int
}

func (s *readCounter) Get(ctx context.Context, key datastore.Key) ([]byte, error) {
	s.reads++
	return s.Batching.Get(ctx, key)
}

// traced is how many operations the subject "traced" has in a log from longLog.
const traced = 20

// longLog has size events, in deltas of up to 100, and returns one of the traced.
func longLog(t testing.TB, size int) (*node, crdt.ID) {
	n := newNetwork(t).admin
	var ids []crdt.ID
	for i := range traced {
		ids = append(ids, n.write(crdt.Write(fact("traced", strconv.Itoa(i)))).ID)
		others := make([]crdt.Op, size/traced-1)
		for j := range others {
			others[j] = crdt.Write(fact(fmt.Sprint(i, " ", j), "x"))
		}
		for batch := range slices.Chunk(others, 100) {
			n.write(batch...)
		}
	}
	return n, ids[traced/2]
}

// slotReads are the ways to look at one slot's history.
var slotReads = map[string]func(*node, crdt.ID) int{
	"events": func(n *node, _ crdt.ID) int { return len(n.events("traced")) },
	"why": func(n *node, _ crdt.ID) int {
		return len(must(n.Why(n.actor().Caller(), ns, crdt.SlotKey("traced", "p"))).Claims)
	},
	"replay": func(n *node, id crdt.ID) int {
		filter, at := must(crdt.NewFilter("traced", "p")), replica.Page{At: replica.Moment{Event: id}}
		return 2 * must(strconv.Atoi(must(n.Rows(n.actor().Caller(), ns, filter, at)).Rows[0].Object))
	},
}

func TestOneSlotsHistoryReadsOnlyItsOwnDeltas(t *testing.T) {
	n, id := longLog(t, 10_000)
	store := &readCounter{Batching: n.cfg.Store}
	n.cfg.Store = store
	n.restart()
	for name, read := range slotReads {
		if store.reads = 0; read(n, id) != traced || store.reads == 0 || store.reads > 2*traced {
			t.Errorf("%s took %d reads for %d operations", name, store.reads, traced)
		}
	}
}

func BenchmarkSlotHistory(b *testing.B) {
	for _, size := range []int{10_000, 1_000_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			n, id := longLog(b, size)
			for _, name := range []string{"events", "why", "replay"} {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						slotReads[name](n, id)
					}
				})
			}
		})
	}
}

// BenchmarkHotSlot is what grows with the history of the slot itself.
func BenchmarkHotSlot(b *testing.B) {
	n := newNetwork(b).admin
	for range 100 {
		n.write(slices.Repeat([]crdt.Op{crdt.Write(fact("hot", "x"))}, 1000)...)
	}
	b.Run("last page of events", func(b *testing.B) {
		for b.Loop() {
			_, _, err := n.Events(n.actor().Caller(), replica.EventFilter{Reverse: true}, replica.Page{Limit: limits.PageItems})
			check(err)
		}
	})
	b.Run("undo", func(b *testing.B) {
		for b.Loop() {
			_, ops, err := n.Undo(n.actor().Caller(), acl.Pattern(ns), crdt.ID{}, false)
			n.write(must(ops, err)...)
		}
	})
}
