package peer_test

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestBadInputNamesItsFieldAndWritesNothing(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), open(t, t.TempDir())
	agent := must(p.Agent(""))
	before := must(p.Status(ctx)).Digest
	good := crdt.Write(fact("s", "p", "o"))
	many := func(n int, object string) (ops []crdt.Op) {
		for i := range n {
			ops = append(ops, crdt.Add(fact("s", strconv.Itoa(i), object)))
		}
		return ops
	}
	for _, c := range []struct {
		field, ns string
		ops       []crdt.Op
	}{
		{"subject", "n", []crdt.Op{good, crdt.Write(fact(" \t", "p", "o"))}},
		{"predicate", "n", []crdt.Op{crdt.Delete("s", "\xff")}},
		{"object", "n", []crdt.Op{crdt.Add(fact("s", "p", strings.Repeat("x", 1<<20+1)))}},
		{"confidence", "n", []crdt.Op{crdt.Write(fact("s", "p", "o", math.NaN()))}},
		{"confidence", "n", []crdt.Op{crdt.Write(fact("s", "p", "o", 1.01))}},
		{"if_version", "n", []crdt.Op{crdt.Delete("s", "p", crdt.IfVersion(""))}},
		{"namespace", "a/../b", []crdt.Op{good}},
		{"namespace", "a//b", []crdt.Op{good}},
		{"namespace", "a/*", []crdt.Op{good}},
		{"namespace", "", []crdt.Op{good}},
		{"facts", "n", nil},
		{"facts", "n", many(10_001, "o")},
		{"facts", "n", many(9, strings.Repeat("x", 1<<20))},
	} {
		_, err := agent.Batch(ctx, c.ns, c.ops...)
		if bad, ok := errors.AsType[*crdt.FieldError](err); !ok || bad.Field != c.field {
			t.Errorf("want an error about %s, got %v", c.field, err)
		}
	}
	if after := must(p.Status(ctx)).Digest; after != before {
		t.Error("the log changed")
	}
}

func TestNamesAreNormalisedOnce(t *testing.T) {
	t.Parallel()
	ctx, agent := t.Context(), must(open(t, t.TempDir()).Agent(""))
	must(agent.Write(ctx, " cafe\u0301 ", fact(" Zoe\u0308\n", "likes ", " tea ")))
	must(agent.Write(ctx, "café", fact("Zoë", "likes", " coffee ")))
	expect(t, agent, "cafe\u0301", "Zoë likes  coffee ")
}

func TestABatchIsAllOrNothing(t *testing.T) {
	t.Parallel()
	ctx, agent := t.Context(), must(open(t, t.TempDir()).Agent(""))
	taken := must(agent.Write(ctx, "n", fact("b", "p", "taken")))
	_, err := agent.Batch(ctx, "n", crdt.Write(fact("a", "p", "1")), crdt.Write(fact("b", "p", "2"), crdt.IfVersion(crdt.None)))
	if stale, ok := errors.AsType[*crdt.StaleError](err); !ok || stale.Version != taken.Version || !strings.HasPrefix(err.Error(), "facts[1]: ") {
		t.Fatalf("got %v", err)
	}
	expect(t, agent, "n", "b p taken")

	results := must(agent.Batch(ctx, "n",
		crdt.Write(fact("a", "p", "1")), crdt.Write(fact("a", "p", "2")), crdt.Delete("b", "p", crdt.IfVersion(taken.Version))))
	expect(t, agent, "n", "a p 2")
	if results[0].Won || !results[1].Won || results[2].Version != crdt.None {
		t.Errorf("results: %+v", results)
	}
}

