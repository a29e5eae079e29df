package replica_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/replica"
)

const ns = "facts"

// network is replicas in memory, between which a test carries deltas by hand.
// Its clock stands still, so stamps tie.
type network struct {
	t             testing.TB
	id            delta.ID
	random        *rand.ChaCha8
	admin         *node
	founder, seat *acl.Identity
}

// node is a replica that hosts one agent.
type node struct {
	*replica.Replica
	t     testing.TB
	agent *acl.Identity
	cfg   replica.Config
}

func now() time.Time { return time.Unix(1_800_000_000, 0) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newNetwork(t testing.TB) *network {
	w := &network{t: t, random: rand.NewChaCha8([32]byte{})}
	founder, admin := must(acl.NewIdentity(w.random)), must(acl.NewIdentity(w.random))
	w.seat = must(acl.NewIdentity(w.random))
	id, credential, err := acl.Found(founder, admin.Key(), w.seat.Key(), "admin", hlc.At(now()))
	check(err)
	w.id, w.founder = id, founder
	w.admin = w.open(admin)
	check(w.admin.Adopt(credential))
	return w
}

func (w *network) open(agent *acl.Identity) *node {
	n := &node{t: w.t, agent: agent, cfg: replica.Config{
		Network: w.id, Store: dssync.MutexWrap(datastore.NewMapDatastore()), Agents: []*acl.Identity{agent},
		Now: now, Random: w.random, Envelope: acl.HPKE{}, Logger: slog.New(slog.DiscardHandler),
	}}
	n.restart()
	return n
}

// join grants a new agent right on ns and all below it, and brings it up to date.
func (w *network) join(name string, right acl.Right) *node {
	n := w.open(must(acl.NewIdentity(w.random)))
	check(w.admin.Grant(replica.Granting{
		By: w.admin.actor(), Key: n.agent.Key(), Name: name, Access: []acl.Access{{Right: right, Pattern: ns + "/*"}},
	}))
	n.pull(w.admin)
	return n
}

func (n *node) restart() { n.Replica = must(replica.Open(context.Background(), n.cfg)) }

func (n *node) actor() replica.Actor { return replica.Actor{Identity: n.agent} }

func (n *node) health() replica.Health { return n.Health(n.actor().Caller()) }

// log returns the deltas held, in order of arrival.
func (n *node) log() [][]byte {
	var ids []delta.ID
	n.Since(0, func(e *eventlog.Entry) { ids = append(ids, e.ID) })
	return must(n.Bytes(ids))
}

// take offers what passes inspection, in one commit.
func (n *node) take(raws ...[]byte) {
	offer := &replica.Offer{From: "neighbour"}
	for _, raw := range raws {
		if v, _ := n.Inspect(raw); v.Delta() != nil {
			offer.Deltas = append(offer.Deltas, v)
		}
	}
	n.Commit(nil, []*replica.Offer{offer})
	check(offer.Err)
}

func (n *node) pull(from *node) { n.take(from.log()...) }

func (n *node) batch(ops ...crdt.Op) *replica.Write {
	return &replica.Write{By: n.actor(), Namespace: ns, Intents: must(crdt.Prepare(ops))}
}

func (n *node) try(ops ...crdt.Op) *replica.Write {
	w := n.batch(ops...)
	n.Commit([]*replica.Write{w}, nil)
	return w
}

func (n *node) write(ops ...crdt.Op) crdt.Result {
	n.t.Helper()
	w := n.try(ops...)
	if w.Err != nil {
		n.t.Fatal(w.Err)
	}
	return w.Results[0]
}

func fact(subject, object string) crdt.Fact {
	return crdt.Fact{Subject: subject, Predicate: "p", Object: object}
}

func (n *node) rows() []crdt.Row {
	return must(n.Rows(n.actor().Caller(), ns, crdt.Filter{}, replica.Page{})).Rows
}

// expect compares the rows with want: subject=value, and rivals after ">".
func (n *node) expect(want string) {
	n.t.Helper()
	var rows []string
	for _, row := range n.rows() {
		for _, rival := range row.Rivals {
			row.Object += ">" + rival.Object
		}
		rows = append(rows, row.Subject+"="+row.Object)
	}
	if got := strings.Join(rows, " "); got != want {
		n.t.Errorf("rows are %q, want %q", got, want)
	}
}

// sign makes a delta that no replica would, under the agent's latest grant.
func (n *node) sign(h delta.Header, ops ...delta.Op) []byte {
	grants := n.Grants(n.agent.Key())
	h.Network, h.Grant, h.Parents = n.Network(), grants[len(grants)-1].ID, n.Frontier().Heads
	return must(n.agent.Sign(h, ops)).Delta().Bytes()
}

// sealed signs operations without links, under the key that the agent holds,
// whatever its rights.
func (n *node) sealed(stamp int64, ops ...crdt.Op) []byte {
	policy := acl.NewPolicy()
	keyring := acl.NewKeyring(policy, acl.HPKE{})
	keyring.Host(n.agent)
	var key *acl.ContentKey
	for pos, raw := range n.log() {
		if d := must(delta.Decode(raw)); !d.Sealed() {
			policy.Apply(d, pos, func() []int { return nil })
			for _, key = range keyring.Apply(d, pos) {
				break
			}
		}
	}
	var signed []delta.Op
	for _, in := range must(crdt.Prepare(ops)) {
		signed = append(signed, delta.Op{Kind: in.Kind, Content: key.Seal(nil, make([]byte, acl.NonceSize), in.Plaintext, new(n.agent.Key()))})
	}
	return n.sign(delta.Header{Namespace: ns, Key: key.ID, Stamp: hlc.Timestamp{Wall: stamp}}, signed...)
}
