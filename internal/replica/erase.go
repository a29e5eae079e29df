package replica

import (
	"cmp"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// Erasing selects operations of one namespace: those on some slots, or all.
type Erasing struct {
	By        Actor
	Namespace string
	Filter    crdt.Filter
	// Missing selects instead those that this peer cannot get or cannot open.
	Missing bool
}

// Erase makes the operations void everywhere, and returns how many they are.
// Purge then takes their content off this disk.
func (r *Replica) Erase(req Erasing) (count int, err error) {
	err = r.administer(req.By, req.Namespace, func() (ops []delta.Op, err error) {
		if req.Filter.Slot == (crdt.Slot{}) {
			ops, count, err = r.eraseDeltas(req.Namespace, req.Missing)
			return ops, err
		}
		facts, err := r.facts(req.Namespace)
		if err = cmp.Or(err, r.whole(req.Namespace)); err != nil {
			return nil, err // What cannot be read may be on those slots.
		}
		ids := facts.History(req.Filter)
		count = len(ids)
		return r.eraseOps(ids)
	})
	if err == nil && count == 0 { // No erasure is folded, but a refused write may have named the slot.
		r.mu.RLock()
		defer r.mu.RUnlock()
		r.forgetRefusals(req.Namespace)
	}
	return count, err
}

// erasures splits a long erasure, and keeps its order. Since the oldest
// operations go first, a peer that has only some parts shows no old value again.
type erasures struct {
	ops   []delta.Op
	last  acl.Erasure
	count int
}

func (e *erasures) add(d *delta.Delta, i int) {
	if e.last.Full() {
		e.ops, e.last = append(e.ops, e.last.Op()), acl.Erasure{}
	}
	e.last.Add(d, i)
	e.count++
}

func (e *erasures) finish() []delta.Op {
	if e.count == 0 {
		return nil
	}
	return append(e.ops, e.last.Op())
}

func (r *Replica) eraseOps(ids []crdt.ID) ([]delta.Op, error) {
	var all erasures
	shelf := r.shelf()
	for _, id := range ids {
		o, err := shelf.open(id.Delta)
		if err != nil {
			return nil, err
		}
		all.add(o.d, int(id.Index))
	}
	return all.finish(), nil
}

func (r *Replica) eraseDeltas(ns string, missing bool) ([]delta.Op, int, error) {
	var all erasures
	for e := range r.sealed {
		if e.Namespace != ns || missing && r.holes.withheld[e] == nil && r.keyring.Get(ns, e.Key) != nil {
			continue
		}
		o, err := r.open(e)
		if err != nil {
			return nil, 0, err
		}
		for i := range o.d.Ops {
			if !o.isErased(i) && (!missing || o.key == nil || o.d.Ops[i].Hole != nil) {
				all.add(o.d, i)
			}
		}
	}
	return all.finish(), all.count, nil
}

// sealed yields the deltas that hold facts, in order of arrival.
func (r *Replica) sealed(yield func(*eventlog.Entry) bool) {
	for pos := range r.graph.Arrivals() {
		if e := r.graph.At(pos); e.Pos == pos && !e.Key.IsZero() && !yield(e) {
			return
		}
	}
}

// Survivors returns the first of the operations that are on those slots now.
func (r *Replica) Survivors(req Erasing) (events []crdt.Event, _ error) {
	err := r.reading(req.By.Caller(), req.Namespace, func(facts *crdt.Store) error {
		ids, shelf, left := facts.History(req.Filter), r.shelf(), budget{limits.PageItems, limits.PageBytes}
		for i := 0; i < len(ids) && !left.full() && !req.Missing; i++ {
			o, err := shelf.open(ids[i].Delta)
			if err != nil {
				return err
			}
			event, _, _ := r.event(req.By.Caller(), o, int(ids[i].Index))
			events = append(events, event)
			left.spend(len(event.Object))
		}
		return nil
	})
	return events, err
}

// retain erases what the retention rules no longer keep, if an admin is hosted.
// Every erasure makes every peer rewrite its store, so it gathers a while's worth.
func (r *Replica) retain() (errands []acl.Errand, err error) {
	const longestPause = time.Hour
	if r.waiting.ticks%secondTicks != 0 {
		return nil, nil
	}
	for _, ns := range r.policy.Ruled() {
		keep := r.policy.Rules(ns, "").Retention
		if keep == nil || r.waiting.ticks < r.sweepAt[ns] {
			continue
		}
		errand, ok := r.keyring.Errand(acl.Admin, ns)
		facts, closed := r.facts(ns)
		if !ok || closed != nil || r.incomplete(ns) {
			continue
		}
		r.sweepAt[ns] = r.waiting.ticks + secondTicks*int(min(time.Duration(*keep)/4, longestPause)/time.Second)
		spent, failed := facts.Spent(r.cfg.Now().Add(-time.Duration(*keep)), r.shelf().load)
		if failed == nil {
			errand.Ops, failed = r.eraseOps(spent)
		}
		errands, err = append(errands, errand), cmp.Or(err, failed)
	}
	return errands, err
}
