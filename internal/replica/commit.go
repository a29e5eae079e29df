package replica

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// Actor is a hosted agent making a call.
type Actor struct {
	*acl.Identity
	// Within, unless nil, narrows its rights.
	Within []acl.Access
	// Lease, unless 0, is the token of the lease that it acts under.
	Lease uint64
}

// Caller returns what the policy needs to know of a.
func (a Actor) Caller() acl.Caller { return acl.Caller{Key: a.Key(), Within: a.Within} }

// Write is one atomic batch. Commit sets either Results or Err.
type Write struct {
	By        Actor
	Namespace string
	Intents   []crdt.Intent

	// Alone keeps it out of a delta with others, and Current says that the
	// replica has caught up with the voters since the call began.
	Alone, Current bool

	Results []crdt.Result
	Err     error

	grant delta.OpID
	key   *acl.ContentKey
	tags  [][]byte // for each intent, if any has an idempotency key

	touches, subjects []acl.Blind // in an ordered namespace
	sifting           bool        // so the slot may hold the same claim already
}

// Offer is deltas that passed Inspect. Commit sets Err if the store failed.
type Offer struct {
	// From is the key, as text, of the agent that the neighbour came as.
	From   string
	Deltas []delta.Verified

	Err error
}

// group is the deltas that will share one sync.
type group struct {
	deltas []delta.Verified
	// unsigned are the local ones, whose places in deltas are empty until signAll.
	unsigned []unsigned
	staged   map[delta.ID]bool
	holed    bool
	// heads are those that the next local delta names as its parents.
	heads []delta.ID
	// base, unless nil, is a step of the ledger that they name too.
	base *acl.Step
	// own has the writes in each local delta.
	own map[delta.ID][]*Write
}

type unsigned struct {
	delta.Unsigned
	at int
}

// signAll is most of the work of a commit by many agents, and uses every core.
func (r *Replica) signAll(g *group) {
	r.cfg.Loop.Each(len(g.unsigned), func(i int) { g.deltas[g.unsigned[i].at] = g.unsigned[i].Sign() })
	g.unsigned = nil
}

func (r *Replica) newGroup() *group {
	return &group{staged: map[delta.ID]bool{}, own: map[delta.ID][]*Write{}}
}

// Commit makes writes and admits offers with as few syncs as it can, and returns
// once they are on disk and visible. The writes are concurrent, so it is free to
// order them.
func (r *Replica) Commit(writes []*Write, offers []*Offer) {
	r.writing.Lock()
	defer r.writing.Unlock()
	g := r.newGroup()
	for len(writes) > 0 {
		var ready []*Write
		ready, writes = r.plan(writes)
		r.draft(g, ready)
		if len(writes) > 0 {
			_ = r.flush(g) // The error goes to each write in the group.
		}
	}
	err := r.retryStranded(g)
	for _, o := range offers {
		for _, v := range o.Deltas {
			if err == nil {
				err = r.receive(g, arrival{Verified: v, from: o.From})
			}
		}
	}
	if err = cmp.Or(r.flush(g), err); err != nil {
		r.waiting.retry = len(r.stranded) > 0
	}
	for _, o := range offers {
		o.Err = err
	}
}

func (r *Replica) retryStranded(g *group) error {
	if !r.waiting.retry {
		return nil
	}
	r.waiting.retry = false
	for _, s := range slices.SortedFunc(maps.Values(r.stranded), func(a, b *strandedRecord) int { return cmp.Compare(a.seqs[0], b.seqs[0]) }) {
		if !r.waiting.ids[s.Delta().ID] {
			if err := r.receive(g, arrival{Verified: s.Verified}); err != nil {
				return err
			}
		}
	}
	return nil
}

// flush stores the group, folds it, answers its writes and empties it.
func (r *Replica) flush(g *group) error {
	if len(g.deltas) == 0 {
		return nil
	}
	defer func() {
		clear(g.staged)
		clear(g.own)
		g.deltas, g.heads, g.holed = nil, nil, false
	}()
	r.signAll(g)
	records, ahead, err := r.store(g)
	defer func() { clear(r.scratch.ahead); r.scratch.ahead = r.scratch.ahead[:0] }()
	if err != nil {
		for _, writes := range g.own {
			fail(writes, err)
		}
		return err
	}
	r.publish(records, ahead, g.own)
	for _, record := range records {
		if s := r.stranded[record.ID]; s != nil {
			r.unstrand(record.ID, s)
		}
	}
	return nil
}

