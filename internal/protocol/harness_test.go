package protocol_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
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

// network is nodes whose messages a test can see, change and lose one by one.
// Gossip goes nowhere unless the test hands it over. Random faults are for the
// package simulations.
type network struct {
	t       *testing.T
	id      delta.ID
	random  *rand.ChaCha8
	admin   *node
	founder *acl.Identity
	nodes   []*node

	queue []packet
	// filter, if set, may change each packet, and reports whether it arrives.
	filter    func(*packet) bool
	delivered []packet
}

type packet struct {
	from, to *node
	protocol.Message
}

// node is a peer with one agent of the same name, and the Network under it.
type node struct {
	*protocol.Node
	net     *network
	name    string
	agent   *acl.Identity
	replica *replica.Replica
	store   *flakyStore
	skew    time.Duration
	redeem  func(delta.Author) error

	published         [][]byte
	admitted, dropped []string
	confirmations     int
	writes            int
}

// flakyStore fails every read and every sync while it is broken.
type flakyStore struct {
	datastore.Batching
	broken bool
}

var errBroken = errors.New("the disk is broken")

func (s *flakyStore) Get(ctx context.Context, key datastore.Key) ([]byte, error) {
	if s.broken {
		return nil, errBroken
	}
	return s.Batching.Get(ctx, key)
}

func (s *flakyStore) Sync(context.Context, datastore.Key) error {
	if s.broken {
		return errBroken
	}
	return nil
}

var epoch = time.Unix(1_800_000_000, 0)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newNetwork(t *testing.T) *network {
	w := &network{t: t, random: rand.NewChaCha8([32]byte{})}
	founder, admin := w.identity(), w.identity()
	id, credential, err := acl.Found(founder, admin.Key(), delta.Author{}, "admin", hlc.At(epoch))
	check(err)
	w.id, w.founder = id, founder
	w.admin = w.open("admin", admin)
	check(w.admin.replica.Adopt(credential))
	w.admin.Host(admin, nil)
	return w
}

func (w *network) identity() *acl.Identity { return must(acl.NewIdentity(w.random)) }

// open returns a node with an empty log, which hosts no one yet.
func (w *network) open(name string, agent *acl.Identity) *node {
	n := &node{net: w, name: name, agent: agent, store: &flakyStore{Batching: datastore.NewMapDatastore()}}
	now, logger := func() time.Time { return epoch.Add(n.skew) }, slog.New(slog.DiscardHandler)
	n.replica = must(replica.Open(w.t.Context(), replica.Config{
		Network: w.id, Store: n.store, Agents: []*acl.Identity{agent}, Now: now, Random: w.random, Envelope: acl.HPKE{}, Logger: logger,
	}))
	n.Node = protocol.New(protocol.Config{
		Self: name, Replica: n.replica, Network: n, Now: now, Logger: logger,
		Commit: func(o *replica.Offer, _ bool) {
			n.replica.Commit(nil, []*replica.Offer{o})
			n.Advance()
		},
		Redeem:    func(_ [16]byte, key delta.Author) error { return n.redeem(key) },
		Confirmed: func() { n.confirmations++ },
	})
	w.nodes = append(w.nodes, n)
	return n
}

func (w *network) grant(name string, key delta.Author) error {
	defer w.admin.Advance()
	return w.admin.replica.Grant(replica.Granting{
		By: replica.Actor{Identity: w.admin.agent}, Key: key, Name: name, Access: []acl.Access{{Right: acl.Write, Pattern: "*"}},
	})
}

// member returns a node with a credential, an empty log and no links.
func (w *network) member(name string) *node {
	n := w.open(name, w.identity())
	check(w.grant(name, n.agent.Key()))
	n.Host(n.agent, must(w.admin.replica.Credential(n.agent.Key())))
	return n
}

// pair returns the admin and a member, linked and in step.
func pair(t *testing.T) (w *network, a, b *node) {
	w = newNetwork(t)
	a, b = w.admin, w.member("b")
	a.write("makes the content key")
	b.dial(a)
	w.settle()
	w.delivered = nil
	return w, a, b
}

func (n *node) Send(peer string, frame []byte) {
	p := packet{from: n, to: n.net.nodes[slices.IndexFunc(n.net.nodes, func(o *node) bool { return o.name == peer })]}
	check(wire.Unmarshal(frame, &p.Message))
	n.net.queue = append(n.net.queue, p)
}

func (n *node) Publish(data []byte) { n.published = append(n.published, data) }
func (n *node) Admit(peer string)   { n.admitted = append(n.admitted, peer) }
func (n *node) Drop(peer string)    { n.dropped = append(n.dropped, peer) }

// dial makes a link. What is said on it waits for deliver.
func (n *node) dial(other *node) {
	other.Connected(n.name, false)
	n.Connected(other.name, true)
}

// write commits one delta, and returns its ID.
func (n *node) write(object string) delta.ID {
	id := n.commit(object)
	n.Advance()
	return id
}

// commit is write without telling the node.
func (n *node) commit(object string) delta.ID {
	n.writes++
	fact := crdt.Fact{Subject: n.name + strconv.Itoa(n.writes), Predicate: "p", Object: object}
	w := &replica.Write{By: replica.Actor{Identity: n.agent}, Namespace: "facts", Intents: must(crdt.Prepare([]crdt.Op{crdt.Write(fact)}))}
	n.replica.Commit([]*replica.Write{w}, nil)
	check(w.Err)
	return w.Results[0].ID.Delta
}

func filler(bytes int) string { return strings.Repeat("x", bytes) }

func (n *node) raw(id delta.ID) []byte { return must(n.replica.Bytes([]delta.ID{id}))[0] }

// hollow returns a delta without its content. Its signature still holds.
func (n *node) hollow(id delta.ID) []byte {
	return must(delta.Verify(n.raw(id), n.net.id)).Without(func(int) bool { return true }).Delta().Bytes()
}

func bundle(raws ...[]byte) []byte { return wire.Marshal(protocol.Message{Deltas: raws}) }

func (n *node) inStep(other *node) bool {
	return n.replica.Frontier().Digest == other.replica.Frontier().Digest
}

// deliver passes messages on, and the answers to them, with no time passing.
func (w *network) deliver() {
	w.t.Helper()
	for sent := 0; len(w.queue) > 0; sent++ {
		if sent > 10_000 {
			w.t.Fatal("the nodes never stop talking")
		}
		p := w.queue[0]
		if w.queue = w.queue[1:]; w.filter == nil || w.filter(&p) {
			w.delivered = append(w.delivered, p)
			p.to.Receive(p.from.name, wire.Marshal(&p.Message))
		}
	}
}

func (w *network) pass(d time.Duration) {
	w.t.Helper()
	w.deliver()
	for range d / protocol.TickInterval {
		for _, n := range w.nodes {
			n.Tick()
		}
		w.deliver()
	}
}

// settle leaves time for a summary on every link, and what follows from it.
func (w *network) settle() { w.t.Helper(); w.pass(3 * time.Second) }

// count returns how many of the packets delivered match.
func (w *network) count(match func(packet) bool) (n int) {
	for _, p := range w.delivered {
		if match(p) {
			n++
		}
	}
	return n
}

// loseFirst loses the first packet that matches, and no other.
func (w *network) loseFirst(match func(*packet) bool) (lost *bool) {
	lost = new(false)
	w.filter = func(p *packet) bool {
		lose := !*lost && match(p)
		*lost = *lost || lose
		return !lose
	}
	return lost
}
