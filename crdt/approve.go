package crdt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// ErrOwnProposal refuses an approval by the proposer.
var ErrOwnProposal = errors.New("no agent may approve its own proposal: ask another that has the approve right")

// Approval is what an approver may add. Every field is optional.
type Approval struct {
	Upkeep
	// Revision is that of the source which the record was checked against. It is
	// needed if the source was last reported at another than the record cites.
	Revision string `json:"revision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// IfVersion refuses the approval if the slot is no longer as the caller saw it.
	IfVersion Version `json:"if_version,omitempty"`
}

// Approve returns the operation with which approver validates the record id, in
// place of any other in its slot. For a record under review it is the review.
func (s *Store) Approve(v View, approver delta.Author, id ID, a Approval) (Op, error) {
	c := s.clerk(v)
	d, r, err := c.open(id, StateProposed, StateValidated, StateUnderReview)
	if err != nil {
		return Op{}, err
	}
	if err := r.objection(approver); err != nil {
		return Op{}, err
	}
	if !r.counts {
		return Op{}, fmt.Errorf("%w: its proposal is void; propose it again", ErrState)
	}
	if basis, shaken := c.shakenBasis(&r.content.Provenance); shaken {
		return Op{}, fmt.Errorf("%w: %s; see to that record first, or propose this one again from what is current", ErrState, c.tellBasis(basis))
	}
	source := sourceSlot(r.content.Source)
	if reports := c.at(source).reports; len(reports) > 0 && a.Revision == "" {
		if last := reports[len(reports)-1].object; last != r.revision() {
			return Op{}, Invalid("revision", "is needed: the record cites %s, and its source was last reported at %s; check it, and name the revision that it holds for",
				brief(r.revision()), brief(last))
		}
	}
	// The date that was asked for holds until it has been served.
	if due := r.reviewAt(); a.ReviewAt.IsZero() && (len(r.approvals) == 0 || due.Equal(r.content.terms().ReviewAt) && v.Now.Before(due)) {
		a.ReviewAt = due
	}
	op := d.about(r, delta.Approve, a.Reason, IfVersion(cmp.Or(a.IfVersion, d.version)))
	more := op.edit()
	more.fact.Revision, more.fact.Upkeep, more.terms.Saw = a.Revision, a.Upkeep, s.Tips(source)
	return op, nil
}

// Withdraw returns the operation that ends the record id for good. An agent that
// may not approve can withdraw only its own proposal, and only until it is approved.
func (s *Store) Withdraw(v View, author delta.Author, mayApprove bool, id ID, reason string) (Op, error) {
	d, r, err := s.clerk(v).open(id, StateProposed, StateValidated, StateUnderReview, StateWithdrawn)
	if err != nil {
		return Op{}, err
	}
	if !mayApprove && r.origin.author == author && len(r.approvals) == 0 {
		return d.about(r, delta.Rescind, reason, IfVersion(d.version)), nil
	}
	return d.about(r, delta.Withdraw, reason), nil
}

// open returns the record id if it is in one of the states.
func (c *clerk) open(id ID, states ...State) (*docket, *record, error) {
	if !c.store.governed(c.view) {
		return nil, nil, Invalid("id", "is in %q, which is not governed", c.store.namespace)
	}
	d, r := c.find(id)
	if r == nil {
		return nil, nil, Invalid("id", "names no record: take one from a proposal's result or from the review queue")
	}
	if state, cause := c.state(r); !slices.Contains(states, state) {
		return nil, nil, fmt.Errorf("%w: it is %s (%s), and only a new proposal can take its place", ErrState, state, cmp.Or(c.why(d, r, state, cause), "its proposal does not count"))
	}
	return d, r, nil
}

func (d *docket) about(r *record, kind delta.Kind, reason string, opts ...Option) Op {
	op := newOp(kind, Fact{Subject: d.slot.Subject, Predicate: d.slot.Predicate, Reason: reason}, opts)
	op.edit().terms = &Terms{Record: r.id()}
	return op
}

// What is reported of a source or a task is kept in a slot of its own.
const (
	sourcePredicate = Reserved + "source"
	taskPredicate   = Reserved + "task"
)

func sourceSlot(source string) Slot { return Slot{source, sourcePredicate} }
func taskSlot(task string) Slot     { return Slot{task, taskPredicate} }

// Report is news of what records rest on: that a source has a new revision, or
// that a source or a task is closed. Names must be as the records give them.
type Report struct {
	Source string `json:"source,omitempty"`
	Task   string `json:"task,omitempty"`
	// Revision puts under review the approved records that cite another.
	Revision string `json:"revision,omitempty"`
	// Close expires the records that name the source or the task, for good.
	Close  bool   `json:"close,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Kind returns that of the report's operation.
func (r *Report) Kind() delta.Kind {
	if r.Close {
		return delta.Close
	}
	return delta.Revise
}

func (r *Report) slot() Slot {
	if r.Task != "" {
		return taskSlot(r.Task)
	}
	return sourceSlot(r.Source)
}

// Check returns what is wrong with r, or nil.
func (r *Report) Check() error {
	switch {
	case (r.Source == "") == (r.Task == ""):
		return Invalid("source", "or task is needed, and not both")
	case r.Task != "" && !r.Close:
		return Invalid("task", "can only be closed")
	case r.Close == (r.Revision != ""):
		return Invalid("revision", "or close is needed, and not both")
	}
	return checkGrounds(&Provenance{Source: r.Source, Task: r.Task, Revision: r.Revision})
}

// checkGrounds keeps to the names that a report can hold.
func checkGrounds(p *Provenance) error {
	return cmp.Or(
		CheckSize("source", len(p.Source), limits.TermBytes, "bytes"),
		CheckSize("task", len(p.Task), limits.TermBytes, "bytes"),
		CheckSize("revision", len(p.Revision), limits.TermBytes, "bytes"),
	)
}

// Report returns the batch that makes r, which is empty if r is no news here.
func (s *Store) Report(r Report) []Op {
	slot := r.slot()
	known := (&clerk{store: s}).at(slot)
	repeats := len(known.reports) > 0 && known.reports[len(known.reports)-1].object == r.Revision && len(known.slot.tips()) == 1
	if known.closing != nil || repeats && !r.Close {
		return nil
	}
	return []Op{newOp(r.Kind(), Fact{Subject: slot.Subject, Predicate: slot.Predicate, Object: r.Revision, Reason: r.Reason}, nil)}
}

// Affected returns, in the order of their slots, the records that name what r is
// about, and that a report of its kind keeps out of reads.
func (s *Store) Affected(v View, r Report) (ids []ID) {
	var affected []*record
	c := s.clerk(v)
	for d := range c.dockets {
		for _, x := range d.records {
			if r.Task != "" && x.content.Task != r.Task || r.Source != "" && x.content.Source != r.Source {
				continue
			}
			if _, cause := c.state(x); r.Close && cause == Closed || !r.Close && cause == SourceRevised {
				affected = append(affected, x)
			}
		}
	}
	slices.SortFunc(affected, func(a, b *record) int { return cmp.Or(a.slot.Compare(b.slot.Slot), compareOrder(a.node, b.node)) })
	for _, x := range affected {
		ids = append(ids, x.id())
	}
	return ids
}

// check is Store.Check for a governed namespace.
func (c *clerk) check(content *Content) error {
	d := c.at(content.Slot)
	proposal := content.Kind == delta.Propose
	if proposal {
		if err := c.checkProposal(content.Slot, &cmp.Or(content.Extra, noExtra).Provenance); err != nil {
			return err
		}
	}
	if expected := content.Expected(); expected != "" && expected != d.version && (expected != None || !proposal || c.current(d) != nil) {
		return &StaleError{content.Subject, content.Predicate, expected, d.version, c.standing(d).Current}
	}
	return nil
}

func (c *clerk) checkProposal(slot Slot, p *Provenance) error {
	switch p.Kind {
	case "", Hypothesis:
	case Decision, Finding:
		if p.recordKind() == Hypothesis {
			return Invalid("source", "is needed for a %s: say where it can be checked, or propose it as a hypothesis", p.Kind)
		}
	default:
		if !slot.IsMemory() { // The kind of a memory is its type.
			return Invalid("kind", "is %.40q, and in a governed namespace must be decision, finding or hypothesis", p.Kind)
		}
	}
	if closing := c.closingOf(p); closing != nil {
		return fmt.Errorf("%w: %s", ErrState, c.tellClosing(closing))
	}
	for _, id := range p.DerivedFrom {
		if _, basis := c.find(id); basis == nil {
			return Invalid("derived_from", "names %s, which is no record of %q: cite what is elsewhere as a source", id, c.store.namespace)
		}
	}
	return checkGrounds(p)
}
