package replica_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

var office = []acl.Access{{Right: acl.Admin, Pattern: "*"}}

func on(right acl.Right) []acl.Access { return []acl.Access{{Right: right, Pattern: ns + "/*"}} }

// appoint makes n an admin, by the founder key alone.
func (w *network) appoint(n *node) {
	check(n.Grant(replica.Granting{By: n.actor(), Founder: w.founder, Key: n.agent.Key(), Name: "second", Access: office}))
}

func (n *node) revoke(from *node, access []acl.Access) {
	check(n.Revoke(replica.Revoking{By: n.actor(), Key: from.agent.Key(), Access: access}))
}

// exchange lets the nodes tick and hear from each other, a few times over.
func exchange(nodes ...*node) {
	for range 6 {
		for _, n := range nodes {
			check(n.Tick())
		}
		for _, a := range nodes {
			for _, b := range nodes {
				a.pull(b)
			}
		}
	}
}

func (n *node) count(kind delta.Kind) (ops int) {
	for _, raw := range n.log() {
		for _, op := range must(delta.Decode(raw)).Ops {
			if op.Kind == kind {
				ops++
			}
		}
	}
	return ops
}

func TestARevokedKeyCannotBackdateAndALaterGrantRevivesNothing(t *testing.T) {
	w := newNetwork(t)
	a := w.admin
	a.write(crdt.Write(fact("s", "true")))
	b := w.join("b", acl.Write)
	a.revoke(b, on(acl.Write))
	check(a.Grant(replica.Granting{By: a.actor(), Key: b.agent.Key(), Name: "b", Access: on(acl.Write), Again: true}))
	b.take(b.sealed(1, crdt.Write(fact("t", "backdated"))))
	b.write(crdt.Delete("s", "p"))
	b.expect("t=backdated")
	exchange(a, b)
	b.write(crdt.Write(fact("u", "anew")))
	exchange(a, b)
	for _, n := range []*node{a, b} {
		n.expect("s=true u=anew")
		n.restart()
		n.expect("s=true u=anew")
	}
}

// The removed reader's peer stays a member, gets every delta and asks for the key.
func TestARemovedReaderCannotOpenWhatIsWrittenLater(t *testing.T) {
	w := newNetwork(t)
	writer, reader := w.join("writer", acl.Write), w.join("reader", acl.Read)
	writer.pull(w.admin)
	before := writer.write(crdt.Write(fact("s", "before"))).ID
	w.admin.revoke(reader, on(acl.Read))
	writer.pull(w.admin)
	after := writer.write(crdt.Write(fact("s", "after"))).ID
	keyOf := func(id crdt.ID) delta.ID { return must(delta.Decode(must(writer.Bytes([]delta.ID{id.Delta}))[0])).Key }
	reader.pull(writer)
	for _, again := range []bool{false, true} {
		reader.take(reader.sign(delta.Header{Namespace: ns}, delta.Op{Kind: delta.AskKey, Content: wire.Marshal(map[int]any{1: keyOf(after), 2: again})}))
	}
	exchange(w.admin, writer, reader)

	policy := acl.NewPolicy()
	keyring := acl.NewKeyring(policy, acl.HPKE{})
	keyring.Host(reader.agent)
	for pos, raw := range reader.log() {
		if d := must(delta.Decode(raw)); !d.Sealed() {
			policy.Apply(d, pos, func() []int { return nil })
			keyring.Apply(d, pos)
		}
	}
	if keyring.Get(ns, keyOf(before)) == nil || keyring.Get(ns, keyOf(after)) != nil || reader.count(delta.AskKey) != 2 || w.admin.count(delta.ShareKeys) != 5 {
		t.Errorf("the reader should hold the old key only, and have had no answer among %d shares", w.admin.count(delta.ShareKeys))
	}
}

