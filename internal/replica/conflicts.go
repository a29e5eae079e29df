package replica

import (
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// Preview sets w's Results to what Commit would make of each operation alone, or
// its Err, and writes nothing.
func (r *Replica) Preview(w *Write) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if w.Err = w.tag(); w.Err == nil {
		_, w.Err = r.check(w)
	}
	if w.Err != nil {
		w.Results = nil
		return
	}
	facts, _ := r.facts(w.Namespace) // check has returned the error.
	for i, res := range w.Results {
		if res.Repeated {
			facts.Answer(nil, r.view(), w.Intents[i:i+1], w.Results[i:i+1])
		} else {
			w.Results[i] = facts.Preview(r.view(), w.By.Key(), r.clock.Now(), &w.Intents[i].Content)
		}
	}
}

type conflictCursor struct {
	Namespace string
	crdt.Slot
}

// Conflicts returns the open conflicts that c may read, by namespace and slot.
func (r *Replica) Conflicts(c acl.Caller, scope acl.Pattern, f crdt.Filter, page Page) (list []crdt.Conflict, next string, _ error) {
	var after conflictCursor
	left, err := page.start(&after)
	if err != nil {
		return nil, "", err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if err := r.authorizeScope(c, scope); err != nil {
		return nil, "", err
	}
	names := []string{string(scope)}
	if !scope.Exact() {
		names = slices.Sorted(maps.Keys(r.spaces))
	}
	for _, ns := range names {
		if ns < after.Namespace || !scope.Covers(ns) || !r.policy.May(c, acl.Read, ns) {
			continue
		}
		facts, err := r.facts(ns)
		if err != nil {
			return nil, "", err
		}
		if f.After = (crdt.Position{}); ns == after.Namespace {
			f.After.Slot = after.Slot
		}
		for conflict := range facts.Conflicts(r.view(), f) {
			if left.full() {
				last := list[len(list)-1]
				return list, encodeCursor(conflictCursor{last.Namespace, crdt.Slot{Subject: last.Subject, Predicate: last.Predicate}}), nil
			}
			size := 0
			for i := range conflict.Claims {
				size += len(conflict.Claims[i].Object)
			}
			left.spend(size)
			list = append(list, conflict)
		}
	}
	return list, "", nil
}

// Resolve returns the batch that settles a slot as choice says.
func (r *Replica) Resolve(c acl.Caller, ns string, slot crdt.Slot, choice crdt.Choice) (ops []crdt.Op, err error) {
	err = r.reading(c, ns, func(facts *crdt.Store) error {
		if _, err := r.policy.Authorize(c, acl.Write, ns); err != nil {
			return err
		}
		byKey, err := r.policy.ByKey(acl.Rules{Strategy: choice.Strategy})
		if choice.Strategy = byKey.Strategy; err == nil {
			ops, err = facts.Resolve(r.view(), slot, choice)
		}
		return err
	})
	return ops, err
}
