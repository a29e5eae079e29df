package crdt

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// This file is how a governed namespace answers each of a Store's questions.

func (s *Store) clerk(v View) *clerk { return &clerk{store: s, view: &v} }

// rows yields each slot's current record, or all those in the states that f names.
func (c *clerk) rows(f Filter) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for sl := range c.store.selected(&f) {
			if len(f.States) == 0 && !c.filed(sl) {
				continue
			}
			d := c.docket(sl)
			for _, r := range c.picked(d, &f) {
				row := Row{Version: d.version}
				if len(f.States) > 0 {
					row.entry = r.orderKey()
				}
				if sl.Slot == f.After.Slot && row.entry <= string(f.After.Value) || f.Match != nil && !f.Match(sl.Subject, sl.Predicate, r.object) {
					continue
				}
				if row.Claim = c.claim(d, r); f.Vectors {
					row.Vector = r.content.vector()
				}
				if c.view.Past != nil && c.view.Past.Err != nil || !yield(row) {
					return
				}
			}
		}
	}
}

func (c *clerk) picked(d *docket, f *Filter) (records []*record) {
	states, among := f.States, d.records
	if len(states) == 0 {
		states, among = []State{StateValidated}, d.standing
	}
	for _, r := range among {
		if state, _ := c.state(r); slices.Contains(states, state) && (f.Owner == "" || f.Owner == c.owner(r)) {
			records = append(records, r)
		}
	}
	return records
}

// dockets yields, in no order, those that an approver may have acted in.
func (c *clerk) dockets(yield func(*docket) bool) {
	if c.store.ledger == nil {
		return
	}
	for _, d := range c.store.ledger.dockets {
		if !yield(d) {
			return
		}
	}
}

func (c *clerk) count(picks func(*docket) bool) (count int) {
	for d := range c.dockets {
		if picks(d) {
			count++
		}
	}
	return count
}

// changes returns when the slot's record lapses, or zero if it shows none.
func (c *clerk) changes(key Slot) time.Time { return c.until(c.current(c.at(key))) }

func (c *clerk) standingAt(key Slot) Standing { return c.standing(c.at(key)) }

func (c *clerk) standing(d *docket) Standing {
	s := Standing{Version: d.version}
	if r := c.current(d); r != nil {
		s.Current = new(c.claim(d, r))
	}
	if d.disputed() {
		s.ConflictType = ValueConflict
	}
	return s
}

func (c *clerk) resultOf(id ID, key Slot) Result {
	res := c.result(c.at(key), c.store.node(id))
	res.ID = id
	return res
}

// result says what became of the operation n.
func (c *clerk) result(d *docket, n *node) Result {
	now := c.standing(d)
	res := Result{
		Version: now.Version, Current: now.Current, Conflict: now.ConflictType != "", ConflictType: now.ConflictType,
		Won: true, Resolution: Resolution{Accept, "it is noted"},
	}
	r := d.byID[n.id()]
	if r = cmp.Or(r, d.target(n)); r == nil {
		return res
	}
	res.Record, res.Provisional = c.claim(d, r).Record, n.kind != delta.Propose || n.extra != nil && n.extra.IfVersion != ""
	res.Resolution.Rationale = cmp.Or(res.Record.Why, "it is validated until "+c.until(r).Format(time.RFC3339))
	switch state := res.Record.State; {
	case n.kind == delta.Withdraw || n.kind == delta.Rescind:
		res.Won = state == StateWithdrawn
	case state == StateProposed:
		res.Won, res.Resolution.Action = false, Proposed
		return res
	default:
		res.Won = state == StateValidated
	}
	if !res.Won {
		res.Resolution.Action = KeepExisting
	}
	return res
}

// preview returns the result that a proposal would have.
func (c *clerk) preview(author delta.Author, stamp hlc.Timestamp, content *Content) Result {
	d := *c.at(content.Slot)
	n := &node{
		origin: &origin{author: author, stamp: stamp}, kind: content.Kind, counts: true, arrival: math.MaxUint32,
		object: content.Object, extra: content.Extra,
	}
	d.records, d.byID = nil, map[ID]*record{}
	if n.kind == delta.Propose {
		d.file(n)
	}
	return c.result(&d, n)
}

