package simulations

import (
	"fmt"
	"reflect"

	"github.com/factmesh/factmesh/crdt"
)

// sameFacts requires the same rows, with their versions, rivals and reasons, on
// every peer that may read them. Equal logs alone would not show that.
func sameFacts(r *run) error {
	for _, ns := range r.namespaces {
		var first map[crdt.Slot][]crdt.Row
		for _, reader := range r.readers(ns) {
			slots, err := r.rowsBySlot(reader, ns)
			if err != nil {
				return err
			}
			if first == nil {
				first = slots // The admin's, on the first peer.
			}
			if reflect.DeepEqual(slots, first) {
				continue
			}
			for _, w := range r.writes {
				if a, b := first[w.Slot], slots[w.Slot]; w.namespace == ns && !reflect.DeepEqual(a, b) {
					return fmt.Errorf("%s differs: %s has %s, and %s has %s", w.address, r.Peers[0], r.describeClaims(a), r.Peers[reader.peer], r.describeClaims(b))
				}
			}
			return fmt.Errorf("%s and %s differ in a slot of %s that no one wrote", r.Peers[0], r.Peers[reader.peer], ns)
		}
	}
	return nil
}

func (r *run) rowsBySlot(reader seat, ns string) (map[crdt.Slot][]crdt.Row, error) {
	rows, err := r.rows(reader, address{namespace: ns})
	if err != nil {
		return nil, fmt.Errorf("%s cannot read %s: %w", r.describe(reader), ns, err)
	}
	slots := map[crdt.Slot][]crdt.Row{}
	for _, row := range rows {
		slot := crdt.Slot{Subject: row.Subject, Predicate: row.Predicate}
		slots[slot] = append(slots[slot], row)
	}
	return slots, nil
}