func TestAFleetsRequestsTakeOneAnswer(t *testing.T) {
	w := newNetwork(t)
	writer := w.join("writer", acl.Write)
	writer.write(crdt.Write(fact("s", "x")))
	first := w.join("fleet", acl.Read)
	fleet := []*node{first, w.open(first.agent)}
	for i, n := range fleet {
		n.cfg.Now = func() time.Time { return now().Add(time.Duration(i) * time.Second) }
		n.restart()
		n.pull(w.admin)
		n.pull(writer)
		exchange(n)
	}
	for _, n := range fleet {
		writer.pull(n)
	}
	exchange(writer)
	shares := writer.count(delta.ShareKeys)
	w.admin.pull(writer)
	exchange(w.admin, fleet[0], fleet[1])
	fleet[1].expect("s=x")
	if asks, more := w.admin.count(delta.AskKey), w.admin.count(delta.ShareKeys)-shares; asks != 2 || more != 0 {
		t.Errorf("%d requests took %d answers beyond the first", asks, more)
	}
}

func TestAnAdminAppointedLaterCanEraseVoidWrites(t *testing.T) {
	w := newNetwork(t)
	writer, heir := w.join("writer", acl.Write), w.join("heir", acl.Read)
	writer.write(crdt.Write(fact("s", "x")))
	w.admin.pull(writer)
	must(w.admin.TakeBack(replica.TakingBack{By: w.admin.actor(), Agent: "writer", Scope: "*"}))
	w.appoint(heir)
	exchange(w.admin, heir)
	if n := must(heir.Erase(replica.Erasing{By: heir.actor(), Namespace: ns, Filter: must(crdt.NewFilter("s", ""))})); n != 1 {
		t.Errorf("it erased %d operations", n)
	}
}

func TestAnAgentWhoseGrantsWereVoidCanBeGrantedAgain(t *testing.T) {
	w := newNetwork(t)
	a, second, agent := w.admin, w.join("second", acl.Read), w.open(must(acl.NewIdentity(w.random)))
	dismiss := func(n *node) error {
		return a.Revoke(replica.Revoking{By: a.actor(), Founder: w.founder, Key: n.agent.Key(), Access: office})
	}
	if err := dismiss(a); !errors.Is(err, crdt.ErrInvalid) {
		t.Errorf("removing the only admin: got %v", err)
	}
	w.appoint(second)
	a.pull(second)
	check(dismiss(second))
	request := replica.Granting{By: second.actor(), Key: agent.agent.Key(), Name: "agent", Access: on(acl.Write)}
	check(second.Grant(request))
	a.pull(second)
	if request.By = a.actor(); !errors.Is(a.Grant(request), acl.ErrRemoved) {
		t.Error("a repeat of the first request undid the removal")
	}
	request.Again = true
	check(a.Grant(request))
	agent.pull(a)
	agent.write(crdt.Write(fact("s", "x")))
}

func TestAReadersChatterDoesNotPutOffTheAlignmentOfRoles(t *testing.T) {
	w := newNetwork(t)
	a, second, reader := w.admin, w.join("second", acl.Read), w.join("reader", acl.Read)
	w.appoint(second)
	second.pull(a)
	check(a.Grant(replica.Granting{By: a.actor(), Key: reader.agent.Key(), Name: "reader", Access: must(acl.Permissions{Roles: []string{"writer"}}.List())}))
	check(second.SetRole(second.actor(), "writer", on(acl.Write)))
	a.pull(second)
	for range 30 {
		chatter := reader.sign(delta.Header{})
		reader.take(chatter)
		a.take(chatter)
		check(a.Tick())
	}
	if a.Authorize(reader.actor().Caller(), acl.Write, "elsewhere") == nil {
		t.Error("the role's old rights still hold")
	}
}

func TestKeysThatNoOneAskedAReaderForAreNotKept(t *testing.T) {
	w := newNetwork(t)
	reader := w.join("reader", acl.Read)
	for _, secrets := range [][][]any{{{ns, [32]byte{1}}}, {{ns, [32]byte{2}}, {"other", [32]byte{3}}}} {
		box := must(acl.HPKE{}.Seal(w.admin.agent.Key(), wire.Marshal(secrets)))
		share := wire.Marshal(map[int]any{1: w.admin.agent.Key(), 2: []delta.ID{{1}}, 3: box})
		w.admin.take(reader.sign(delta.Header{Namespace: ns}, delta.Op{Kind: delta.ShareKeys, Content: share}))
	}
	if w.join("newcomer", acl.Read).count(delta.ShareKeys) != 2 {
		t.Error("the admin passed them on")
	}
}

