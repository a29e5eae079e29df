package replica

import (
	"cmp"
	"fmt"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/limits"
)

// TakingBack selects what one agent wrote from some point on.
type TakingBack struct {
	By    Actor
	Agent string
	Scope acl.Pattern
	// Since is the zero Moment for everything. An event selects its own delta
	// and every one that it had not seen, whatever their stamps.
	Since  Moment
	DryRun bool
}

// TakenBack is the operations that were, or would be, taken back.
type TakenBack struct {
	Operations int `json:"operations"`
	// Events are the first 1,000 of them, as they were before.
	Events []crdt.Event `json:"events"`
	DryRun bool         `json:"dry_run,omitempty"`
}

// TakeBack makes the deltas void, so that what they replaced stands again.
func (r *Replica) TakeBack(req TakingBack) (TakenBack, error) {
	out := TakenBack{Events: []crdt.Event{}, DryRun: req.DryRun}
	err := r.administer(req.By, "", func() ([]delta.Op, error) {
		key, unknown := r.policy.Find(req.Agent)
		had, _, err := r.past(req.Since)
		if err = cmp.Or(unknown, err); err != nil {
			return nil, err
		}
		var deltas []delta.ID
		left := budget{limits.PageItems, limits.PageBytes}
		for e := range r.sealed {
			spared := !req.Since.Time.IsZero() && e.Stamp.Compare(hlc.At(req.Since.Time)) < 0 ||
				req.Since.byEvent() && e.ID != req.Since.Event.Delta && had(delta.OpID{Delta: e.ID}, e.Stamp)
			if e.Author != key || spared || !req.Scope.Covers(e.Namespace) || !r.journal.counts(e) || r.policy.Committed(e.ID) {
				continue
			}
			o, err := r.open(e)
			if err != nil {
				return nil, err
			}
			deltas, out.Operations = append(deltas, e.ID), out.Operations+len(o.d.Ops)
			for i := 0; i < len(o.d.Ops) && !left.full(); i++ {
				event, _, _ := r.event(req.By.Caller(), o, i)
				out.Events = append(out.Events, event)
				left.spend(len(event.Object))
			}
		}
		if req.DryRun {
			return nil, nil
		}
		return acl.TakeBackOps(deltas), nil
	})
	return out, err
}

// Reissue returns the batch with which an admin makes void operations anew, as
// its own. They must be of one namespace. Making the batch twice adds nothing.
func (r *Replica) Reissue(c acl.Caller, ids []crdt.ID) (ns string, ops []crdt.Op, err error) {
	err = r.consult(c, acl.Admin, "", func() error {
		shelf := r.shelf()
		for _, id := range ids {
			o, err := r.operation(shelf, c, id)
			if err != nil {
				return err
			}
			if ns = cmp.Or(ns, o.d.Namespace); ns != o.d.Namespace {
				return crdt.Invalid("ids", "are of the namespaces %q and %q: issue each one's apart", ns, o.d.Namespace)
			}
			content, err := o.content(int(id.Index))
			if err != nil {
				return crdt.Invalid("id", "%s cannot be issued again: %v", id, err)
			}
			if o.verdict(&content) == nil {
				return crdt.Invalid("id", "%s is not void", id)
			}
			content.Extra = cmp.Or(content.Extra, new(crdt.Extra))
			content.Extra.Reason = cmp.Or(content.Extra.Reason, fmt.Sprintf("first issued as %s", id))
			op, ok := content.Again(crdt.IdempotencyKey("reissue " + id.String()))
			if !ok {
				return crdt.Invalid("id", "%s is of the kind %s, which only its author can make", id, content.Kind)
			}
			ops = append(ops, op)
		}
		return nil
	})
	return ns, ops, err
}
