package memory_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

// settled checks that consolidating again reports nothing and writes nothing.
func (s *subject) settled(ns string) {
	s.Helper()
	digest := func() string { return must(s.peer.Status(s.Context())).Digest }
	before := digest()
	r := s.consolidate(ns)
	if len(r.Promoted)+len(r.Pruned)+len(r.Merged)+len(r.Patterns)+len(r.Summaries) > 0 || digest() != before {
		s.Fatalf("consolidating again did %+v", r)
	}
}

func TestOnlyNearDuplicatesMerge(t *testing.T) {
	s := newSubject(t, memory.Config{})
	first := s.store(memory.Note{Content: "User prefers dark mode", Associations: []string{"ui"}})
	second := s.store(memory.Note{Content: "The user  prefers dark mode.", Importance: new(0.9), Associations: []string{"theme"}})
	must(s.bank.Feedback(t.Context(), s.agent, memory.Outcome{Success: true, Memories: []string{second}}))
	s.say("Ann owes Bob", "Bob owes Ann", "it is safe", "it is not safe", "it is safe?", "x > 5", "x < 5", "set to 5", "set to -5", "plan A", "plan", "use C", "use C++")
	for day := range 2 {
		s.store(memory.Note{Content: "took the pill", OccurredAt: time.Date(2029, 1, 1+day, 0, 0, 0, 0, time.UTC)})
		s.store(memory.Note{Content: "yes", Conversation: "chat"})
	}
	if r := s.consolidate(""); !reflect.DeepEqual(r.Merged, []memory.Merger{{Into: first, From: []string{second}}}) {
		t.Fatalf("merged %+v", r.Merged)
	}
	got := must(s.bank.Retrieve(t.Context(), s.agent, memory.Query{Text: "dark"})).Memories
	if m := got[0]; len(got) != 1 || m.Importance != 0.9 || m.Repeats != 1 || m.Successes != 1 || len(m.Associations) != 2 || len(m.DerivedFrom) != 1 {
		t.Errorf("%+v", got)
	}
	s.settled("")
	if _, err := s.bank.Consolidate(t.Context(), s.agent, memory.Consolidation{Strategy: "sleep"}); !errors.Is(err, crdt.ErrInvalid) {
		t.Error(err)
	}
}

var timeouts = []string{"Billing_API timed out at noon", "again Billing_API timed out", "Billing_API times out under load"}

func TestPatternsBecomeFactsAndGoWithTheirSources(t *testing.T) {
	asked := 0
	s := newSubject(t, memory.Config{Summariser: func(_ context.Context, group []memory.Memory) (string, error) {
		asked++
		return fmt.Sprint("flaky, ", len(group), " reports"), nil
	}})
	ids := s.say(timeouts...)
	s.say("lunch was late", "Ann has a cat")
	r := s.consolidate("")
	rows := must(s.agent.Get(t.Context(), s.agent.Home(), "Billing_API", memory.PatternPredicate))
	if len(r.Patterns) != 1 || !slices.Equal(r.Patterns[0].Sources, ids) || rows[0].Object != "timed" || rows[0].DerivedFrom[2] != s.get(ids[2]).Claim {
		t.Fatalf("%+v, %+v", r, rows)
	}
	s.recalls("flaky", "flaky, 3 reports")
	if s.settled(""); asked != 1 {
		t.Errorf("the summariser was asked %d times", asked)
	}
	must(s.bank.Forget(t.Context(), s.agent, ids[0]))
	s.consolidate("")
	s.recalls("flaky")
	if g := must(s.agent.Match(t.Context(), peer.Pattern{})); len(g.Facts) > 0 {
		t.Errorf("the graph keeps %+v", g.Facts)
	}
}

func TestTwoPeersConsolidateAtOnce(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	start := func(opts ...peer.Option) *subject {
		p := must(peer.Open(ctx, "", append(opts, inMemory())...))
		t.Cleanup(func() { _ = p.Close() })
		return &subject{T: t, peer: p, bank: must(memory.Open(p, memory.Config{Every: -1})), agent: must(p.Agent(""))}
	}
	a := start()
	for _, text := range append([]string{"Ship on Friday", "ship on friday!"}, timeouts...) {
		a.store(memory.Note{Content: text, Namespace: "team"})
	}
	b := start(peer.Join(must(a.peer.Invite(ctx, "b", team))))
	converge := func() {
		for poll := time.Tick(5 * time.Millisecond); ; <-poll {
			if x, y := must(a.peer.Status(ctx)), must(b.peer.Status(ctx)); x.Digest == y.Digest && len(y.Incomplete) == 0 {
				return
			}
		}
	}
	converge()
	a.peer.Block(b.peer.ID())
	b.peer.Block(a.peer.ID())
	for _, s := range []*subject{a, b} {
		if r := s.consolidate("team"); len(r.Merged) != 1 || len(r.Patterns) != 1 {
			t.Fatalf("%+v", r)
		}
	}
	a.peer.Unblock(b.peer.ID())
	b.peer.Unblock(a.peer.ID())
	converge()
	for _, s := range []*subject{a, b} {
		s.recalls("friday", "Ship on Friday")
		if rows := must(s.agent.Get(ctx, "team", "", "")); len(rows) != 5 || len(must(s.agent.Conflicts(ctx, peer.ConflictQuery{})).Conflicts) > 0 {
			t.Errorf("%+v", rows)
		}
		s.settled("team")
	}
}