// store appends a group to the log. It opens the deltas while the disk works, and
// returns what it has opened of each.
func (r *Replica) store(g *group) (records []eventlog.Record, ahead [][]opened, err error) {
	const few, most = 16, 1 << 14
	ops := 0
	for _, v := range g.deltas {
		ops += len(v.Delta().Ops)
	}
	loop := r.cfg.Loop
	if ops < few {
		loop = nil
	}
	ahead = make([][]opened, len(g.deltas))
	loop.Each(2, func(task int) {
		if task == 0 {
			records, err = r.storage.Append(context.Background(), g.deltas, r.cfg.Now())
			return
		}
		room := slices.Grow(r.scratch.ahead, min(ops, most))[:min(ops, most)]
		r.scratch.ahead = room
		for i, v := range g.deltas {
			d := v.Delta()
			o := opener{d: d, key: r.keyring.Get(d.Namespace, d.Key)}
			if o.key == nil || len(d.Ops) > len(room) {
				continue
			}
			if ahead[i], room = room[:len(d.Ops)], room[len(d.Ops):]; g.own[d.ID] == nil {
				o.contents(r.cfg.Loop, 0, ahead[i])
			}
			for _, w := range g.own[d.ID] {
				w.foresee(d, r.policy.Name(d.Author), ahead[i])
			}
		}
	})
	return records, ahead, err
}

// foresee opens w's part of d from the bytes that were sealed, and drafts its results.
func (w *Write) foresee(d *delta.Delta, agent string, all []opened) {
	for i := range w.Results {
		if res, in := &w.Results[i], &w.Intents[i]; !res.Repeated {
			all[res.ID.Index].Content, all[res.ID.Index].err = crdt.Decode(in.Kind, in.Plaintext)
		}
	}
	crdt.Foresee(d, agent, w.Results, func(index uint32) *crdt.Content { return &all[index].Content })
}

// publish makes stored records visible, all at once.
func (r *Replica) publish(records []eventlog.Record, ahead [][]opened, own map[delta.ID][]*Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, record := range records {
		writes, local := own[record.ID]
		r.fold(record, ahead[i], writes)
		if local {
			r.outbox = append(r.outbox, record.Delta)
		}
	}
	if err := r.settle(); err != nil {
		r.cfg.Logger.Error("stored deltas could not be read back; their namespace is closed until they can", "error", err)
	}
}

func fail(writes []*Write, err error) {
	for _, w := range writes {
		w.Results, w.Err = nil, err
	}
}

// sign stages a local delta on top of everything held and staged. Chaining its
// own deltas keeps a peer to one head, however many agents it hosts.
func (r *Replica) sign(g *group, by *acl.Identity, h delta.Header, ops []delta.Op, writes []*Write) (*delta.Delta, error) {
	if g.heads == nil {
		g.heads = r.graph.Heads()
	}
	h.Network = r.cfg.Network
	for {
		const room = limits.Parents - 1
		last := len(g.heads) <= room
		h.Parents, h.Stamp = g.heads[:min(len(g.heads), room)], r.clock.Now()
		if g.base != nil {
			h.Parents = including(h.Parents, g.base.ID, delta.ID.Compare)
		}
		content, answers := ops, writes
		if !last { // Too many heads to name: merge some with an empty delta.
			content, answers = nil, nil
		}
		u, err := by.Compose(r.cfg.Loop, h, content)
		if err == nil {
			err = r.policy.Admit(u.Delta)
		}
		if err != nil {
			return nil, err
		}
		g.unsigned, g.deltas = append(g.unsigned, unsigned{u, len(g.deltas)}), append(g.deltas, delta.Verified{})
		g.heads, g.staged[u.ID], g.own[u.ID] = eventlog.Advance(g.heads, u.Delta), true, answers
		if last {
			return u.Delta, nil
		}
	}
}

// enact signs and stores policy operations. Those of one errand stay in one
// delta if they fit.
func (r *Replica) enact(errands ...acl.Errand) error {
	g := r.newGroup()
	for _, e := range errands {
		for ops := e.Ops; len(ops) > 0; {
			n, size := 0, 0
			for ; n < min(len(ops), limits.BatchOps) && size < limits.BatchBytes; n++ {
				size += ops[n].MaxSize()
			}
			if _, err := r.sign(g, e.By, delta.Header{Grant: e.Grant, Namespace: e.Namespace}, ops[:n], nil); err != nil {
				return err
			}
			ops = ops[n:]
		}
	}
	return r.flush(g)
}

// TakeUnsent returns the deltas made here since it was last called.
func (r *Replica) TakeUnsent() []*delta.Delta {
	r.mu.Lock()
	defer r.mu.Unlock()
	unsent := r.outbox
	r.outbox = nil
	return unsent
}
