package peer_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestValueIsTheOneThatStands(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), open(t, t.TempDir())
	admin, rival := must(p.Agent("")), must(p.Register(ctx, "rival", acl.Permissions{Write: []string{"n", "manual"}}))
	check(admin.SetRules(ctx, "manual", "", acl.Rules{Strategy: &crdt.Strategy{Name: crdt.Manual}}))
	expired := fact("expired", "is", "a")
	expired.ExpiresAt = time.Now().Add(-time.Hour)
	for _, ns := range []string{"n", "manual", "secret"} {
		must(admin.Batch(ctx, ns,
			crdt.Write(fact("alone", "is", "a")), crdt.Write(fact("contested", "is", "a", 0.5)), crdt.Write(expired),
			crdt.Write(fact("deleted", "is", "a")), crdt.Delete("deleted", "is"), crdt.Add(fact("added", "is", "a")),
			crdt.Add(fact("many", "is", "a")), crdt.Add(fact("many", "is", "b")),
		))
		if ns != "secret" {
			must(rival.Write(ctx, ns, fact("contested", "is", "b", 0.9)))
		}
	}
	for _, c := range []struct {
		ns, subject, want string
		err               error
	}{
		{"n", "alone", "a", nil},
		{" n", "alone ", "a", nil},
		{"n", "contested", "b", nil},
		{"n", "added", "a", nil},
		{"manual", "alone", "a", nil},
		{"n", "unknown", "", peer.ErrNoValue},
		{"n", "expired", "", peer.ErrNoValue},
		{"n", "deleted", "", peer.ErrNoValue},
		{"n", "many", "", peer.ErrManyValues},
		{"manual", "contested", "", peer.ErrManyValues},
		{"n", "", "", crdt.ErrInvalid},
		{"secret", "alone", "", acl.ErrDenied},
	} {
		if got, err := rival.Value(ctx, c.ns, c.subject, "is"); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s in %s is %q (%v), want %q (%v)", c.subject, c.ns, got, err, c.want, c.err)
		}
	}
	check(admin.Expel(ctx, "rival"))
	if got, err := rival.Value(ctx, "n", "alone", "is"); !errors.Is(err, acl.ErrRemoved) {
		t.Errorf("a removed agent read %q (%v)", got, err)
	}
}

// A peer folds its own writes without opening them, and foresees their results.
func TestAWriterShowsWhatAPeerThatOpensItsWritesDoes(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), open(t, t.TempDir())
	admin := must(p.Agent(""))
	other, reader := join(t, p, "reader", everything)
	rich := fact("rich", "is", "a", 0.25)
	rich.Vector, rich.Metadata = &crdt.Vector{Model: "m", Values: []float32{1, 2}}, json.RawMessage(`{"a":1}`)
	rich.ObservedAt, rich.DerivedFrom = time.Now().In(time.FixedZone("", 3600)), []crdt.ID{must(admin.Write(ctx, "n", fact("first", "is", "a"))).ID}
	ops := []crdt.Op{crdt.Write(rich), crdt.Write(fact("first", "is", "b"))}
	for i := range 600 { // Values are short and long, and some slots come again in another part of the batch.
		ops = append(ops, crdt.Write(fact(strconv.Itoa(i%500), "is", strings.Repeat("x", 1+i))))
	}
	results := must(admin.Batch(ctx, "n", ops...))
	rich.Vector.Values[0], rich.Metadata[5], rich.DerivedFrom[0] = 9, '9', crdt.ID{} // The caller's memory is its own again.
	converge(t, p, other)

	all := peer.Query{Namespace: "n", Vectors: true}
	here, there := must(admin.List(ctx, all)).Facts, must(reader.List(ctx, all)).Facts
	if len(here) != 502 || !reflect.DeepEqual(here, there) {
		t.Fatalf("the writer's %d rows differ from the reader's %d", len(here), len(there))
	}
	for i, res := range results {
		row, replaced := must(reader.Get(ctx, "n", res.Current.Subject, "is"))[0], 2 <= i && i < 102
		if res.Version != row.Version || !reflect.DeepEqual(*res.Current, row.Claim) || res.Won == replaced || len(row.Rivals) > 0 {
			t.Errorf("result %d is %+v, and the row %+v", i, res, row)
		}
	}
}
