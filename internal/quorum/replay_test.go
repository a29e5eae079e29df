package quorum

import (
	"crypto/rand"
	"log/slog"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

func TestAVoidDeltaFromTheLogCannotBeProposedAgain(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	founder, err := acl.NewIdentity(rand.Reader)
	check(err)
	admin, err := acl.NewIdentity(rand.Reader)
	check(err)
	network, credential, err := acl.Found(founder, admin.Key(), "admin", hlc.At(time.Now()))
	check(err)
	logger, by := slog.New(slog.DiscardHandler), replica.Actor{Identity: admin}
	r, err := replica.Open(t.Context(), replica.Config{
		Network: network, Store: datastore.NewMapDatastore(), Agents: []*acl.Identity{admin},
		Now: time.Now, Random: rand.Reader, Envelope: acl.HPKE{}, Logger: logger,
	})
	check(err)
	check(r.Adopt(credential))
	store := func(o *replica.Offer, _ bool) { r.Commit(nil, []*replica.Offer{o}) }
	n, err := Open(t.Context(), Config{
		Self: "leader", Replica: r, Links: protocol.New(protocol.Config{}),
		Now: time.Now, Random: rand.Reader, Logger: logger, Commit: store, Wake: func() {},
	})
	check(err)
	work := func() {
		for range 10 {
			n.Work()
		}
	}
	call := func(c *Call) {
		t.Helper()
		err := ErrNoQuorum
		c.Done = func(e error) { err = e }
		n.Submit(c)
		work()
		check(err)
	}
	book := func(guest string) *replica.Write {
		intents, err := crdt.Prepare([]crdt.Op{crdt.Write(crdt.Fact{Subject: "1", Predicate: "guest", Object: guest})})
		check(err)
		return &replica.Write{By: by, Namespace: "rooms", Intents: intents}
	}

	call(&Call{Motion: &replica.Motion{By: by, Namespace: "rooms", Declare: acl.Optimistic}})
	drafts, _ := r.Propose([]*replica.Write{book("alice")})
	lost := drafts[0]
	store(&replica.Offer{Deltas: []delta.Verified{lost.Verified}}, true) // as a leader does before it dies
	call(&Call{Write: book("bob")})

	n.Receive("relay", wire.Marshal(&message{Propose: &replica.Proposal{Delta: lost.Proposal.Delta, Base: r.Tip().ID}}))
	work()
	if r.Committed(lost.ID()) {
		t.Error("a member with no rights had a second booking of the room committed")
	}
}