func TestConcurrentVersionChecksLoseNoIncrement(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), open(t, t.TempDir())
	const agents, each = 8, 25
	must(must(p.Agent("")).Write(ctx, "n", fact("counter", "is", "0")))
	var wg sync.WaitGroup
	for i := range agents {
		agent := must(p.Register(ctx, fmt.Sprint("agent-", i%4), everything))
		wg.Go(func() {
			for done, tries := 0, 0; done < each && tries < agents*each; tries++ {
				row := must(agent.Get(ctx, "n", "counter", "is"))[0]
				next := strconv.Itoa(must(strconv.Atoi(row.Object)) + 1)
				if _, err := agent.Write(ctx, "n", fact("counter", "is", next), crdt.IfVersion(row.Version)); err == nil {
					done++
				} else if !errors.Is(err, crdt.ErrStale) {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	expect(t, must(p.Agent("")), "n", fmt.Sprint("counter is ", agents*each))
}

func TestConcurrentWritesByOneAgentLeaveOneClaim(t *testing.T) {
	t.Parallel()
	ctx, agent := t.Context(), must(open(t, t.TempDir()).Agent(""))
	var wg sync.WaitGroup
	for i := range 64 {
		wg.Go(func() {
			if res := must(agent.Write(ctx, "n", fact("s", "p", strconv.Itoa(i)))); !res.Won || res.Conflict {
				t.Errorf("write %d: %+v", i, res)
			}
		})
	}
	wg.Wait()
	if rows := must(agent.Get(ctx, "n", "s", "p")); len(rows) != 1 || len(rows[0].Rivals) != 0 {
		t.Errorf("rows: %+v", rows)
	}
}

func TestARetryWritesNothing(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	p := open(t, dir)
	once := crdt.IdempotencyKey("request-1")
	ids := make([]crdt.ID, 8)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() { ids[i] = must(must(p.Agent("")).Write(ctx, "n", fact("s", "p", "first"), once)).ID })
	}
	wg.Wait()
	must(must(p.Agent("")).Write(ctx, "n", fact("s", "p", "second")))
	check(p.Close())

	agent := must(open(t, dir).Agent(""))
	again := must(agent.Write(ctx, "n", fact("s", "p", "first"), once))
	for _, id := range ids {
		if id != again.ID || !again.Repeated {
			t.Fatalf("retries gave %v and %+v", id, again)
		}
	}
	expect(t, agent, "n", "s p second")
	if events := must(agent.Events(ctx, peer.EventQuery{Namespace: "n"})).Events; len(events) != 2 {
		t.Errorf("events: %+v", events)
	}
	if _, err := agent.Write(ctx, "n", fact("s", "p", "other"), once); !errors.Is(err, crdt.ErrInvalid) {
		t.Errorf("the key was reused with %v", err)
	}
}

func TestPagesCoverEveryFactAndEventOnce(t *testing.T) {
	t.Parallel()
	ctx, agent := t.Context(), must(open(t, t.TempDir()).Agent(""))
	var ops []crdt.Op
	for i := range 50 {
		ops = append(ops, crdt.Add(fact(fmt.Sprint("s", i%3), "p", strings.Repeat("x", 10*i)+"y")))
	}
	must(agent.Batch(ctx, "n", ops[:20]...))
	must(agent.Batch(ctx, "n", ops[20:]...))

	facts, events := map[crdt.ID]int{}, map[crdt.ID]int{}
	var factCursor, eventCursor string
	for range 8 {
		f := must(agent.List(ctx, peer.Query{Namespace: "n", Limit: 7, Cursor: factCursor}))
		e := must(agent.Events(ctx, peer.EventQuery{Namespace: "n", Limit: 7, Cursor: eventCursor}))
		for i := range f.Facts {
			facts[f.Facts[i].ID]++
			events[e.Events[i].ID]++
		}
		factCursor, eventCursor = f.Next, e.Next
	}
	if len(facts) != 50 || len(events) != 50 || factCursor != "" || eventCursor != "" {
		t.Errorf("%d facts and %d events, then cursors %q and %q", len(facts), len(events), factCursor, eventCursor)
	}
}

func TestAClaimExpires(t *testing.T) {
	t.Parallel()
	clock := new(testClock)
	ctx, p := t.Context(), open(t, t.TempDir(), peer.WithClock(clock.now))
	admin, other := must(p.Agent("")), must(p.Register(ctx, "other", everything))
	brief := fact("door", "is", "open")
	brief.ExpiresAt = clock.now().Add(time.Hour)
	must(other.Write(ctx, "n", fact("door", "is", "shut", 0)))
	must(admin.Write(ctx, "n", brief))
	expect(t, admin, "n", "door is open")
	clock.advance(2 * time.Hour)
	expect(t, admin, "n", "door is shut")
	if rows := must(admin.Get(ctx, "n", "door", "is")); rows[0].Confidence != 0 {
		t.Errorf("a confidence of 0 reads as %v", rows[0].Confidence)
	}
}

func TestAgentsOnOnePeerHaveTheirOwnRights(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), open(t, t.TempDir())
	must(must(p.Agent("")).Write(ctx, "secret", fact("s", "p", "o")))
	guest := must(p.Register(ctx, "guest", acl.Permissions{Write: []string{"public"}}))
	_, getErr := guest.Get(ctx, "secret", "", "")
	_, watchErr := guest.Watch(ctx, "secret", peer.FromStart)
	_, eventsErr := guest.Events(ctx, peer.EventQuery{Namespace: "secret"})
	_, registerErr := guest.Register(ctx, "friend", everything)
	_, inviteErr := guest.Invite(ctx, "friend", everything, time.Hour)
	for i, err := range []error{getErr, watchErr, eventsErr, registerErr, inviteErr} {
		if !errors.Is(err, acl.ErrDenied) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	for _, e := range must(guest.Events(ctx, peer.EventQuery{})).Events {
		if e.Op != "grant" || !strings.HasSuffix(e.Detail, "to guest") {
			t.Errorf("guest sees %+v", e)
		}
	}
	if n := must(guest.Status(ctx)).Facts; n != 0 {
		t.Errorf("guest counts %d facts", n)
	}
}