// doomedStore fails every change after the first few.
type doomedStore struct {
	datastore.Batching
	left int
}

var errDoomed = errors.New("the power failed")

func (s *doomedStore) step(do func() error) error {
	if s.left--; s.left < 0 {
		return errDoomed
	}
	return do()
}

func (s *doomedStore) Put(ctx context.Context, key datastore.Key, value []byte) error {
	return s.step(func() error { return s.Batching.Put(ctx, key, value) })
}

func (s *doomedStore) Delete(ctx context.Context, key datastore.Key) error {
	return s.step(func() error { return s.Batching.Delete(ctx, key) })
}

func (s *doomedStore) Batch(context.Context) (datastore.Batch, error) {
	return datastore.NewBasicBatch(s), nil
}

func (s *doomedStore) Sync(context.Context, datastore.Key) error {
	return s.step(func() error { return nil })
}

func (n *node) stores(secrets [][]byte) bool {
	entries := must(must(n.cfg.Store.Query(n.t.Context(), query.Query{})).Rest())
	return slices.ContainsFunc(entries, func(e query.Entry) bool {
		return slices.ContainsFunc(secrets, func(secret []byte) bool { return bytes.Contains(e.Value, secret) })
	})
}

func TestAPurgeIsFinishedAfterACrashAtAnyStep(t *testing.T) {
	w := newNetwork(t)
	a := w.admin
	var secrets [][]byte
	for _, object := range []string{"x", "y", "z"} {
		id := a.write(crdt.Write(fact("s", object)), crdt.Write(fact("t", object))).ID
		secrets = append(secrets, must(delta.Decode(must(a.Bytes([]delta.ID{id.Delta}))[0])).Ops[0].Content)
	}
	must(a.Erase(replica.Erasing{By: a.actor(), Namespace: ns, Filter: must(crdt.NewFilter("s", ""))}))
	for steps, crashed := 0, true; crashed; steps++ {
		n, scrubbed := w.open(a.agent), false
		n.pull(a)
		store := &doomedStore{n.cfg.Store, 1}
		n.cfg.Store = store
		n.restart()
		scrub := func(context.Context) error {
			return store.step(func() error {
				scrubbed = !n.stores(secrets)
				return nil
			})
		}
		store.left = steps
		crashed = n.Purge(t.Context(), scrub) != nil
		store.left = 100
		n.restart()
		n.expect("t=z")
		if check(n.Purge(t.Context(), scrub)); !scrubbed || n.Exposed() || steps == 0 && !crashed {
			t.Errorf("after a crash at step %d: scrubbed %v, exposed %v", steps, scrubbed, n.Exposed())
		}
	}
}

func TestAPurgeReachesWhatAFailedAppendLeft(t *testing.T) {
	w := newNetwork(t)
	a, n := w.admin, w.open(w.admin.agent)
	store := &doomedStore{n.cfg.Store, 100}
	n.cfg.Store = store
	n.restart()
	a.write(crdt.Write(fact("t", "x")))
	n.pull(a)
	offer := &replica.Offer{From: "neighbour"}
	for i := range 5 { // These come to nothing, so the last record is far past the end.
		offer.Deltas = append(offer.Deltas, must(n.Inspect(a.sealed(int64(i), crdt.Write(fact("u", "x"))))))
	}
	raw := a.sealed(0, crdt.Write(fact("s", "x")))
	offer.Deltas, store.left = append(offer.Deltas, must(n.Inspect(raw))), 6
	n.Commit(nil, []*replica.Offer{offer})
	secrets := [][]byte{must(delta.Decode(raw)).Ops[0].Content}
	if store.left = 100; offer.Err == nil || !n.stores(secrets) {
		t.Fatal("the append left nothing")
	}
	n.take(raw)
	must(n.Erase(replica.Erasing{By: n.actor(), Namespace: ns, Filter: must(crdt.NewFilter("s", ""))}))
	if check(n.Purge(t.Context(), func(context.Context) error { return nil })); n.stores(secrets) {
		t.Error("the content is still stored")
	}
}
