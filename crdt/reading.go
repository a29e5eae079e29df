package crdt

import (
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// Readings is the slot whose history is the audit of a namespace's reads.
var Readings = Slot{Reserved + "audit", Reserved + "reads"}

// Reading is one call that showed an agent claims of one namespace.
type Reading struct {
	Time   time.Time
	Reason string
	Claims []ID
}

// CheckReason returns what is wrong with the reason for a read, or nil.
func CheckReason(reason string) error {
	if reason == "" {
		return nil
	}
	if err := CheckText("reason", reason, limits.TermBytes); err != nil {
		return err
	}
	return (&Content{Extra: &Extra{Reason: reason}}).leak()
}

// Ops returns the operations that put r in the log.
func (r Reading) Ops() (ops []Op) {
	for claims := range slices.Chunk(r.Claims, limits.PageItems) {
		op := newOp(delta.Consult, Fact{Subject: Readings.Subject, Predicate: Readings.Predicate}, nil)
		d := op.edit()
		d.fact.ObservedAt, d.fact.Reason, d.terms = r.Time, r.Reason, &Terms{Saw: claims}
		ops = append(ops, op)
	}
	return ops
}

// Reading returns what a delta.Consult says.
func (c *Content) Reading() Reading {
	p := c.Extra.provenance()
	return Reading{p.ObservedAt, p.Reason, c.Extra.terms().Saw}
}

// SlotOf returns where an operation was made, or nothing if it has been erased.
func (s *Store) SlotOf(id ID) Slot {
	slot, _ := Ref{s.node(id)}.Slot()
	return slot
}
