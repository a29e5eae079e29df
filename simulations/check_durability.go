package simulations

import (
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// reachedTheDisk requires that a virtual disk took what was acknowledged.
func reachedTheDisk(r *run, w *write) error {
	if r.world != nil && w.op == nil {
		return fmt.Errorf("%s was acknowledged, and never reached the disk", r.describeWrite(w))
	}
	return nil
}

// keepsPromises requires a peer to hold what it has acknowledged, also straight
// after a crash, when no other peer has had the time to give it back.
func keepsPromises(r *run, c change) error {
	h := &r.seen[c.peer]
	if r.outside(h.promised, h.contents) == nil {
		return nil
	}
	for _, w := range r.writes {
		if h.promised.has(w) && !h.contents.has(w) && (!h.deltas.has(w) || !r.log.Threatened(w.id)) {
			return fmt.Errorf("%s acknowledged %s and does not hold it", r.Peers[c.peer], r.describeWrite(w))
		}
	}
	return nil
}

// acknowledgedEverywhere requires each acknowledged write in the audit trail of
// every peer that may read it, unless a step destroyed its last copy.
func acknowledgedEverywhere(r *run) error {
	for _, ns := range r.namespaces {
		for _, reader := range r.readers(ns) {
			events, err := r.cluster.Peer(reader.peer).Events(reader.agent.Name, ns)
			if err != nil {
				return fmt.Errorf("%s cannot list the events of %s: %w", r.describe(reader), ns, err)
			}
			shown := map[crdt.ID]crdt.Event{}
			for _, e := range events {
				shown[e.ID] = e
			}
			for _, w := range r.writes {
				if w.namespace == ns && w.acked && !w.excused && !r.intact(w, shown) {
					return fmt.Errorf("%s was acknowledged, and is missing or has the wrong verdict on %s", r.describeWrite(w), r.Peers[reader.peer])
				}
			}
		}
	}
	return nil
}

// intact reports whether the events show w, or a copy that a retry made, and as
// void just if the model has it so.
func (r *run) intact(w *write, shown map[crdt.ID]crdt.Event) bool {
	e, ok := shown[w.id]
	if end := r.seen[0]; ok && r.governed && end.deltas.has(w) {
		switch {
		case end.log.Erased(w.id):
			return e.Void == acl.ErrErased.Error() && e.Subject == "" && e.Object == ""
		case !end.contents.has(w):
			return r.log.Threatened(w.id) // An erasure that turned out void was obeyed by all.
		case !end.log.Counts(w.id.Delta):
			return e.Void != ""
		}
	}
	if !ok {
		return w.op != nil && w.op.Tag != "" && slices.ContainsFunc(r.writes, func(x *write) bool {
			return x.op.Tag == w.op.Tag && shown[x.id].Subject == w.Subject && shown[x.id].Void == ""
		})
	}
	if e.Void == acl.ErrGoverned.Error() { // Its peer had yet to fetch the rule.
		return r.isGoverned(w.namespace) && !crdt.Governing(w.content.Kind)
	}
	forbidden := e.Void == acl.ErrOwned.Error() || e.Void == acl.ErrAppendOnly.Error()
	if forbidden && !r.restricted || w.op != nil && forbidden != r.seen[0].rules.Forbid(w.namespace, w.Predicate, w.op) {
		return false
	}
	return (e.Void == "" || forbidden) && e.Subject == w.Subject && e.Predicate == w.Predicate && e.Object == w.content.Object
}
