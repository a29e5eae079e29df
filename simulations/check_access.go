package simulations

import (
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
)

// may reports whether a has the right on ns, by the model of what h holds. Real
// peers do not show their logs, and there the rights never change.
func (r *run) may(h *holding, a *cluster.Agent, right acl.Right, ns string) bool {
	if r.world == nil {
		return promised(a, right, ns)
	}
	return h.log.May(r.world.Key(a.Name), string(right), ns)
}

// readers has one seat for each peer that may read ns.
func (r *run) readers(ns string) (seats []seat) {
	for p := range r.Peers {
		if s, ok := r.reader(p, ns); ok {
			seats = append(seats, s)
		}
	}
	return seats
}

// reader returns an agent on the peer that may read ns, or else its first.
func (r *run) reader(peer int, ns string) (_ seat, reads bool) {
	i := slices.IndexFunc(r.hosted[peer], func(a *cluster.Agent) bool { return r.may(&r.seen[peer], a, acl.Read, ns) })
	return seat{r.hosted[peer][max(i, 0)], peer}, i >= 0
}

// hadRight requires that the rights on its peer allowed what was written. A real peer does not
// say whether the rules made a write an entry.
func hadRight(r *run, w *write) error {
	right := acl.Write
	if w.content.Kind == delta.Add || w.content.Kind == delta.Append || r.world == nil && r.restricted && w.content.Kind == delta.Write {
		right = acl.Append
	}
	if r.isGoverned(w.namespace) {
		// A real peer does not say what it made of a write or a withdrawal either.
		if right = acl.Needed(w.content.Kind); right != acl.Approve || r.world == nil && w.content.Kind == delta.Withdraw && !promised(w.by.agent, right, w.namespace) {
			right = acl.Propose
		}
	}
	if !r.may(&w.before, w.by.agent, right, w.namespace) {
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
				if r.may(&r.seen[p], a, acl.Read, ns) {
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

// sealedForReaders requires that no one had been given a write's key who may not
// read it, as far as its peer knew.
func sealedForReaders(r *run, w *write) error {
	log := r.seen[w.by.peer].log
	for _, holder := range log.Holders(w.key) {
		if !w.before.log.May(holder, string(acl.Read), w.namespace) && !log.May(holder, string(acl.Read), w.namespace) {
			return fmt.Errorf("%s is sealed under a key that a removed reader holds", r.describeWrite(w))
		}
	}
	return nil
}

// rolesFit requires that in the end each agent has just the rights that its roles mean.
func rolesFit(r *run) error { return r.misfit(r.seen[0]) }

func (r *run) misfit(h holding) error {
	for i := 0; r.governed && i < len(r.Agents); i++ {
		if a, found := h.log.Misfit(r.world.Key(r.Agents[i].Name)); found {
			return fmt.Errorf("the grants of %s differ from its role %s in %s %s", r.Agents[i].Name, a.Role, a.Right, a.Pattern)
		}
	}
	return nil
}
