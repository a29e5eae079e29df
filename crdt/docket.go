package crdt

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// docket is the records of one slot, in the states that the slot's own history
// gives them. Time, sources and other records are for a clerk to weigh.
//
// An approval is live until another one reaches it. Live approvals of different
// texts are therefore concurrent, and none of them stands. A withdrawal is final
// for its record, whatever is approved at the same time.
type docket struct {
	slot *slot
	// records are in the order of compareOrder.
	records []*record
	byID    map[ID]*record
	// standing are the records that are approved and have not ended. Unless they
	// are disputed, there is at most one.
	standing []*record
	version  Version
	// obsolete has, by their texts, the records that approvers have ended.
	obsolete map[string]*record
	// contested is set while what stands depends on the texts of other records.
	contested bool

	// In the slot of a source or a task: its reports in order, and its closing.
	reports []*node
	closing *node
}

// record is a proposal, or a claim that was live when governance began.
type record struct {
	*node
	// content outlives the node's own, which a refold clears.
	content *Extra
	state   State
	cause   Cause
	// by is the operation that ended it, or that it is disputed by.
	by *node
	// approvals and withdrawals are in order. confirmed is its last live approval.
	approvals, withdrawals []*node
	confirmed              *node

	// until is when it stops being validated, once a clerk has examined it.
	until    time.Time
	examined bool
}

var noDocket = &docket{slot: emptySlot, version: None}

func newDocket(sl *slot) *docket {
	d := &docket{slot: sl, byID: map[ID]*record{}, obsolete: map[string]*record{}}
	history := slices.SortedFunc(slices.Values(sl.history()), compareOrder)
	for _, n := range history {
		if n.live || n.kind == delta.Propose {
			d.file(n)
		}
	}
	var approvals []*node
	for _, n := range history {
		if !Governing(n.kind) || !n.effective() {
			continue
		}
		switch r := d.target(n); {
		case n.kind == delta.Revise:
			d.reports = append(d.reports, n)
		case n.kind == delta.Close:
			d.closing = cmp.Or(d.closing, n)
		case n.kind == delta.Approve && r == nil: // Its record is erased, and still replaced what it replaced.
			approvals = append(approvals, n)
		case r == nil:
		case n.kind == delta.Approve && r.objection(n.origin.author) == nil:
			approvals, r.approvals = append(approvals, n), append(r.approvals, n)
		case n.kind == delta.Withdraw:
			r.withdrawals = append(r.withdrawals, n)
		case n.kind == delta.Rescind && n.origin.author == r.origin.author:
			r.end(StateWithdrawn, n)
		}
	}
	d.records = slices.DeleteFunc(d.records, func(r *record) bool {
		if !r.counts && len(r.approvals) == 0 {
			r.state = StateVoid
		}
		return r.state == StateVoid
	})
	d.judgeApproved(approvals)
	d.judgeProposed(approvals)
	for _, r := range d.records {
		if !r.stands() && len(r.approvals)+len(r.withdrawals) > 0 {
			d.obsolete[r.object] = r
		}
	}
	d.version = d.digest()
	return d
}

// file enters a claim. Twins are one record, which all of their IDs name.
func (d *docket) file(n *node) {
	switch r := d.byID[n.id()]; {
	case r == nil:
		r = &record{node: n, content: cmp.Or(n.extra, noExtra), state: StateProposed}
		d.records = append(d.records, r)
		for _, twin := range n.copies() {
			d.byID[twin.id()] = r
		}
	case !r.counts && n.counts:
		r.node, r.content = n, cmp.Or(n.extra, noExtra)
	}
}

// target returns the record that n names, or nil.
func (d *docket) target(n *node) *record { return d.byID[n.extra.terms().Record] }

func (r *record) end(state State, by *node) { r.state, r.by = state, by }

// objection returns why approver can never approve r, or nil.
func (r *record) objection(approver delta.Author) error {
	switch {
	case r.origin.author == approver:
		return ErrOwnProposal
	case r.content.recordKind() == Hypothesis:
		return Invalid("id", "names a hypothesis, which cannot be approved: propose it as a finding or a decision, with its source")
	}
	return nil
}

