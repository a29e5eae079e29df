package replica

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// lackTicks is how long a key may be missing before it is asked for. It is
// usually a few deltas behind in the same sync.
const lackTicks = 3

type lack struct {
	namespace string
	key       delta.ID
}

// Tick does the upkeep that no call asks for: it requests missing keys, answers
// others' requests and retries what the store failed. Where an admin is hosted it
// also applies retention rules, and aligns grants with roles.
func (r *Replica) Tick() error {
	r.Commit(nil, nil)
	r.writing.Lock()
	defer r.writing.Unlock()
	r.waiting.tick()
	r.allowances.tick(r.waiting.ticks)
	r.scratch = scratch{} // so that one large batch leaves nothing behind
	var err error
	if len(r.unsettled)+len(r.holes.unexamined) > 0 {
		r.mu.Lock()
		err = r.settle()
		r.mu.Unlock()
	}
	errands, failed := r.retain()
	errands, err = append(errands, r.keyring.Answers()...), cmp.Or(err, failed)
	if r.still++; r.still == driftTicks {
		errands = append(errands, r.align()...)
	}
	lacking := map[lack]int{}
	for ns, sp := range r.spaces {
		if len(sp.locked) > 0 && r.keyring.Reads(ns) {
			for key := range sp.locked {
				// Void writes are wanted too, for review and for erasure.
				if r.matters(sp.locked[key]) || r.keyring.Announced(ns, key) {
					lacking[lack{ns, key}] = r.lacking[lack{ns, key}] + 1
				}
			}
		}
	}
	r.lackBlinding(lacking)
	r.lacking = lacking
	for _, l := range slices.SortedFunc(maps.Keys(lacking), func(a, b lack) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), a.key.Compare(b.key))
	}) {
		if lacking[l] < lackTicks {
			continue
		}
		if errand, ok := r.keyring.Request(l.namespace, l.key); ok {
			errands = append(errands, errand)
		}
	}
	if failed := r.enact(errands...); failed != nil {
		r.still = 0
		return failed
	}
	return err
}

// matters reports whether any of these locked deltas could change a fact.
func (r *Replica) matters(locked []*eventlog.Entry) bool {
	return slices.ContainsFunc(locked, func(e *eventlog.Entry) bool {
		lacks := r.holes.lacks[e]
		return r.effective(e) && (lacks == nil || slices.Contains(lacks, false))
	})
}

func (r *Replica) effective(e *eventlog.Entry) bool {
	return r.journal.counts(e) && r.policy.Right(e.Grant) != acl.Read
}

// incomplete reports whether ns has writes that cannot be read, for want of a key
// or of their content.
func (r *Replica) incomplete(ns string) bool {
	for e := range r.holes.withheld {
		if e.Namespace == ns && r.effective(e) {
			return true
		}
	}
	return r.keyless(ns)
}

func (r *Replica) keyless(ns string) bool {
	if sp := r.spaces[ns]; sp != nil {
		for _, locked := range sp.locked {
			if r.matters(locked) {
				return true
			}
		}
	}
	return false
}

// whole returns ErrIncomplete if ns is.
func (r *Replica) whole(ns string) error {
	if r.incomplete(ns) {
		return fmt.Errorf("%w in %q; retry once a peer that has them is reached, or give them up with `peerd erase --missing`", ErrIncomplete, ns)
	}
	return nil
}
