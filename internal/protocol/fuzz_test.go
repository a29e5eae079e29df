package protocol_test

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/reconcile"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

// target is a node with the same log on every run, and the Network under it. It
// has a link to a member, from which it is pulling, and one to a stranger.
type target struct {
	*protocol.Node
	replica *replica.Replica
	sent    map[string][][]byte
	// hello is the member's, and next the one delta that the node lacks.
	hello *protocol.Hello
	next  *delta.Delta
}

func (n *target) Send(peer string, frame []byte) { n.sent[peer] = append(n.sent[peer], frame) }
func (*target) Publish([]byte)                   {}
func (*target) Admit(string)                     {}
func (*target) Drop(string)                      {}

func newTarget(t testing.TB) *target {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	random, logger := rand.NewChaCha8([32]byte{}), slog.New(slog.DiscardHandler)
	now := func() time.Time { return time.Unix(1_800_000_000, 0) }
	founder, _ := acl.NewIdentity(random)
	admin, _ := acl.NewIdentity(random)
	network, credential, err := acl.Found(founder, admin.Key(), delta.Author{}, "admin", hlc.At(now()))
	check(err)
	r, err := replica.Open(t.Context(), replica.Config{
		Network: network, Store: datastore.NewMapDatastore(), Agents: []*acl.Identity{admin},
		Now: now, Random: random, Envelope: acl.HPKE{}, Logger: logger,
	})
	check(err)
	check(r.Adopt(credential))
	heads := r.Frontier().Heads
	next, err := admin.Sign(delta.Header{Network: network, Grant: delta.OpID{Delta: heads[0]}, Parents: heads}, nil)
	check(err)

	n := &target{replica: r, sent: map[string][][]byte{}, next: next.Delta(), hello: &protocol.Hello{
		Version: protocol.Version, Proof: admin.Prove(network, "member", "self"), Credential: credential,
	}}
	n.Node = protocol.New(protocol.Config{
		Self: "self", Replica: r, Network: n, Now: now, Logger: logger,
		Commit:    func(o *replica.Offer, _ bool) { r.Commit(nil, []*replica.Offer{o}); n.Advance() },
		Redeem:    func([16]byte, delta.Author) error { return acl.ErrTicket },
		Confirmed: func() {},
	})
	n.Host(admin, credential)
	n.Connected("stranger", false)
	n.Connected("member", false)
	n.Receive("member", wire.Marshal(protocol.Message{Hello: n.hello}))
	n.Receive("member", wire.Marshal(protocol.Message{Summary: &protocol.Summary{Heads: []delta.ID{n.next.ID}, Deltas: 3, Urgent: true}}))
	if len(n.Neighbours()) != 1 {
		t.Fatal("the member was not recognised")
	}
	return n
}

// FuzzMessages gives a node one frame from a stranger, from a member and as
// gossip. The stranger must learn nothing, and only what was signed is stored.
func FuzzMessages(f *testing.F) {
	n := newTarget(f)
	heads, deltas := n.replica.Frontier().Heads, [][]byte{n.next.Bytes()}
	query, _ := reconcile.NewPull(new(reconcile.Set)).Next()
	for _, m := range []protocol.Message{
		{Hello: n.hello},
		{Refusal: &protocol.Refusal{Reason: "no", Ticket: true}},
		{Redeem: &protocol.Redeem{Proof: n.hello.Proof}},
		{Welcome: &protocol.Welcome{Credential: n.hello.Credential, Heads: heads}},
		{Summary: &protocol.Summary{Digest: delta.ID{1}, Heads: heads, Deltas: -1, Clock: -1 << 63, Urgent: true}},
		{Round: 1, Query: &query},
		{Round: 1, Reply: &reconcile.Reply{AsOf: 3}, Deltas: deltas},
		{Deltas: deltas},
		{Want: []delta.OpID{{Delta: heads[0]}, {Delta: heads[0], Index: 1 << 31}, {}}},
		{Ask: heads},
		{Held: heads},
	} {
		f.Add(wire.Marshal(m))
	}
	f.Add([]byte("\xa1\x09\x80")) // an empty list of deltas, which Marshal leaves out
	f.Fuzz(func(t *testing.T, frame []byte) {
		n := newTarget(t)
		before := n.replica.Frontier()
		n.Receive("stranger", frame)
		if n.replica.Frontier().Digest != before.Digest || len(n.Neighbours()) != 1 {
			t.Error("a stranger was heard")
		}
		n.Receive("member", frame)
		n.Gossip("member", frame)
		for range 3 {
			n.Tick()
		}
		if after := n.replica.Frontier(); after.Digest != before.Digest && !slices.Equal(after.Heads, []delta.ID{n.next.ID}) {
			t.Errorf("the log's heads became %v", after.Heads)
		}
		for _, sent := range n.sent["stranger"] {
			var m protocol.Message
			if wire.Unmarshal(sent, &m) != nil || !bytes.Equal(sent, wire.Marshal(protocol.Message{Refusal: m.Refusal})) {
				t.Errorf("a stranger was sent %x", sent)
			}
		}
	})
}
