package replica

import (
	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// Feedback returns the operation by which c rates the claims in a slot.
func (r *Replica) Feedback(c acl.Caller, ns string, slot crdt.Slot, value string, right bool) (op crdt.Op, err error) {
	err = r.reading(c, ns, func(facts *crdt.Store) error {
		op, err = facts.Feedback(r.view(), c.Key, slot, value, right)
		return err
	})
	return op, err
}

// Reliabilities lists what feedback has found of the agents in ns.
func (r *Replica) Reliabilities(c acl.Caller, ns string) (list []crdt.Reliability, err error) {
	err = r.reading(c, ns, func(facts *crdt.Store) error {
		list = facts.Reliabilities(r.view())
		return nil
	})
	return list, err
}
