package replica

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// holes squares the content on disk with the erasures that count. Content that
// is absent and not erased has been withheld, and is asked for. Content that is
// present and erased is punched out, and then scrubbed from the store's files.
type holes struct {
	withheld map[*eventlog.Entry][]int
	// lacks has every delta with a hole or an erased operation, and says which.
	lacks     map[*eventlog.Entry][]bool
	unpunched map[*eventlog.Entry]bool
	// unexamined are the deltas that a change of policy may have moved between
	// those three.
	unexamined map[*eventlog.Entry]bool
	// spares are the stored copies of a delta besides the one in use.
	spares map[*eventlog.Entry][]eventlog.Seq
	// unscrubbed mirrors scrubNote.
	unscrubbed bool
}

// scrubNote is in the store from before a punch until after the next scrub.
const scrubNote = "scrub"

func newHoles() holes {
	return holes{
		withheld: map[*eventlog.Entry][]int{}, lacks: map[*eventlog.Entry][]bool{}, unpunched: map[*eventlog.Entry]bool{},
		unexamined: map[*eventlog.Entry]bool{}, spares: map[*eventlog.Entry][]eventlog.Seq{},
	}
}

// note sorts the operations of the copy of e that is in use.
func (h *holes) note(e *eventlog.Entry, o *opener) {
	delete(h.withheld, e)
	delete(h.lacks, e)
	for i := range o.d.Ops {
		hole, erased := o.d.Ops[i].Hole != nil, o.isErased(i)
		switch {
		case !hole && !erased:
			continue
		case !erased:
			h.withheld[e] = append(h.withheld[e], i)
		case !hole:
			h.unpunched[e] = true
		}
		if h.lacks[e] == nil {
			h.lacks[e] = make([]bool, len(o.d.Ops))
		}
		h.lacks[e][i] = true
	}
}

// exposed reports whether a copy still holds erased content.
func (o *opener) exposed() bool {
	for i, erased := range o.erased {
		if erased && o.d.Ops[i].Hole == nil {
			return true
		}
	}
	return false
}

func byPosition(set map[*eventlog.Entry]bool) []*eventlog.Entry {
	return slices.SortedFunc(maps.Keys(set), func(a, b *eventlog.Entry) int { return cmp.Compare(a.Pos, b.Pos) })
}

// copies opens every stored copy of e. The one in use comes last.
func (r *Replica) copies(e *eventlog.Entry, visit func(eventlog.Record, *opener) error) error {
	for _, seq := range append(slices.Clip(r.holes.spares[e]), e.Seq) {
		record, err := r.readAt(e.ID, seq)
		if err == nil {
			err = visit(record, r.opener(e, record))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Replica) examine() error {
	if len(r.holes.unexamined) == 0 {
		return nil
	}
	for _, e := range byPosition(r.holes.unexamined) {
		err := r.copies(e, func(record eventlog.Record, o *opener) error {
			if record.Seq == e.Seq {
				r.holes.note(e, o)
			} else if o.exposed() {
				r.holes.unpunched[e] = true
			}
			return nil
		})
		if err != nil {
			return err
		}
		delete(r.holes.unexamined, e)
	}
	return nil
}

// Exposed reports whether Purge has work to do.
func (r *Replica) Exposed() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.holes.unscrubbed || len(r.holes.unpunched)+len(r.holes.unexamined) > 0
}

// Purge takes erased content off the disk. It writes over the records that hold
// any, a few at a time so that writers go on, and then calls scrub to rid the
// store's files of the old values. After a failure or a crash it is still due.
func (r *Replica) Purge(ctx context.Context, scrub func(context.Context) error) error {
	r.purging.Lock()
	defer r.purging.Unlock()
	var due []*eventlog.Entry
	err := r.changing(func() error {
		err := r.examine()
		due = byPosition(r.holes.unpunched)
		return err
	})
	for err == nil && len(due) > 0 {
		due, err = r.punch(ctx, due)
	}
	if err != nil || !r.holes.unscrubbed { // Only Purge changes it.
		return err
	}
	if err := scrub(ctx); err != nil {
		return err
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	return r.markUnscrubbed(ctx, nil)
}

// changing runs f with the replica to itself.
func (r *Replica) changing(f func() error) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	return f()
}

func (r *Replica) markUnscrubbed(ctx context.Context, note []byte) error {
	if r.holes.unscrubbed == (note != nil) {
		return nil
	}
	if err := r.storage.SetNote(ctx, scrubNote, note); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holes.unscrubbed = note != nil
	return nil
}

// punch writes over the first of due, and returns the rest.
func (r *Replica) punch(ctx context.Context, due []*eventlog.Entry) ([]*eventlog.Entry, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := cmp.Or(ctx.Err(), r.markUnscrubbed(ctx, []byte{1})); err != nil {
		return nil, err
	}
	var punched []eventlog.Record
	n := 0
	for size := 0; n < len(due) && size < limits.PunchBytes; n++ {
		size += max(due[n].Size, limits.PunchBytes/limits.PunchDeltas)
		err := r.copies(due[n], func(record eventlog.Record, o *opener) error {
			if o.exposed() {
				record.Delta = record.Without(o.isErased)
				punched = append(punched, record)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	// Until the outcome is read back, the copies on disk may be either.
	err := r.storage.Replace(context.WithoutCancel(ctx), punched)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range due[:n] {
		if delete(r.holes.unpunched, e); err != nil {
			r.holes.unexamined[e] = true
		}
	}
	return due[n:], err
}

// HoldsWhole reports whether the delta is on disk with nothing withheld.
func (r *Replica) HoldsWhole(id delta.ID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	e := r.graph.Get(id)
	return e != nil && r.holes.withheld[e] == nil
}

// HoldsContent reports whether the operation is held, with content to pass on.
func (r *Replica) HoldsContent(id delta.OpID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	e := r.graph.Get(id.Delta)
	lacks := r.holes.lacks[e]
	return e != nil && (lacks == nil || int(id.Index) < len(lacks) && !lacks[id.Index])
}

// Holes lists the operations whose content was withheld, ascending.
func (r *Replica) Holes() []delta.OpID {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.holes.list()
}

func (h *holes) list() (ids []delta.OpID) {
	for e, indexes := range h.withheld {
		for _, i := range indexes {
			ids = append(ids, delta.OpID{Delta: e.ID, Index: uint32(i)})
		}
	}
	slices.SortFunc(ids, delta.OpID.Compare)
	return ids
}