// judgeApproved gives their states to the records that an approver has acted on.
func (d *docket) judgeApproved(approvals []*node) {
	var live frontier
	for _, a := range slices.Backward(approvals) {
		later := live.pass(a)
		switch r := d.target(a); {
		case r == nil || r.confirmed != nil:
		case later == nil:
			r.confirmed, r.state, r.by = a, StateValidated, nil
		case r.state != StateSuperseded:
			r.end(StateSuperseded, later)
		}
	}
	var recalled []*record // approved, and then withdrawn
	for _, r := range d.records {
		if len(r.withdrawals) > 0 {
			if r.end(StateWithdrawn, r.withdrawals[0]); len(r.approvals) > 0 {
				recalled = append(recalled, r)
			}
		}
	}
	shown := map[string]*record{} // Approvals of one text agree, and the latest stands for all.
	for _, a := range live.nodes {
		r := d.target(a)
		if r == nil || r.confirmed != a || r.state != StateValidated {
			continue
		}
		if same := shown[r.object]; same != nil {
			r.end(StateSuperseded, same.confirmed)
			continue
		}
		if r.by = d.contradiction(r, live.nodes, recalled); r.by != nil {
			r.state, r.cause = StateUnderReview, Disputed
		} else if !r.counts {
			r.state, r.cause = StateUnderReview, ProposalVoid
		}
		shown[r.object], d.standing = r, append(d.standing, r)
	}
	d.contested = len(live.nodes) > 1 || d.disputed()
}

// contradiction returns an operation that r's approval had not seen and that goes
// against it: the approval of another text, or the withdrawal of the same one.
func (d *docket) contradiction(r *record, live []*node, recalled []*record) *node {
	for _, a := range live {
		rival := d.target(a)
		if rival != nil && rival.object == r.object {
			continue
		}
		// To withdraw one side, having seen the other, decides the matter.
		if !slices.ContainsFunc(d.slot.history(), func(w *node) bool {
			return w.kind == delta.Withdraw && w.effective() && d.sameRecord(w, a) && w.past(0, false).holds(r.confirmed)
		}) {
			return a
		}
	}
	var seen past
	for _, old := range recalled {
		if old.object != r.object {
			continue
		}
		if seen == nil {
			seen = r.confirmed.past(0, false)
		}
		if !slices.ContainsFunc(old.withdrawals, seen.holds) {
			return old.withdrawals[0]
		}
	}
	return nil
}

// sameRecord reports whether two operations name one record, erased or not.
func (d *docket) sameRecord(a, b *node) bool {
	return a.extra.terms().Record == b.extra.terms().Record || d.target(a) != nil && d.target(a) == d.target(b)
}

// judgeProposed ends the proposals that their authors have replaced, and those
// whose text was approved in another record.
func (d *docket) judgeProposed(approvals []*node) {
	byText, byAuthor := map[string]*frontier{}, map[delta.Author]*frontier{}
	for _, a := range slices.Backward(approvals) {
		if r := d.target(a); r != nil {
			frontierOf(byText, r.object).pass(a)
		}
	}
	for _, r := range slices.Backward(d.records) {
		var later *node
		if r.kind == delta.Propose {
			later = frontierOf(byAuthor, r.origin.author).pass(r.node)
		}
		if later = cmp.Or(byText[r.object].reaching(r.node), later); later != nil && r.state == StateProposed {
			r.end(StateSuperseded, later)
		}
	}
}

// digest covers the standing records, so proposals leave a slot's version alone.
func (d *docket) digest() Version {
	if len(d.standing) == 0 {
		return None
	}
	var ids []byte
	for _, r := range d.records {
		if r.stands() {
			ids = append(ids, r.id().String()...)
		}
	}
	sum := sha256.Sum256(ids)
	return claimSum(sum[:]).version()
}

func (r *record) stands() bool { return r.state == StateValidated || r.state == StateUnderReview }

func (d *docket) disputed() bool { return len(d.standing) > 0 && d.standing[0].cause == Disputed }

// frontier is the operations that no other reaches, among those passed to it.
type frontier struct {
	nodes []*node
	pasts []past // filled in as they are needed
}

func frontierOf[K comparable](all map[K]*frontier, key K) *frontier {
	if all[key] == nil {
		all[key] = new(frontier)
	}
	return all[key]
}

// pass takes operations latest first, and returns one that reaches n, or nil.
func (f *frontier) pass(n *node) *node {
	later := f.reaching(n)
	if later == nil {
		f.nodes = append(f.nodes, n)
	}
	return later
}

func (f *frontier) reaching(n *node) *node {
	if f == nil {
		return nil
	}
	for i, later := range f.nodes {
		if i == len(f.pasts) {
			f.pasts = append(f.pasts, later.past(0, false))
		}
		if f.pasts[i].holds(n) {
			return later
		}
	}
	return nil
}

// holds is has, for n or any of its twins.
func (p past) holds(n *node) bool { return slices.ContainsFunc(n.copies(), p.has) }
