package replica

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Why an operation cannot be read, for now or for good.
var (
	errNoKey = errors.New("its content key has not arrived")
	errHole  = errors.New("its content has not arrived")
)

// space is what a replica knows of one namespace.
type space struct {
	// facts is nil until a key arrives, so a peer that only relays a namespace
	// spends no memory on its operations.
	facts *crdt.Store
	// backlog is the deltas that have yet to be folded, or folded again. They
	// are read back from the store by settle.
	backlog []*eventlog.Entry
	// locked has the deltas that wait for each missing key.
	locked map[delta.ID][]*eventlog.Entry
	// err is why the backlog could not be read. It closes the namespace.
	err error
}

var noFacts = crdt.NewStore("")

// facts returns the store of a namespace, which the caller must only read.
func (r *Replica) facts(ns string) (*crdt.Store, error) {
	sp := r.spaces[ns]
	if sp == nil || sp.facts == nil {
		return noFacts, nil
	}
	return sp.facts, sp.err
}

func (r *Replica) space(ns string) *space {
	if r.spaces[ns] == nil {
		r.spaces[ns] = &space{locked: map[delta.ID][]*eventlog.Entry{}}
	}
	return r.spaces[ns]
}

// fold links a stored record and applies it. writes are the local batches in it,
// each of which is answered before the next is applied. The caller settles.
func (r *Replica) fold(record eventlog.Record, writes []*Write) {
	d := record.Delta
	refill := r.graph.Get(d.ID) != nil
	e := r.graph.Link(record)
	r.clock.Observe(d.Stamp)
	r.noteHoles(e, d)
	r.journal.arrive(e, r.policy.Counts(e.Grant, e.Pos))
	if !d.Sealed() {
		r.foldPolicy(e, d)
		return
	}
	sp := r.space(d.Namespace)
	switch {
	case r.keyring.Get(d.Namespace, d.Key) != nil:
		if refill {
			r.journal.revise(e)
		}
	case !refill:
		sp.locked[d.Key] = append(sp.locked[d.Key], e)
		r.journal.withhold(e)
	}
	if len(writes) > 0 && r.unsettled[sp] {
		r.settleSpace(sp)
	}
	if sp.facts == nil || len(sp.backlog) > 0 {
		sp.backlog = append(sp.backlog, e)
		for _, w := range writes {
			r.answer(w, sp, crdt.View{})
		}
		return
	}
	sp.facts.Link(d)
	r.unsettled[sp] = true
	next := 0
	if len(writes) > 0 {
		view := r.view()
		for _, w := range writes {
			end := next
			for i := range w.Results {
				if !w.Results[i].Repeated {
					end++
				}
			}
			r.foldOps(sp, e, d, next, end)
			sp.err = sp.facts.Refold(r.loader())
			r.answer(w, sp, view)
			next = end
		}
	}
	r.foldOps(sp, e, d, next, len(d.Ops))
}

func (r *Replica) noteHoles(e *eventlog.Entry, d *delta.Delta) {
	delete(r.holes, e)
	for i := range d.Ops {
		if d.Ops[i].Hole != nil {
			r.holes[e] = append(r.holes[e], i)
		}
	}
}

func (r *Replica) foldOps(sp *space, e *eventlog.Entry, d *delta.Delta, from, to int) {
	if from == to {
		return
	}
	o := r.opener(e, d)
	for i := from; i < to; i++ {
		if c, err := o.content(i); err == nil {
			sp.facts.Fold(d.OpID(i), &c, o.verdict(i) == nil)
		}
	}
}

func (r *Replica) foldPolicy(e *eventlog.Entry, d *delta.Delta) {
	r.rulings++
	doubt := r.policy.Apply(d, e.Pos, func() []int { return r.graph.Unseen(e) })
	for _, key := range r.keyring.Apply(d, e.Pos) {
		sp := r.space(key.Namespace())
		if sp.facts == nil {
			sp.facts = crdt.NewStore(key.Namespace())
		}
		for _, unlocked := range sp.locked[key.ID] {
			r.journal.revise(unlocked)
		}
		r.revisit(sp, sp.locked[key.ID]...)
		delete(sp.locked, key.ID)
	}
	if doubt.All {
		for pos := range e.Pos {
			r.rejudge(pos)
		}
		return
	}
	for _, pos := range doubt.Positions {
		r.rejudge(pos)
	}
}

