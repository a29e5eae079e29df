package crdt

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// clerk weighs a record against what lies outside its slot: its source, its task,
// the records that it derives from, and the time.
type clerk struct {
	store *Store
	view  *View
	// replayed has the dockets of the view's Past, as they are needed.
	replayed map[*slot]*docket
}

// docket returns that of sl, which may be nil.
func (c *clerk) docket(sl *slot) *docket {
	switch {
	case sl == nil:
		return noDocket
	case c.view != nil && c.view.Past != nil:
		return c.replay(sl)
	case c.filed(sl):
		return c.store.ledger.dockets[sl]
	case sl.version() == None:
		return noDocket
	}
	return newDocket(sl) // It has only claims from before governance, and none is approved.
}

// filed reports whether sl holds any operation of a governing kind.
func (c *clerk) filed(sl *slot) bool {
	return c.store.ledger != nil && c.store.ledger.dockets[sl] != nil
}

func (c *clerk) replay(sl *slot) *docket {
	if c.replayed == nil {
		c.replayed = map[*slot]*docket{}
	}
	if c.replayed[sl] == nil && c.view.Past.Err == nil {
		if then := c.view.Past.of(sl); then != nil {
			c.replayed[sl] = newDocket(then)
		}
	}
	return cmp.Or(c.replayed[sl], noDocket)
}

func (c *clerk) at(key Slot) *docket { return c.docket(c.store.slots.get(key)) }

// find returns the record id, or nil if it is erased or in another namespace.
func (c *clerk) find(id ID) (*docket, *record) {
	n := c.store.node(id)
	if n == nil {
		return noDocket, nil
	}
	d := c.docket(n.slot)
	return d, d.byID[id]
}

// until returns when r stops being validated, which is zero if it is not. A chain
// of summaries lasts as long as its weakest link.
func (c *clerk) until(r *record) time.Time {
	if r == nil || r.state != StateValidated {
		return time.Time{}
	}
	if r.examined {
		return r.until
	}
	r.examined, r.until = true, time.Time{} // A circle of derivations validates nothing.
	if c.closing(r) != nil || c.revision(r) != nil {
		return r.until
	}
	until := r.reviewAt()
	if expiry := r.expiry(); !expiry.IsZero() && expiry.Before(until) {
		until = expiry
	}
	for _, id := range r.content.DerivedFrom {
		if _, basis := c.find(id); c.until(basis).Before(until) {
			until = c.until(basis)
		}
	}
	r.until = until
	return until
}

func (c *clerk) validated(r *record) bool { return c.view.Now.Before(c.until(r)) }

// current returns the one record that a read shows, or nil.
func (c *clerk) current(d *docket) *record {
	if len(d.standing) == 1 && c.validated(d.standing[0]) {
		return d.standing[0]
	}
	return nil
}

// closing returns the operation that closed r's source or task, or nil.
func (c *clerk) closing(r *record) *node { return c.closingOf(&r.content.Provenance) }

func (c *clerk) closingOf(p *Provenance) *node {
	return cmp.Or(c.at(sourceSlot(p.Source)).closing, c.at(taskSlot(p.Task)).closing)
}

// revision returns a report of another revision than r was approved at, which its
// approver had not seen. So reporting the old revision again undoes nothing.
func (c *clerk) revision(r *record) *node {
	source := c.at(sourceSlot(r.content.Source))
	if len(source.reports) == 0 {
		return nil
	}
	approver := node{behind: new(lineage)}
	for _, id := range r.confirmed.extra.terms().Saw {
		if n := c.store.node(id); n != nil && n.slot != nil && n.slot.Slot == source.slot.Slot {
			approver.behind.links.add(n)
		}
	}
	seen, checked := approver.past(0, false), r.revision()
	for _, report := range slices.Backward(source.reports) {
		if report.object != checked && !seen.holds(report) {
			return report
		}
	}
	return nil
}

// shakenBasis returns the first record that r derives from and that is not validated.
func (c *clerk) shakenBasis(p *Provenance) (_ ID, found bool) {
	i := slices.IndexFunc(p.DerivedFrom, func(id ID) bool {
		_, basis := c.find(id)
		return !c.validated(basis)
	})
	if i < 0 {
		return ID{}, false
	}
	return p.DerivedFrom[i], true
}

// approval returns the one that r stands by, or else its last, or nil.
func (r *record) approval() *node {
	if r.confirmed != nil || len(r.approvals) == 0 {
		return r.confirmed
	}
	return r.approvals[len(r.approvals)-1]
}

// amended returns what the latest approval that says so makes of a field of r.
func (r *record) amended(field func(*Extra) string) string {
	for _, a := range slices.Backward(r.approvals) {
		if value := field(cmp.Or(a.extra, noExtra)); value != "" {
			return value
		}
	}
	return field(r.content)
}

func (r *record) revision() string { return r.amended(func(x *Extra) string { return x.Revision }) }

func (r *record) reviewAt() time.Time {
	asked, a := r.content.terms().ReviewAt, r.approval()
	switch {
	case a == nil:
		return asked
	case !a.extra.terms().ReviewAt.IsZero():
		return a.extra.terms().ReviewAt
	}
	return a.origin.stamp.Time().Add(limits.ReviewPeriod)
}

