package virtual

import (
	"container/heap"
	"context"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/quorum"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
)

// epoch is when every run begins.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// World is a cluster.Cluster in which every fault can be had.
type World struct {
	Peers []*Peer
	// Weather applies to every message sent from now on.
	Weather Weather

	now    time.Duration
	events eventQueue
	queued uint64
	dice   *rand.Rand
	random io.Reader // for keys and nonces

	id      delta.ID
	founder *acl.Identity
	relied  []delta.ID // the commits that calls have been answered by
	agents  []*agent
	sealed  map[delta.ID]bool // every delta of facts that has been made
	made    []Made
	changes []Change
	genuine map[string]delta.Verified // by their bytes
	network
}

// agent is a key and what it is to be granted.
type agent struct {
	*cluster.Agent
	id *acl.Identity
}

// New founds a network and starts every peer that is not late. The peers have
// yet to meet.
func New(layout *cluster.Layout, seed uint64) (_ *World, err error) {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	w := &World{dice: rand.New(rand.NewPCG(seed, 1)), random: rand.NewChaCha8(key), sealed: map[delta.ID]bool{}, genuine: map[string]delta.Verified{}}
	for i, name := range layout.Peers {
		w.Peers = append(w.Peers, &Peer{world: w, index: i, name: name, Disk: newDisk(w.dice), edges: map[string]*edge{}})
	}
	w.founder = w.newIdentity()
	for i := range layout.Agents {
		a := &agent{&layout.Agents[i], w.newIdentity()}
		w.agents = append(w.agents, a)
		for _, p := range a.Peers {
			w.Peers[p].hosted = append(w.Peers[p].hosted, &hosted{agent: a})
		}
	}
	w.layEdges(layout.Late)

	first := w.Peers[0]
	admin, seat := first.hosted[0], w.newIdentity()
	if w.id, admin.credential, err = acl.Found(w.founder, admin.id.Key(), seat.Key(), admin.Name, hlc.At(epoch)); err != nil {
		return nil, err
	}
	if err = first.open(); err == nil {
		err = quorum.Reserve(context.Background(), first.Disk, seat)
	}
	if err != nil {
		return nil, err
	}
	for i, p := range w.Peers {
		if layout.Late[i] {
			continue
		}
		for _, h := range p.hosted {
			if err := first.grant(h.agent); err != nil {
				return nil, err
			}
			if h.credential, err = first.replica.Credential(h.id.Key()); err != nil {
				return nil, err
			}
		}
		if err := p.Start(); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *World) newIdentity() *acl.Identity {
	id, _ := acl.NewIdentity(w.random) // ChaCha8 does not fail.
	return id
}

// verify checks the same bytes once for all peers, since signatures would
// otherwise take most of a run's time.
func (w *World) verify(d *delta.Delta, network delta.ID) (v delta.Verified, err error) {
	v, ok := w.genuine[string(d.Bytes())]
	if !ok {
		if v, err = d.Verify(network); err == nil {
			w.genuine[string(d.Bytes())] = v
		}
	}
	return v, err
}

// Peer implements cluster.Cluster.
func (w *World) Peer(i int) cluster.Peer { return w.Peers[i] }

// Close implements cluster.Cluster. There is nothing to release.
func (w *World) Close() error { return nil }

// Now implements cluster.Cluster.
func (w *World) Now() time.Duration { return w.now }

// Advance runs the events that fall due within d.
func (w *World) Advance(d time.Duration) {
	end := w.now + d
	for len(w.events) > 0 && w.events[0].at <= end {
		e := heap.Pop(&w.events).(*event)
		w.now = e.at
		e.run()
	}
	w.now = end
}

func (w *World) after(d time.Duration, run func()) {
	w.queued++
	heap.Push(&w.events, &event{w.now + d, w.queued, run})
}

// upTo returns a random time from 0 to d.
func (w *World) upTo(d time.Duration) time.Duration {
	return time.Duration(w.dice.Int64N(int64(d) + 1))
}

func (w *World) chance(p float64) bool { return p > 0 && w.dice.Float64() < p }

type event struct {
	at    time.Duration
	order uint64 // among those due together
	run   func()
}

// eventQueue is a heap with the earliest event first.
type eventQueue []*event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(*event)) }

func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q *eventQueue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return e
}
