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

// soleVoter leads a group of one, in which "rooms" is optimistic.
type soleVoter struct {
	*Node
	work func()
	call func(*Call)
	book func(guest string) *replica.Write
}

func newSoleVoter(t *testing.T) soleVoter {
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
	seat, err := acl.NewIdentity(rand.Reader)
	check(err)
	network, credential, err := acl.Found(founder, admin.Key(), seat.Key(), "admin", hlc.At(time.Now()))
	check(err)
	disk, logger, by := datastore.NewMapDatastore(), slog.New(slog.DiscardHandler), replica.Actor{Identity: admin}
	r, err := replica.Open(t.Context(), replica.Config{
		Network: network, Store: disk, Agents: []*acl.Identity{admin},
		Now: time.Now, Random: rand.Reader, Envelope: acl.HPKE{}, Logger: logger,
	})
	check(err)
	check(r.Adopt(credential))
	check(Reserve(t.Context(), disk, seat))
	store := func(o *replica.Offer, _ bool) { r.Commit(nil, []*replica.Offer{o}) }
	n, err := Open(t.Context(), Config{
		Self: "leader", Replica: r, Links: protocol.New(protocol.Config{Replica: r}),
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
	return soleVoter{n, work, call, book}
}

func FuzzAMembersMessageCannotUnseatTheLeader(f *testing.F) {
	for _, m := range []message{
		{Raft: []byte{8, 3, 16, 1}, Deltas: [][]byte{{1}}}, {Propose: &replica.Proposal{Delta: []byte{1}}}, {Refusal: &refusal{}},
		{Ask: 1}, {Told: &told{}}, {Enlist: []delta.ID{{1}}}, {Enlisted: &delta.Author{1}}, {Open: true},
	} {
		f.Add(wire.Marshal(&m))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		n := newSoleVoter(t)
		n.Receive("relay", body)
		n.work()
		n.call(&Call{Write: n.book("guest")})
	})
}

func TestAVoidDeltaFromTheLogCannotBeProposedAgain(t *testing.T) {
	n := newSoleVoter(t)
	r := n.cfg.Replica
	drafts, _ := r.Propose([]*replica.Write{n.book("first")})
	lost := drafts[0]
	n.cfg.Commit(&replica.Offer{Deltas: []delta.Verified{lost.Verified}}, true) // as a leader does before it dies
	n.call(&Call{Write: n.book("second")})

	n.Receive("relay", wire.Marshal(&message{Propose: &replica.Proposal{Delta: lost.Proposal.Delta, Base: r.Tip().ID}}))
	n.work()
	if r.Committed(lost.ID()) {
		t.Error("a member with no rights had a second booking of the room committed")
	}
}

func TestARefusedDeltaStaysRefused(t *testing.T) {
	n := newSoleVoter(t)
	r := n.cfg.Replica
	drafts, _ := r.Propose([]*replica.Write{n.book("first")})
	refused := drafts[0].Proposal
	refused.Lease = 7
	for _, p := range []*replica.Proposal{&refused, &drafts[0].Proposal} {
		n.Receive("writer", wire.Marshal(&message{Propose: p}))
		n.work()
	}
	if r.Committed(drafts[0].ID()) {
		t.Error("a delta was committed after its writer was told that it never would be")
	}
}