// expiry is zero if r has none. A claim from before governance is no hypothesis
// of its author's making, and stays until someone decides.
func (r *record) expiry() time.Time {
	expiry := r.content.ExpiresAt
	if r.kind == delta.Propose && r.content.recordKind() == Hypothesis {
		if most := r.origin.stamp.Time().Add(limits.HypothesisLife); expiry.IsZero() || most.Before(expiry) {
			return most
		}
	}
	return expiry
}

// state returns where r stands now.
func (c *clerk) state(r *record) (State, Cause) {
	if r.state != StateProposed && !r.stands() || c.validated(r) {
		return r.state, ""
	}
	switch expiry := r.expiry(); {
	case c.closing(r) != nil:
		return StateWithdrawn, Closed
	case !expiry.IsZero() && !c.view.Now.Before(expiry):
		return StateWithdrawn, Expired
	case r.state != StateValidated:
		return r.state, r.cause
	case c.revision(r) != nil:
		return StateUnderReview, SourceRevised
	}
	if _, shaken := c.shakenBasis(&r.content.Provenance); shaken {
		return StateUnderReview, BasisChanged
	}
	return StateUnderReview, Overdue
}

// why puts a state in words. It quotes no record's text, so that a text that has
// ended turns up only where it was asked for.
func (c *clerk) why(d *docket, r *record, state State, cause Cause) string {
	switch cause {
	case Closed:
		return c.tellClosing(c.closing(r))
	case Expired:
		return "it expired at " + r.expiry().Format(time.RFC3339)
	case Overdue:
		return "its review was due at " + r.reviewAt().Format(time.RFC3339)
	case SourceRevised:
		report := c.revision(r)
		return fmt.Sprintf("%s reported revision %s of its source%s", c.name(report), brief(report.object), given(report))
	case BasisChanged:
		id, _ := c.shakenBasis(&r.content.Provenance)
		return c.tellBasis(id)
	case ProposalVoid:
		return "its proposal has become void since it was approved"
	case Disputed:
		if r.by.kind == delta.Withdraw {
			return fmt.Sprintf("%s approved it without having seen that %s withdrew the same text", c.name(r.confirmed), c.name(r.by))
		}
		return fmt.Sprintf("%s approved it while %s approved %s, and neither had seen the other", c.name(r.confirmed), c.name(r.by), r.by.extra.terms().Record)
	}
	switch {
	case state == StateWithdrawn:
		return c.name(r.by) + " withdrew it" + given(r.by)
	case state == StateSuperseded && r.by.kind == delta.Approve:
		return fmt.Sprintf("%s approved %s", c.name(r.by), r.by.extra.terms().Record)
	case state == StateSuperseded:
		return fmt.Sprintf("its proposer replaced it by %s", r.by.id())
	case state != StateProposed:
		return ""
	case r.content.recordKind() == Hypothesis:
		return "it is a hypothesis: to be approved, it has to be proposed as a finding or a decision, with a source"
	}
	if old := d.obsolete[r.object]; old != nil {
		return fmt.Sprintf("it awaits approval, and repeats the text of %s, which is %s", old.id(), old.state)
	}
	return "it awaits approval"
}

func (c *clerk) tellClosing(n *node) string {
	what := "source"
	if n.slot.Predicate == taskPredicate {
		what = "task"
	}
	return fmt.Sprintf("%s closed its %s%s", c.name(n), what, given(n))
}

func (c *clerk) tellBasis(id ID) string {
	state := State("erased, or in another namespace")
	if _, basis := c.find(id); basis != nil {
		state, _ = c.state(basis)
	}
	return fmt.Sprintf("it derives from %s, which is %s", id, state)
}

func (c *clerk) name(n *node) string { return c.view.Name(n.origin.author) }

// given returns the reason that n's author gave, as the end of a sentence.
func given(n *node) string {
	if n.extra == nil || n.extra.Reason == "" {
		return ""
	}
	return ": " + brief(n.extra.Reason)
}

// claim returns r with its label.
func (c *clerk) claim(d *docket, r *record) Claim {
	j := judge{store: c.store, view: c.view, slot: d.slot}
	claim, label := j.claim(r.node), &Record{ReviewAt: r.reviewAt()}
	if claim.Many, claim.Revision, claim.ExpiresAt = false, r.revision(), r.expiry(); !d.slot.IsMemory() {
		claim.Kind = r.content.recordKind()
	}
	label.State, label.Cause = c.state(r)
	label.Why, label.Proposer, label.Owner = c.why(d, r, label.State, label.Cause), claim.Agent, c.owner(r)
	if a := r.approval(); a != nil {
		label.Approver, label.ApprovedAt = c.name(a), a.origin.stamp.Time()
	}
	claim.Record = label
	return claim
}

func (c *clerk) owner(r *record) string {
	return cmp.Or(r.amended(func(x *Extra) string { return x.terms().Owner }), c.name(r.node))
}
