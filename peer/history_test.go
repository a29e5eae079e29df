package peer_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestHistoryReplaysAndUndoes(t *testing.T) {
	ctx := t.Context()
	p := open(t, t.TempDir())
	admin, other := must(p.Agent("")), must(p.Register(ctx, "other", everything))
	first := must(admin.Write(ctx, "n", fact("s", "p", "A", 0.5)))
	must(admin.Write(ctx, "n", fact("s", "p", "B", 0.5)))
	must(other.Write(ctx, "n", fact("s", "p", "C", 0.9)))
	must(other.Delete(ctx, "n", "s", "p"))
	var actions []crdt.Outcome
	for _, e := range must(admin.Events(ctx, peer.EventQuery{Namespace: "n", Subject: "s"})).Events {
		actions = append(actions, e.Action)
	}
	if want := []crdt.Outcome{crdt.Created, crdt.Updated, crdt.Superseded, crdt.Deleted}; !slices.Equal(actions, want) {
		t.Errorf("got %v, want %v", actions, want)
	}
	if rows := must(admin.ReplayTo(peer.Moment{Event: first.ID}).Get(ctx, "n", "", "")); len(rows) != 1 || rows[0].Object != "A" {
		t.Errorf("the first state is %+v", rows)
	}
	if _, err := admin.Undo(ctx, "", crdt.ID{}); !errors.Is(err, crdt.ErrChanged) {
		t.Errorf("an undo under another agent's change: got %v", err)
	}
	must(other.Undo(ctx, "", crdt.ID{}))
	expect(t, admin, "n", "s p C")
	must(other.Undo(ctx, "", crdt.ID{}))
	expect(t, admin, "n", "s p B")
	must(other.Redo(ctx, "", crdt.ID{}))
	expect(t, admin, "n", "s p C")
}

func TestAResolutionHoldsAndRefusalsLeaveATrace(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	p := open(t, dir)
	admin, other := must(p.Agent("")), must(p.Register(ctx, "other", everything))
	told := make(chan crdt.Conflict, 1)
	check(admin.OnConflict(ctx, "n", func(c crdt.Conflict) { told <- c }))
	check(admin.SetRules(ctx, "n", "p", acl.Rules{Strategy: &crdt.Strategy{Name: crdt.Manual}}))
	must(admin.Write(ctx, "n", fact("s", "p", "A")))
	must(other.Write(ctx, "n", fact("s", "p", "B")))
	if c := <-told; !c.Disputed || len(c.Claims) != 2 {
		t.Fatalf("got %+v", c)
	}
	must(admin.Resolve(ctx, "n", "s", "p", crdt.Choice{Strategy: &crdt.Strategy{Name: crdt.ByAuthority, Authority: []string{"admin"}}}))
	if _, err := other.Write(ctx, "n", fact("s", "p", "B"), crdt.IdempotencyKey("again")); !errors.Is(err, crdt.ErrStale) {
		t.Fatalf("repeating the overruled value: got %v", err)
	}
	check(p.Close())
	why := must(must(open(t, dir).Agent("")).Why(ctx, "n", "s", "p"))
	if len(why.Claims) != 3 || why.Current.Object != "A" || why.Claims[0].Received.IsZero() ||
		len(why.Refusals) != 1 || why.Refusals[0].IdempotencyKey != "again" {
		t.Errorf("got %+v", why)
	}
}

func TestARestrictionBindsWhatItHadNotSeen(t *testing.T) {
	ctx := t.Context()
	a := open(t, t.TempDir())
	supervisor := must(a.Agent(""))
	b, child := join(t, a, "child", everything)
	must(child.Write(ctx, "tasks", fact("t1", "status", "seen")))
	converge(t, a, b)
	heal := cut(a, b)
	must(child.Write(ctx, "tasks", fact("t2", "status", "unseen")))
	check(supervisor.SetRules(ctx, "tasks", "status", acl.Rules{Owner: new("admin")}))
	check(supervisor.SetRules(ctx, "tasks", "evidence", acl.Rules{AppendOnly: new(true)}))
	heal()
	converge(t, a, b)
	must(child.Write(ctx, "tasks", fact("t1", "evidence", "same")))
	must(child.Write(ctx, "tasks", fact("t1", "evidence", "same")))
	denied(t, "another's predicate", second(child.Write(ctx, "tasks", fact("t1", "status", "done"))))
	denied(t, "deleting evidence", second(child.Delete(ctx, "tasks", "t1", "evidence")))
	converge(t, a, b)
	for _, agent := range []*peer.Agent{supervisor, child} {
		expect(t, agent, "tasks", "t1 evidence same", "t1 evidence same", "t1 status seen")
	}
	check(supervisor.SetRules(ctx, "tasks", "evidence", acl.Rules{AppendOnly: new(false)}))
	must(supervisor.Delete(ctx, "tasks", "t1", "evidence"))
}
