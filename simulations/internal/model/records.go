package model

import (
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// Terms is what an operation in a governed namespace says besides its value.
type Terms struct {
	// Record is what an approval or a withdrawal names.
	Record delta.OpID
	// Hypothesis, Task and Bases are of a proposal.
	Hypothesis bool
	Task       string
	Bases      []delta.OpID
	Revision   string
	ReviewAt   time.Time
	// Saw reports whether the author's peer held a write.
	Saw func(delta.OpID) bool
}

// The states of a record.
const (
	Proposed    = "proposed"
	Validated   = "validated"
	UnderReview = "under_review"
	Superseded  = "superseded"
	Withdrawn   = "withdrawn"
)

const day = 24 * time.Hour

// Register is a governed namespace as one peer holds it.
type Register struct {
	// Records has the slot of each operation that the peer can read.
	Records map[delta.OpID]*Slot
	// Sources and Tasks have the slots of the reports on each.
	Sources, Tasks map[string]*Slot
	// Held picks the operations that the peer can read, and Counts those not void.
	Held, Counts func(delta.OpID) bool
	Now          time.Time
}

// pick returns, in order, the counting operations of a kind in s that pass test.
// A void proposal is among them once it has been approved.
func (g Register) pick(s *Slot, kind delta.Kind, test func(*Op) bool) (ops []*Op) {
	if s == nil {
		return nil
	}
	for _, o := range s.ops {
		if o.Kind == kind && g.Held(o.ID) && test(o) && (g.Counts(o.ID) || kind == delta.Propose && len(g.about(o, delta.Approve)) > 0) {
			ops = append(ops, o)
		}
	}
	slices.SortFunc(ops, order)
	return ops
}

func anyOp(*Op) bool { return true }

func (g Register) exists(s *Slot, kind delta.Kind, test func(*Op) bool) bool {
	return len(g.pick(s, kind, test)) > 0
}

// proposal returns the one with this ID, or nil if it cannot be read.
func (g Register) proposal(id delta.OpID) *Op {
	if found := g.pick(g.Records[id], delta.Propose, func(o *Op) bool { return o.ID == id }); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (g Register) about(p *Op, kind delta.Kind) []*Op {
	return g.pick(g.Records[p.ID], kind, func(o *Op) bool { return o.Record == p.ID })
}

func (g Register) sameText(id delta.OpID, p *Op) bool {
	return g.proposal(id) != nil && g.proposal(id).Object == p.Object
}

// live returns the approvals in s that no other has seen.
func (g Register) live(s *Slot) []*Op {
	return g.pick(s, delta.Approve, func(a *Op) bool {
		return !g.exists(s, delta.Approve, func(later *Op) bool { return later.Reaches(a) })
	})
}

// stands returns the approval that p stands by, or nil: the last live one of its
// text, among those of records that no one has withdrawn.
func (g Register) stands(p *Op) *Op {
	for _, a := range slices.Backward(g.live(g.Records[p.ID])) {
		if g.sameText(a.Record, p) && len(g.about(g.proposal(a.Record), delta.Withdraw)) == 0 {
			if a.Record == p.ID {
				return a
			}
			break
		}
	}
	return nil
}

// State returns that of the record id, or "" if there is none.
func (g Register) State(id delta.OpID) string {
	p := g.proposal(id)
	if p == nil {
		return ""
	}
	s, approved, a := g.Records[id], len(g.about(p, delta.Approve)) > 0, g.stands(p)
	switch {
	case len(g.about(p, delta.Withdraw)) > 0, !approved && len(g.about(p, delta.Rescind)) > 0:
		return Withdrawn
	case approved && a == nil,
		!approved && g.exists(s, delta.Propose, func(o *Op) bool { return o.Author == p.Author && o.Reaches(p) }),
		!approved && g.exists(s, delta.Approve, func(o *Op) bool { return g.sameText(o.Record, p) && o.Reaches(p) }):
		return Superseded
	case g.exists(g.Sources[p.Source], delta.Close, anyOp), g.exists(g.Tasks[p.Task], delta.Close, anyOp),
		!p.Expires.IsZero() && !g.Now.Before(p.Expires), p.Hypothesis && !g.Now.Before(p.Stamp.Time().Add(7*day)):
		return Withdrawn
	case !approved:
		return Proposed
	case !g.Counts(id), g.disputed(p, a), g.lapsed(p, a):
		return UnderReview
	}
	return Validated
}

// disputed reports whether an approver went against a, the approval of p, unknown to it.
func (g Register) disputed(p, a *Op) bool {
	s := g.Records[p.ID]
	for _, rival := range g.live(s) {
		decided := g.exists(s, delta.Withdraw, func(w *Op) bool { return w.Record == rival.Record && w.Reaches(a) })
		if !g.sameText(rival.Record, p) && !decided {
			return true
		}
	}
	return g.exists(s, delta.Propose, func(old *Op) bool {
		withdrawals := g.about(old, delta.Withdraw)
		return old.Object == p.Object && len(g.about(old, delta.Approve)) > 0 && len(withdrawals) > 0 && !slices.ContainsFunc(withdrawals, a.Reaches)
	})
}

// lapsed reports whether the date, the source or a basis has overtaken a, the approval of p.
func (g Register) lapsed(p, a *Op) bool {
	due, revision := a.ReviewAt, p.Revision
	if due.IsZero() {
		due = a.Stamp.Time().Add(90 * day)
	}
	for _, approval := range g.about(p, delta.Approve) {
		if approval.Revision != "" {
			revision = approval.Revision
		}
	}
	return !g.Now.Before(due) ||
		g.exists(g.Sources[p.Source], delta.Revise, func(report *Op) bool { return report.Object != revision && !a.Saw(report.ID) }) ||
		slices.ContainsFunc(p.Bases, func(basis delta.OpID) bool { return g.State(basis) != Validated })
}
