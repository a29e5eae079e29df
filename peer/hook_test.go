package peer_test

import (
	"testing"

	"github.com/factmesh/factmesh/crdt"
)

func TestAHookHearsOfConflictsThatSyncBringsAndUndoReopens(t *testing.T) {
	ctx := within(t)
	a := open(t, t.TempDir())
	admin := must(a.Agent(""))
	b, remote := join(t, a, "remote", everything)
	must(admin.Write(ctx, "n", fact("gone", "p", "old")))
	converge(t, a, b)
	told := make(chan crdt.Conflict, 8)
	check(admin.OnConflict(ctx, "", func(c crdt.Conflict) { told <- c }))
	hears := func(subject string, kind crdt.ConflictType) {
		t.Helper()
		select {
		case c := <-told:
			if c.Subject != subject || c.Type != kind || c.Resolution.Rationale == "" {
				t.Fatalf("want a %s conflict about %s, got %+v", kind, subject, c)
			}
		case <-ctx.Done():
			t.Fatalf("no %s conflict about %s was told", kind, subject)
		}
	}

	heal := cut(a, b)
	must(admin.Batch(ctx, "n", crdt.Write(fact("s", "p", "A")), crdt.Write(fact("gone", "p", "new"))))
	must(remote.Batch(ctx, "n", crdt.Write(fact("s", "p", "B")), crdt.Delete("gone", "p")))
	must(remote.Write(ctx, "n", fact("sure", "p", "x", 0.5)))
	heal()
	hears("s", crdt.ValueConflict)
	hears("gone", crdt.DeletedConflict)
	converge(t, a, b)

	resolved := must(admin.Resolve(ctx, "n", "s", "p", crdt.Choice{Value: "A"}))
	must(admin.Write(ctx, "n", fact("sure", "p", "x", 0.9)))
	hears("sure", crdt.ConfidenceConflict)
	must(admin.Undo(ctx, "n", resolved.ID))
	hears("s", crdt.ValueConflict)
}
