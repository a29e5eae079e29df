package peer

import (
	"context"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/internal/replica"
)

// ViewAs returns the admin a narrowed to reading what another agent may read now,
// to check what that one sees. Audited reads are recorded as the admin's.
func (a *Agent) ViewAs(ctx context.Context, agent string) (*Agent, error) {
	return call(ctx, a, func(p *Peer) (*Agent, error) {
		if err := p.replica.Authorize(a.actor.Caller(), acl.Admin, ""); err != nil {
			return nil, err
		}
		key, _, err := p.replica.Find(agent)
		if err != nil {
			return nil, err
		}
		view := *a
		view.actor.Within = []acl.Access{{Right: acl.Member}} // never empty, which would mean all
		for _, held := range p.replica.Grants(key) {
			if held.Live && held.Pattern != "" {
				view.actor.Within = append(view.actor.Within, acl.Access{Right: acl.Read, Pattern: held.Pattern})
			}
		}
		return &view, nil
	})
}

// Activity is how much one agent has written.
type Activity = replica.Activity

// Activity sums up each agent's writes in the namespaces that a may read.
func (a *Agent) Activity(ctx context.Context) ([]Activity, error) {
	return call(ctx, a, func(p *Peer) ([]Activity, error) { return p.replica.Activity(a.actor.Caller()) })
}
