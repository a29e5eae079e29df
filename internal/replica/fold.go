package replica

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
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
	// written is true once any sealed delta has arrived.
	written bool
	// err is why the backlog could not be read. It closes the namespace.
	err error
}

// facts returns the store of a namespace, which the caller must only read.
func (r *Replica) facts(ns string) (*crdt.Store, error) {
	sp := r.spaces[ns]
	if sp == nil || sp.facts == nil {
		return crdt.NewStore(ns), nil // Its rules apply even while it is empty.
	}
	return sp.facts, sp.err
}

func (r *Replica) written(ns string) bool { return r.spaces[ns] != nil && r.spaces[ns].written }

func (r *Replica) space(ns string) *space {
	if r.spaces[ns] == nil {
		r.spaces[ns] = &space{locked: map[delta.ID][]*eventlog.Entry{}}
	}
	return r.spaces[ns]
}

// fold links a stored record and applies it. writes are the local batches in it,
// each of which is answered before the next is applied. ahead, unless nil, is its
// operations, already opened. The caller settles.
func (r *Replica) fold(record eventlog.Record, ahead []opened, writes []*Write) {
	d := record.Delta
	held := r.graph.Get(d.ID)
	refill := held != nil
	if refill {
		r.holes.spares[held] = append(r.holes.spares[held], held.Seq)
	}
	e := r.graph.Link(record)
	r.clock.Observe(d.Stamp)
	o := r.opener(e, record)
	if o.erased == nil { // They were opened with no regard to erasures.
		o.ahead = ahead
	}
	r.journal.arrive(e, o.void == nil)
	if !d.Sealed() {
		r.foldPolicy(e, d)
		return
	}
	r.holes.note(e, o)
	sp := r.space(d.Namespace)
	sp.written = true
	switch {
	case o.key != nil:
		if refill {
			r.journal.revise(e)
		}
	case !refill:
		sp.locked[d.Key] = append(sp.locked[d.Key], e)
		r.keyring.Miss(d.Namespace, d.Key)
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
			r.foldOps(sp, e, o, next, end)
			sp.err = sp.facts.Refold(r.shelf().load)
			r.answer(w, sp, view)
			next = end
		}
	}
	r.foldOps(sp, e, o, next, len(d.Ops))
}

func (r *Replica) foldOps(sp *space, e *eventlog.Entry, o *opener, from, to int) {
	if from == 0 {
		delete(r.voided, e)
	}
	var all []opened
	if o.ahead != nil {
		all = o.ahead[from:to]
	} else {
		r.scratch.opened = slices.Grow(r.scratch.opened, to-from)
		all = r.scratch.opened[:to-from]
		defer clear(all)
		o.contents(r.cfg.Loop, from, all)
	}
	var judged *crdt.Content // A verdict goes by kind and predicate, which neighbours tend to share.
	id, counts := o.d.OpID(0), false
	for i := range all {
		c := &all[i].Content
		if id.Index = uint32(from + i); all[i].err != nil {
			sp.facts.Erase(id) // in case it could be read before
			continue
		}
		if judged == nil || c.Kind != judged.Kind || c.Predicate != judged.Predicate {
			judged, counts = c, o.verdict(c) == nil
		}
		if sp.facts.Fold(id, c, counts) {
			r.journal.flip(e)
		}
		if !counts {
			r.voided[e]++
		}
	}
}

// foldPolicy settles at once, so that the journal does not depend on which
// deltas shared a commit. A failure shows when the caller settles.
func (r *Replica) foldPolicy(e *eventlog.Entry, d *delta.Delta) {
	if !acl.Routine(d) {
		if r.rulings++; r.policy.Governs(d.Grant, e.Pos) {
			r.still = 0
		}
	}
	doubt := r.policy.Apply(d, e.Pos, func() []int { return r.graph.Unseen(e) })
	for _, key := range r.keyring.Apply(d, e.Pos) {
		r.unlock(key)
	}
	all := doubt.All || slices.ContainsFunc(doubt.Declared, r.written)
	for pos := 0; all && pos < e.Pos; pos++ {
		r.rejudge(r.graph.At(pos), &doubt)
	}
	for _, pos := range doubt.Positions {
		r.rejudge(r.graph.At(pos), &doubt)
	}
	for _, id := range doubt.Named {
		if named := r.graph.Get(id); named != nil {
			r.rejudge(named, &doubt)
		}
	}
	_ = r.settle()
	r.answerDrafts(doubt.Named)
	if slices.ContainsFunc(d.Ops, func(op delta.Op) bool { return op.Kind == delta.Erase }) {
		r.forgetRefusals(d.Namespace)
	}
	if doubt.Strategy {
		r.audits.Store(slices.ContainsFunc(r.policy.Ruled(), r.audited))
	}
	if !doubt.Ranking {
		return
	}
	for ns, sp := range r.spaces {
		if sp.facts != nil && (ns == d.Namespace || d.Namespace == "" || doubt.All) {
			sp.facts.Reconsider(doubt.Strategy)
		}
	}
}

func (r *Replica) unlock(key *acl.ContentKey) {
	sp := r.space(key.Namespace())
	if sp.facts == nil {
		sp.facts = crdt.NewStore(key.Namespace())
	}
	for _, e := range sp.locked[key.ID] {
		r.journal.revise(e)
	}
	r.revisit(sp, sp.locked[key.ID]...)
	delete(sp.locked, key.ID)
}

// rejudge refolds e if its verdict has changed, or that of its operations may have.
func (r *Replica) rejudge(e *eventlog.Entry, doubt *acl.Doubt) {
	within := doubt.Within[e.Namespace] && !e.Key.IsZero()
	if within {
		r.holes.unexamined[e] = true
	}
	if changed := r.journal.judge(e, r.verdict(e) == nil); (changed || within) && r.keyring.Get(e.Namespace, e.Key) != nil {
		r.revisit(r.spaces[e.Namespace], e)
	}
}

func (r *Replica) revisit(sp *space, entries ...*eventlog.Entry) {
	sp.backlog, r.unsettled[sp] = append(sp.backlog, entries...), true
}

// settle does the folding that needs the store. What fails is tried again by
// the next change or tick.
func (r *Replica) settle() error {
	err := r.examine()
	spaces := make([]*space, 0, 8) // on the stack
	for sp := range r.unsettled {
		spaces = append(spaces, sp)
	}
	slices.SortFunc(spaces, func(a, b *space) int { return cmp.Compare(a.facts.Namespace(), b.facts.Namespace()) })
	for _, sp := range spaces {
		r.settleSpace(sp)
		err = cmp.Or(err, sp.err)
	}
	return err
}

func (r *Replica) settleSpace(sp *space) {
	slices.SortFunc(sp.backlog, func(a, b *eventlog.Entry) int { return cmp.Compare(a.Pos, b.Pos) })
	for sp.backlog = slices.Compact(sp.backlog); len(sp.backlog) > 0; sp.backlog = sp.backlog[1:] {
		e := sp.backlog[0]
		o, err := r.open(e)
		if err != nil {
			sp.err = err
			return
		}
		sp.facts.Link(o.d)
		r.foldOps(sp, e, o, 0, len(o.d.Ops))
	}
	sp.backlog = nil
	if sp.err = sp.facts.Refold(r.shelf().load); sp.err == nil {
		delete(r.unsettled, sp)
	}
}
