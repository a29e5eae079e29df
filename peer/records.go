package peer

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

// Approve validates the record id in a governed namespace, in place of the one
// that its slot had. For a record under review it is the review, and in a dispute
// the decision. It needs the approve right, and another agent than the proposer.
// With a version in approval, crdt.IdempotencyKey makes it safe to retry.
func (a *Agent) Approve(ctx context.Context, id crdt.ID, approval crdt.Approval, opts ...crdt.Option) (crdt.Result, error) {
	return call(ctx, a, func(p *Peer) (crdt.Result, error) {
		ns, ops, err := p.replica.Approve(a.actor.Caller(), id, approval)
		if err != nil {
			return crdt.Result{}, err
		}
		ops[0] = ops[0].With(opts...)
		return last(a.commit(ctx, ns, ops))
	})
}

// Withdraw ends the record id for good. What it had replaced does not return. It
// needs the approve right, except for the agent's own unapproved proposal.
func (a *Agent) Withdraw(ctx context.Context, id crdt.ID, reason string) (crdt.Result, error) {
	return call(ctx, a, func(p *Peer) (crdt.Result, error) {
		ns, ops, err := p.replica.Withdraw(a.actor.Caller(), id, reason)
		if err != nil {
			return crdt.Result{}, err
		}
		return last(a.commit(ctx, ns, ops))
	})
}

// Located is a record's ID and where it is.
type Located = replica.Located

// Reported is what came of a report.
type Reported struct {
	// Namespaces are those that it was made in.
	Namespaces []string `json:"namespaces"`
	// Records cite the source or the task, and are out of reads for it. Those that
	// derive from them are under review too, and are not listed.
	Records []Located `json:"records"`
}

// Report tells of a source's new revision, or closes a source or a task, in every
// governed namespace that matches pattern and where the agent has the right:
// propose for a revision, and approve to close. The empty pattern matches all.
// After an error, making the report again completes it.
func (a *Agent) Report(ctx context.Context, pattern string, report crdt.Report) (Reported, error) {
	return call(ctx, a, func(p *Peer) (out Reported, _ error) {
		scope, err := scopeOf(pattern)
		if err = cmp.Or(err, report.Check()); err != nil {
			return out, err
		}
		batches, err := p.replica.Report(a.actor.Caller(), scope, report)
		if err != nil {
			return out, err
		}
		out.Namespaces = slices.Sorted(maps.Keys(batches))
		for _, ns := range out.Namespaces {
			if len(batches[ns]) == 0 {
				continue
			}
			if _, err := a.commit(ctx, ns, batches[ns]); err != nil {
				return Reported{}, err
			}
		}
		out.Records, err = p.replica.Affected(a.actor.Caller(), batches, report)
		return out, err
	})
}

// ReviewQuery selects part of the review queue. Every field is optional.
type ReviewQuery struct {
	// Namespace may be a pattern.
	Namespace string
	// Owner keeps the records that this owner answers for.
	Owner string
	// Limit and Cursor are as in Query.
	Limit  int
	Cursor string
}

// Review lists the records that are proposed or under review, in the governed
// namespaces that the agent may read. Each row's Record says why it is there.
func (a *Agent) Review(ctx context.Context, q ReviewQuery) (FactPage, error) {
	return call(ctx, a, func(p *Peer) (FactPage, error) {
		scope, err := scopeOf(q.Namespace)
		if err != nil {
			return FactPage{}, err
		}
		rows, err := p.replica.Review(a.actor.Caller(), scope, crdt.Normalize(q.Owner), replica.Page{Limit: q.Limit, Cursor: q.Cursor})
		return FactPage{Facts: rows.Rows, Next: rows.Next, Incomplete: rows.Incomplete}, err
	})
}
