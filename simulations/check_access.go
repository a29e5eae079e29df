package simulations

import (
	"fmt"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// hadRight requires that the scenario allows what was written. A real peer does not
// say whether the rules made a write an entry.
func hadRight(r *run, w *write) error {
	right := acl.Write
	if w.content.Kind == delta.Add || w.content.Kind == delta.Append || r.world == nil && r.restricted && w.content.Kind == delta.Write {
		right = acl.Append
	}
	if !may(w.by.agent, right, w.namespace) {
		return fmt.Errorf("%s was written without the right to %s", r.describeWrite(w), right)
	}
	if w.op != nil && w.before.rules.Forbid(w.namespace, w.Predicate, w.op) {
		return fmt.Errorf("%s was written against a rule that its peer held", r.describeWrite(w))
	}
	return nil
}

// refusesNonReaders requires a refusal for every agent that may not read, also
// where another agent on its peer may.
func refusesNonReaders(r *run) error {
	for _, ns := range r.namespaces {
		for p, agents := range r.hosted {
			for _, a := range agents {
				if may(a, acl.Read, ns) {
					continue
				}
				if _, err := r.rows(seat{a, p}, address{namespace: ns}); err == nil {
					return fmt.Errorf("%s reads %s without the right to", r.describe(seat{a, p}), ns)
				}
			}
		}
	}
	return nil
}