// rejudge refolds the delta at pos if its verdict has changed.
func (r *Replica) rejudge(pos int) {
	e := r.graph.At(pos)
	if r.journal.judge(e, r.policy.Counts(e.Grant, e.Pos)) && r.keyring.Get(e.Namespace, e.Key) != nil {
		r.revisit(r.spaces[e.Namespace], e)
	}
}

func (r *Replica) revisit(sp *space, entries ...*eventlog.Entry) {
	sp.backlog, r.unsettled[sp] = append(sp.backlog, entries...), true
}

// settle does the folding that needs the store. What fails is tried again by
// the next change or tick.
func (r *Replica) settle() (err error) {
	for _, sp := range slices.SortedFunc(maps.Keys(r.unsettled), func(a, b *space) int {
		return cmp.Compare(a.facts.Namespace(), b.facts.Namespace())
	}) {
		r.settleSpace(sp)
		err = cmp.Or(err, sp.err)
	}
	return err
}

func (r *Replica) settleSpace(sp *space) {
	slices.SortFunc(sp.backlog, func(a, b *eventlog.Entry) int { return cmp.Compare(a.Pos, b.Pos) })
	for sp.backlog = slices.Compact(sp.backlog); len(sp.backlog) > 0; sp.backlog = sp.backlog[1:] {
		e := sp.backlog[0]
		d, err := r.read(e)
		if err != nil {
			sp.err = err
			return
		}
		sp.facts.Link(d)
		r.foldOps(sp, e, d, 0, len(d.Ops))
	}
	sp.backlog = nil
	if sp.err = sp.facts.Refold(r.loader()); sp.err == nil {
		delete(r.unsettled, sp)
	}
}

// loader returns a reader of content that keeps the deltas it has lately used.
func (r *Replica) loader() func(crdt.ID) (crdt.Content, error) {
	const keepBytes = 64 << 20
	var kept map[delta.ID]*opener
	size := keepBytes
	return func(id crdt.ID) (crdt.Content, error) {
		if kept[id.Delta] == nil {
			e := r.graph.Get(id.Delta)
			d, err := r.read(e)
			if err != nil {
				return crdt.Content{}, err
			}
			if size += e.Size; size > keepBytes {
				kept, size = map[delta.ID]*opener{}, e.Size
			}
			kept[id.Delta] = new(r.opener(e, d))
		}
		return kept[id.Delta].content(int(id.Index))
	}
}

// opener reads and judges the operations of one sealed delta.
type opener struct {
	d       *delta.Delta
	key     *acl.ContentKey
	right   acl.Right
	counts  bool
	scratch []byte
}

func (r *Replica) opener(e *eventlog.Entry, d *delta.Delta) opener {
	return opener{d: d, key: r.keyring.Get(d.Namespace, d.Key), right: r.policy.Right(e.Grant), counts: r.journal.counts(e)}
}

func (o *opener) content(i int) (crdt.Content, error) {
	op := &o.d.Ops[i]
	switch {
	case op.Hole != nil:
		return crdt.Content{}, errHole
	case o.key == nil:
		return crdt.Content{}, errNoKey
	}
	var err error
	if o.scratch, err = o.key.Open(o.scratch[:0], op.Content, &o.d.Author); err != nil {
		return crdt.Content{}, err
	}
	c, err := crdt.Decode(op.Kind, o.scratch)
	if err != nil {
		return c, fmt.Errorf("its content is not valid: %w", err)
	}
	return c, nil
}

// verdict returns why a readable operation is void, or nil.
func (o *opener) verdict(i int) error {
	switch {
	case !o.right.Implies(acl.Needed(o.d.Ops[i].Kind)):
		return acl.ErrBeyondRight
	case !o.counts:
		return acl.ErrRevoked
	}
	return nil
}
