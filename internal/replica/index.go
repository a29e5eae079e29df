package replica

import (
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// Readable is a namespace that a caller may read, for an index to follow.
type Readable struct {
	// Facts is nil if nothing there has been read yet.
	Facts *crdt.Store
	View  crdt.View
	// Rules returns those of the predicates that have their own.
	Rules func() map[string]*acl.Rules
	// Incomplete is as in Rows.
	Incomplete bool
	// Ordered is true unless it is eventual.
	Ordered bool
}

// Consult calls read with the namespaces in scope that c may read, in order of
// name. Nothing is folded until it returns, and it must keep none of them.
// strict, for a scope of one namespace, is as in Page.
func (r *Replica) Consult(c acl.Caller, scope acl.Pattern, strict *Actor, read func([]Readable)) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if err := r.authorizeScope(c, scope); err != nil {
		return err
	}
	if strict != nil {
		if err := r.readable(*strict, string(scope), ""); err != nil {
			return err
		}
	}
	names := []string{string(scope)}
	if !scope.Exact() {
		names = slices.Sorted(maps.Keys(r.spaces))
	}
	var readable []Readable
	view := r.view()
	for _, ns := range names {
		if !scope.Covers(ns) || !r.policy.May(c, acl.Read, ns) {
			continue
		}
		facts, err := r.facts(ns)
		if err != nil {
			return err
		}
		if sp := r.spaces[ns]; sp == nil || sp.facts == nil {
			facts = nil
		}
		rules := func() map[string]*acl.Rules {
			byPredicate := map[string]*acl.Rules{}
			for _, predicate := range r.policy.RuledPredicates(ns) {
				byPredicate[predicate] = r.policy.Rules(ns, predicate)
			}
			return byPredicate
		}
		readable = append(readable, Readable{facts, view, rules, r.incomplete(ns), r.policy.Consistency(ns) != acl.Eventual})
	}
	read(readable)
	return nil
}