// offered returns the claims with this upkeep that their authors stand by.
func (d *docket) offered(upkeep Upkeep) (nodes []*node) {
	for _, r := range d.records {
		u := r.content.terms().Upkeep
		if dropped := r.by != nil && (r.by.kind == delta.Propose || r.by.kind == delta.Rescind); !dropped && u.Owner == upkeep.Owner && u.ReviewAt.Equal(upkeep.ReviewAt) {
			nodes = append(nodes, r.node)
		}
	}
	return nodes
}

// approvalStrategy is what settles a governed slot, in place of a Strategy.
const approvalStrategy = "approval"

// conflicts yields the disputes. Proposals that differ are none.
func (c *clerk) conflicts(f Filter) iter.Seq[Conflict] {
	return func(yield func(Conflict) bool) {
		for sl := range c.store.selected(&f) {
			if !c.filed(sl) || !c.docket(sl).disputed() || sl.Slot == f.After.Slot {
				continue
			}
			d := c.docket(sl)
			conflict := Conflict{
				Namespace: c.store.namespace, Subject: sl.Subject, Predicate: sl.Predicate, Type: ValueConflict,
				Version: d.version, Strategy: approvalStrategy, Disputed: true, Resolution: Resolution{KeepExisting, c.summary(d)},
			}
			for _, r := range d.standing {
				conflict.Claims = append(conflict.Claims, c.claim(d, r))
			}
			if !yield(conflict) {
				return
			}
		}
	}
}

func (c *clerk) summary(d *docket) string {
	if len(d.standing) == 0 {
		return "no record is approved"
	}
	r := d.standing[0]
	state, cause := c.state(r)
	if state == StateValidated {
		return c.name(r.confirmed) + " approved it"
	}
	return "no record is validated: " + c.why(d, r, state, cause)
}

// explain traces the standing records, and then the others, latest first.
func (c *clerk) explain(key Slot, more func(*Trace) bool) Explanation {
	d := c.at(key)
	x := Explanation{
		Namespace: c.store.namespace, Subject: key.Subject, Predicate: key.Predicate, Claims: []Trace{},
		Standing: c.standing(d), Strategy: approvalStrategy, Rationale: c.summary(d),
	}
	all := slices.Clone(d.standing)
	for _, r := range slices.Backward(d.records) {
		if !r.stands() {
			all = append(all, r)
		}
	}
	for _, r := range all {
		claim := c.claim(d, r)
		x.Claims = append(x.Claims, Trace{Claim: claim, State: claim.Record.State, Rationale: claim.Record.Why})
		if !more(&x.Claims[len(x.Claims)-1]) {
			break
		}
	}
	x.Omitted = len(all) - len(x.Claims)
	return x
}

// narrate says what the governing operation n came to.
func (c *clerk) narrate(n *node, e *Event) {
	switch r := c.docket(n.slot).target(n); {
	case n.kind == delta.Propose:
		e.Action = Created
	case n.kind == delta.Approve && r != nil && r.objection(n.origin.author) != nil:
		e.Action, e.Void = Voided, "it approves a hypothesis, or its author's own proposal"
	case n.kind == delta.Rescind && r != nil && r.origin.author != n.origin.author:
		e.Action, e.Void = Voided, "it takes back another agent's proposal"
	case n.kind == delta.Approve, n.kind == delta.Revise:
		e.Action = Updated
	}
}

// spent returns the proposals in sl that had ended by cutoff. What approvers did
// is kept, since it is what keeps an old record from returning.
func (l *ledger) spent(sl *slot, cutoff time.Time) (nodes []*node) {
	if l == nil || l.dockets[sl] == nil || l.dockets[sl].contested {
		return nil
	}
	for _, n := range sl.history() {
		if n.kind != delta.Propose {
			continue
		}
		r := l.dockets[sl].byID[n.id()]
		ended := r.expiry()
		if r.state != StateProposed && !r.stands() {
			ended = cmp.Or(r.by, r.node).written()
		}
		if !ended.IsZero() && !ended.After(cutoff) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
