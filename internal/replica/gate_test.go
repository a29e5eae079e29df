package replica_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

func TestBadDeltasAreDroppedAndCounted(t *testing.T) {
	w := newNetwork(t)
	a, b := w.admin, w.join("b", acl.Write)
	good := b.sign(delta.Header{Namespace: ns}, delta.Op{Kind: 200, Content: []byte("x")})
	forged := slices.Clone(good)
	forged[len(forged)-1]++
	before := a.Frontier().Digest
	a.take(
		forged,
		good[:len(good)-1],
		b.sign(delta.Header{Namespace: ns + "/../x"}),
		make([]byte, limits.DeltaBytes+1),
		append([]byte{delta.Version + 1}, good[1:]...),
		must(b.agent.Sign(delta.Header{Network: delta.ID{1}}, nil)).Delta().Bytes(),
	)
	_, _ = a.Inspect(b.sign(delta.Header{Namespace: "factsheet"}))
	want := map[string]uint64{"forged": 1, "malformed": 3, "oversized": 1, "newer_format": 1, "foreign": 1, "no_grant": 1}
	if got := a.health().Dropped; !maps.Equal(got, want) || a.Frontier().Digest != before {
		t.Errorf("dropped %v, want %v and nothing stored", got, want)
	}
}

func TestContentThatCannotCountIsStoredAndVoid(t *testing.T) {
	w := newNetwork(t)
	a := w.admin
	a.write(crdt.Write(fact("s", "x")))
	reader, appender, writer := w.join("r", acl.Read), w.join("p", acl.Append), w.join("w", acl.Write)
	theirs := must(delta.Decode(appender.sealed(0, crdt.Add(fact("t", "copied")))))
	for want, raw := range map[string][]byte{
		"beyond its author's right": appender.sealed(0, crdt.Delete("s", "p")),
		"does not decrypt":          writer.sign(delta.Header{Namespace: ns, Key: theirs.Key}, theirs.Ops...),
	} {
		a.take(raw)
		events, _, err := a.Events(a.actor().Caller(), replica.EventFilter{}, replica.Page{})
		check(err)
		id := must(delta.Decode(raw)).OpID(0)
		if !slices.ContainsFunc(events, func(e crdt.Event) bool { return e.ID == id && strings.Contains(e.Void, want) }) {
			t.Errorf("no event is void as %q", want)
		}
	}
	if _, err := a.Inspect(reader.sealed(0, crdt.Add(fact("s", "y")))); !errors.Is(err, acl.ErrNoGrant) {
		t.Errorf("a reader's write: got %v, want it dropped", err)
	}
	a.expect("s=x")
}

// An admin passes on the keys that it holds with every grant, so keys too large
// for a delta would keep it from granting at all.
func TestKeysForNoNamespaceDoNotStopGrants(t *testing.T) {
	w := newNetwork(t)
	reader := w.join("reader", acl.Read)
	for i := range byte(2) {
		secrets := [][]any{{ns + "/" + strings.Repeat("x", limits.DeltaBytes/2), [32]byte{i}}}
		box := must(acl.HPKE{}.Seal(w.admin.agent.Key(), wire.Marshal(secrets)))
		share := wire.Marshal(map[int]any{1: w.admin.agent.Key(), 2: []delta.ID{{1}}, 3: box})
		w.admin.take(reader.sign(delta.Header{}, delta.Op{Kind: delta.ShareKeys, Content: share}))
	}
	w.admin.write(crdt.Write(fact("s", "x")))
	w.join("newcomer", acl.Read).expect("s=x")
}
