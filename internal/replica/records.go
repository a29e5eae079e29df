package replica

import (
	"fmt"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

var errNoRecord = crdt.Invalid("id", "names no record that this agent can read here")

// aboutRecord returns the operation that draft makes of the namespace of record id.
func (r *Replica) aboutRecord(c acl.Caller, id crdt.ID, draft func(*crdt.Store) (crdt.Op, error)) (ns string, _ []crdt.Op, _ error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if _, err := r.policy.Authorize(c, acl.Member, ""); err != nil {
		return "", nil, err
	}
	e := r.graph.Get(id.Delta)
	if e == nil || e.Key.IsZero() || !r.policy.May(c, acl.Read, e.Namespace) {
		return "", nil, errNoRecord
	}
	facts, err := r.facts(e.Namespace)
	if err != nil {
		return "", nil, err
	}
	if facts.SlotOf(id) == (crdt.Slot{}) {
		if err := r.whole(e.Namespace); err != nil {
			return "", nil, err
		}
		return "", nil, errNoRecord
	}
	op, err := draft(facts)
	return e.Namespace, []crdt.Op{op}, err
}

// Approve returns the batch with which c validates the record id.
func (r *Replica) Approve(c acl.Caller, id crdt.ID, approval crdt.Approval) (ns string, _ []crdt.Op, _ error) {
	return r.aboutRecord(c, id, func(facts *crdt.Store) (crdt.Op, error) {
		if _, err := r.policy.Authorize(c, acl.Approve, facts.Namespace()); err != nil {
			return crdt.Op{}, err
		}
		return facts.Approve(r.view(), c.Key, id, approval)
	})
}

// Withdraw returns the batch with which c ends the record id.
func (r *Replica) Withdraw(c acl.Caller, id crdt.ID, reason string) (ns string, _ []crdt.Op, _ error) {
	return r.aboutRecord(c, id, func(facts *crdt.Store) (crdt.Op, error) {
		return facts.Withdraw(r.view(), c.Key, r.policy.May(c, acl.Approve, facts.Namespace()), id, reason)
	})
}

// governed lists in order the governed namespaces in scope where c has right. It
// refuses a scope that names another.
func (r *Replica) governed(c acl.Caller, right acl.Right, scope acl.Pattern) ([]string, error) {
	if err := r.authorizeScope(c, scope); err != nil {
		return nil, err
	}
	if !scope.Exact() {
		return slices.DeleteFunc(r.policy.Ruled(), func(ns string) bool {
			return !scope.Covers(ns) || !r.policy.Governed(ns) || !r.policy.May(c, right, ns)
		}), nil
	}
	if !r.policy.Governed(string(scope)) {
		return nil, crdt.Invalid("namespace", "%q is not governed; an admin can make it so with `peerd namespace set --governed`", scope)
	}
	_, err := r.policy.Authorize(c, right, string(scope))
	return []string{string(scope)}, err
}

// Report returns the namespaces in scope where c may make a report, and for each
// the batch that makes it, which is empty if it is no news there.
func (r *Replica) Report(c acl.Caller, scope acl.Pattern, report crdt.Report) (batches map[string][]crdt.Op, _ error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	right := acl.Needed(report.Kind())
	names, err := r.governed(c, right, scope)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: %s has the %s right on no governed namespace that matches %q", acl.ErrDenied, r.policy.Name(c.Key), right, scope)
	}
	batches = map[string][]crdt.Op{}
	for _, ns := range names {
		facts, err := r.facts(ns)
		if err != nil {
			return nil, err
		}
		batches[ns] = facts.Report(report)
	}
	return batches, nil
}

// Located is a record's ID and where it is. Once it is erased, it has no slot.
type Located struct {
	ID        crdt.ID `json:"id"`
	Namespace string  `json:"namespace"`
	Subject   string  `json:"subject,omitempty"`
	Predicate string  `json:"predicate,omitempty"`
}

func locate(facts *crdt.Store, ids []crdt.ID) (list []Located) {
	for _, id := range ids {
		slot := facts.SlotOf(id)
		list = append(list, Located{id, facts.Namespace(), slot.Subject, slot.Predicate})
	}
	return list
}

// Affected returns the records that cite what report is about, and are out of
// reads for that cause. batches is what Report returned.
func (r *Replica) Affected(c acl.Caller, batches map[string][]crdt.Op, report crdt.Report) (list []Located, _ error) {
	for _, ns := range slices.Sorted(maps.Keys(batches)) {
		err := r.reading(c, ns, func(facts *crdt.Store) error {
			list = append(list, locate(facts, facts.Affected(r.view(), report))...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

type reviewCursor struct {
	Namespace string
	After     crdt.Position
}

// Review returns the records that await an approver, by namespace and slot. With
// an owner, it returns only that owner's.
func (r *Replica) Review(c acl.Caller, scope acl.Pattern, owner string, page Page) (out Rows, _ error) {
	var from reviewCursor
	left, err := page.start(&from)
	if err != nil {
		return out, err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	names, err := r.governed(c, acl.Read, scope)
	if err != nil {
		return out, err
	}
	for _, ns := range names {
		f := crdt.Filter{States: []crdt.State{crdt.StateProposed, crdt.StateUnderReview}, Owner: owner}
		if ns < from.Namespace {
			continue
		} else if ns == from.Namespace {
			f.After = from.After
		}
		facts, err := r.facts(ns)
		if err != nil {
			return Rows{}, err
		}
		out.Incomplete = out.Incomplete || r.incomplete(ns)
		for row := range facts.Rows(r.view(), f) {
			if left.full() {
				last := &out.Rows[len(out.Rows)-1]
				out.Next = encodeCursor(reviewCursor{last.Namespace, last.Position()})
				return out, nil
			}
			left.spend(row.Size())
			out.Rows = append(out.Rows, row)
		}
	}
	return out, nil
}
