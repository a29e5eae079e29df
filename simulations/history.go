package simulations

import (
	"math/big"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
	"github.com/factmesh/factmesh/simulations/internal/model"
	"github.com/factmesh/factmesh/simulations/internal/virtual"
)

// address is a slot in a namespace.
type address struct {
	namespace string
	crdt.Slot
}

func (a address) String() string {
	name := brief(a.Subject) + " " + brief(a.Predicate)
	if a.namespace != DefaultNamespace {
		return a.namespace + ": " + name
	}
	return name
}

// write is an operation that was acknowledged, or that failed and may be on disk.
type write struct {
	address
	number  int
	id      crdt.ID
	by      seat
	content crdt.Content
	acked   bool
	// excused is set once a restore or a wipe may have destroyed the last copy.
	excused bool

	// In a virtual run: the write in the model's terms, and its peer just before.
	op     *model.Op
	key    delta.ID
	sealed []byte
	before holding
}

// writeSet is a set of writes, by number. The zero value is empty. It is
// immutable, so a copy stays as it was.
type writeSet struct{ bits *big.Int }

func (s writeSet) int() *big.Int {
	if s.bits == nil {
		return new(big.Int)
	}
	return s.bits
}

func (s writeSet) has(w *write) bool { return s.bits != nil && s.bits.Bit(w.number) == 1 }

func (s writeSet) with(w *write) writeSet {
	return writeSet{new(big.Int).SetBit(s.int(), w.number, 1)}
}

// holding is what a peer was last seen to be and to hold. One that is down
// keeps the sets that it had.
type holding struct {
	cluster.Status
	// deltas are the writes in its log, and contents those that are no hole.
	deltas, contents writeSet
	// promised are the writes that it has acknowledged on its present disk.
	promised writeSet
	// rules are the changes of rules and trust in its log.
	rules model.Rules
	// log is all of its deltas, from which the model derives rights and verdicts.
	log model.View
}

// history is what the simulator knows to have happened.
type history struct {
	writes     []*write
	byID       map[crdt.ID]*write
	slots      map[address]*model.Slot
	namespaces []string
	seen       []holding // by peer
	settings   model.Rules
	// restricted is set once a step has named an owner or made something append-only.
	restricted bool
	log        model.Log
	// erasedByStep are the namespaces where more than retention has erased.
	erasedByStep []string
	retains      bool
}

// outside returns a write that is in s and not in other, or nil.
func (h *history) outside(s, other writeSet) *write {
	rest := new(big.Int).AndNot(s.int(), other.int())
	if rest.Sign() == 0 {
		return nil
	}
	return h.writes[rest.TrailingZeroBits()]
}

func (r *run) describeWrite(w *write) string {
	return "[" + r.describe(w.by) + " " + describeOp(w.namespace, &w.content) + "]"
}

// record enters what one call has written. It has no results if it failed.
func (r *run) record(by seat, ns string, intents []crdt.Intent, results []crdt.Result) {
	first, own := len(r.writes), &r.seen[by.peer]
	enter := func(id crdt.ID, c crdt.Content) *write {
		w := &write{address: address{ns, c.Slot}, number: len(r.writes), id: id, by: by, content: c, before: *own}
		r.writes, r.byID[id] = append(r.writes, w), w
		if r.slots[w.address] == nil {
			r.slots[w.address] = new(model.Slot)
		}
		if !slices.Contains(r.namespaces, ns) {
			r.namespaces = append(r.namespaces, ns)
		}
		return w
	}
	if r.world != nil {
		for _, made := range r.world.TakeMade() {
			w := enter(made.Delta.OpID(made.Index), made.Content)
			if w.op = modelOp(made); made.Undoes() != nil {
				w.op.Undoes = r.byID[*made.Undoes()].op
			}
			w.key, w.sealed = made.Delta.Key, made.Delta.Ops[made.Index].Content
			w.op.Terms = r.modelTerms(w)
			r.slots[w.address].Add(w.op)
		}
	}
	for i, res := range results {
		if res.Repeated {
			continue
		}
		w := r.byID[res.ID]
		if w == nil {
			w = enter(res.ID, intents[i].Content)
		}
		w.acked, own.promised = true, own.promised.with(w)
	}
	r.observe()
	for _, w := range r.writes[first:] {
		r.judge(func(c *checker) error { return call(c.wrote, r, w) })
	}
}

func modelOp(made virtual.Made) *model.Op {
	d, skeleton := made.Delta, made.Delta.Ops[made.Index]
	op := &model.Op{
		ID: d.OpID(made.Index), Author: d.Author, Stamp: d.Stamp, Tag: string(skeleton.Tag),
		Kind: made.Kind, Object: made.Object, Confidence: made.Confidence.Float(),
	}
	if made.Extra != nil {
		op.Expires, op.Observed, op.Source = made.Extra.ExpiresAt, made.Extra.ObservedAt, made.Extra.Source
	}
	for _, link := range skeleton.Links {
		if link.Delta.IsZero() {
			link.Delta = d.ID
		}
		op.Links = append(op.Links, link)
	}
	return op
}

// observe brings seen up to date, and has the checkers look at what changed.
func (r *run) observe() {
	for p := range r.seen {
		h, status := &r.seen[p], r.cluster.Peer(p).Status()
		if status == h.Status {
			continue
		}
		if status.Up() && status.Life != h.Life {
			h.deltas, h.contents, h.log = writeSet{}, writeSet{}, r.log.Empty()
		}
		h.Status = status
		if status.Up() && r.world != nil {
			gained := r.survey(p)
			r.judge(func(c *checker) error { return call(c.changed, r, change{p, gained}) })
		}
		r.trace.believe(r, p)
	}
	r.trace.sample(r)
}

// survey notes the writes that have reached a peer, and returns the new ones.
func (r *run) survey(p int) (gained []*write) {
	h := &r.seen[p]
	h.rules = r.settings.Where(func(s *model.Setting) bool {
		held, _ := r.world.Peers[p].Holds(s.ID)
		return held
	})
	arrived, err := r.world.Peers[p].Arrived(r.log.Has, r.log.Add)
	r.fail("model", err)
	if h.log = h.log.With(arrived...); r.governed {
		h.contents = writeSet{} // Erasures take some away.
	}
	for _, w := range r.writes {
		if h.contents.has(w) {
			continue
		}
		skeleton, content := r.world.Peers[p].Holds(w.id)
		if skeleton && !h.deltas.has(w) {
			h.deltas, gained = h.deltas.with(w), append(gained, w)
		}
		if content {
			h.contents = h.contents.with(w)
		}
	}
	return gained
}

// forget notes that a peer's log is about to be replaced.
func (h *history) forget(p int) { h.seen[p] = holding{log: h.log.Empty()} }

// excuseLost excuses the acknowledged writes that no peer is known to hold.
func (h *history) excuseLost() (lost int) {
	for _, w := range h.writes {
		kept := func(peer holding) bool { return peer.contents.has(w) || peer.promised.has(w) }
		if w.acked && !w.excused && !slices.ContainsFunc(h.seen, kept) {
			w.excused, lost = true, lost+1
		}
	}
	return lost
}
