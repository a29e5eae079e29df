package replica

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// What Inspect says of a delta that is neither good nor bad.
var (
	ErrHeld    = errors.New("delta is already held")
	ErrUnknown = errors.New("the delta's grant has not arrived")
)

// errNoRoom is counted for a delta that the waiting room could not take.
var errNoRoom = errors.New("no room to wait for parents")

// dropReasons are what dropped deltas are counted by. The last takes the rest.
var dropReasons = [...]struct {
	name string
	err  error
}{
	{"oversized", delta.ErrTooLarge},
	{"newer_format", delta.ErrVersion},
	{"foreign", delta.ErrForeign},
	{"forged", delta.ErrForged},
	{"no_grant", acl.ErrNoGrant},
	{"orphaned", errNoRoom},
	{"malformed", nil},
}

type dropCounts [len(dropReasons)]atomic.Uint64

// Drop counts a delta that was refused with err.
func (r *Replica) Drop(err error) {
	i := 0
	for dropReasons[i].err != nil && !errors.Is(err, dropReasons[i].err) {
		i++
	}
	r.drops[i].Add(1)
	r.cfg.Logger.Debug("dropped a delta", "reason", err)
}

// Inspect is the part of the gate that can run in parallel: it checks bytes from
// another peer, and counts those that it refuses. With a nil error or ErrUnknown
// the delta is fit to offer, and with a nil error it is also fit to relay.
func (r *Replica) Inspect(raw []byte) (v delta.Verified, err error) {
	defer func() {
		if err != nil && !errors.Is(err, ErrHeld) && !errors.Is(err, ErrUnknown) {
			r.Drop(err)
		}
	}()
	d, err := delta.Decode(raw)
	if err != nil {
		return v, err
	}
	r.mu.RLock()
	e := r.graph.Get(d.ID)
	held := e != nil && !r.improves(e, d)
	judgement := ErrUnknown
	if d.Grant.Delta.IsZero() || r.graph.Get(d.Grant.Delta) != nil {
		judgement = r.policy.Admit(d)
	}
	r.mu.RUnlock()
	if held {
		return v, ErrHeld
	}
	if v, err = r.cfg.Verify(d, r.cfg.Network); err != nil {
		return v, err
	}
	return v, judgement
}

// improves reports whether d has content that the stored copy e lacks.
func (r *Replica) improves(e *eventlog.Entry, d *delta.Delta) bool {
	return slices.ContainsFunc(r.holes.withheld[e], func(i int) bool { return i < len(d.Ops) && d.Ops[i].Hole == nil })
}

// missing returns a delta that d needs and that is neither held nor staged.
func (r *Replica) missing(d *delta.Delta, staged map[delta.ID]bool) (delta.ID, bool) {
	for id := range d.Needs() {
		if r.graph.Get(id) == nil && !staged[id] {
			return id, true
		}
	}
	return delta.ID{}, false
}

// receive stages a remote delta and whatever was waiting for it. An error is
// the store's: a refused delta is only counted.
func (r *Replica) receive(g *group, first arrival) error {
	for queue := []arrival{first}; len(queue) > 0; queue = queue[1:] {
		a := queue[0]
		d := a.Delta()
		// A grant has to be folded before it can admit anything, and a copy
		// before another can fill its holes.
		if g.staged[d.Grant.Delta] || g.staged[d.ID] && g.holed {
			if err := r.flush(g); err != nil {
				return err
			}
		}
		if g.staged[d.ID] {
			continue
		}
		if e := r.graph.Get(d.ID); e != nil {
			if err := r.refill(g, e, a.Verified); err != nil {
				return err
			}
			continue
		}
		if id, ok := r.missing(d, g.staged); ok {
			if !r.waiting.add(id, a) {
				if r.Drop(errNoRoom); r.waiting.exceedsShare(&a) {
					r.allowances.crowd(a.from)
				}
			}
			continue
		}
		if err := r.stage(g, a.Verified); err != nil {
			r.Drop(err)
			r.Waste(a.from, len(d.Bytes()))
			continue
		}
		r.charge(&a)
		queue = append(queue, r.waiting.release(d.ID)...)
	}
	return nil
}

// stage admits a remote delta, with all that it needs held or staged. A local one
// passes the same Admit in sign.
func (r *Replica) stage(g *group, v delta.Verified) error {
	d := v.Delta()
	if err := r.policy.Admit(d); err != nil {
		return err
	}
	if erased := r.policy.Erased(d); erased != nil {
		v = v.Without(func(i int) bool { return erased[i] })
	}
	g.deltas, g.staged[d.ID], g.holed = append(g.deltas, v), true, g.holed || d.HasHoles()
	return nil
}

// refill stages a fuller copy of e, if other makes one.
func (r *Replica) refill(g *group, e *eventlog.Entry, other delta.Verified) error {
	if !r.improves(e, other.Delta()) {
		return nil
	}
	stored, err := r.read(e)
	if err != nil {
		return err
	}
	v, err := stored.Verify(r.cfg.Network)
	if err != nil {
		return err
	}
	if v = v.Filled(other); !r.improves(e, v.Delta()) {
		return nil
	}
	return r.stage(g, v)
}
