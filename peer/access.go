package peer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

// Wherever a call names an agent of the network, it takes a name, a key, or the
// first twelve or more digits of a key.

// Grant gives an agent the rights in perms that it lacks, those that were revoked
// included, and the keys to all that they let it read. It needs an admin.
func (a *Agent) Grant(ctx context.Context, agent string, perms acl.Permissions) error {
	return change(ctx, a, func(p *Peer) error {
		access, err := some(perms)
		if err != nil {
			return err
		}
		request, err := a.granting("", access)
		if err == nil {
			request.Again = true
			request.Key, request.Name, err = p.replica.Find(agent)
		}
		if err != nil {
			return err
		}
		return p.replica.Grant(request)
	})
}

func some(perms acl.Permissions) ([]acl.Access, error) {
	access, err := perms.List()
	if err == nil && len(access) == 0 {
		err = crdt.Invalid("permissions", "are empty: name a right or a role")
	}
	return access, err
}

// Revoke takes rights or roles from an agent. It refuses if the agent would keep
// one of them through another grant. What the agent wrote under them is void
// unless it has reached this peer, and what is written from now on is sealed
// under new keys. It needs an admin.
func (a *Agent) Revoke(ctx context.Context, agent string, perms acl.Permissions) error {
	access, err := some(perms)
	if err != nil {
		return err
	}
	return a.revoke(ctx, agent, access, nil)
}

// Expel removes an agent from the network for good: its key can never be granted
// anything again. Otherwise it is as Revoke.
func (a *Agent) Expel(ctx context.Context, agent string) error { return a.revoke(ctx, agent, nil, nil) }

var adminAccess = []acl.Access{{Right: acl.Admin, Pattern: "*"}}

// Dismiss ends an admin's appointment. It keeps its other grants, and is expelled
// if it has none. founderKey is as for Appoint.
func (a *Agent) Dismiss(ctx context.Context, agent string, founderKey []byte) error {
	return a.revoke(ctx, agent, adminAccess, founderKey)
}

func (a *Agent) revoke(ctx context.Context, agent string, access []acl.Access, founderKey []byte) error {
	return change(ctx, a, func(p *Peer) (err error) {
		request := replica.Revoking{By: a.actor, Access: access}
		if request.Founder, err = a.founder(founderKey); err == nil {
			request.Key, _, err = p.replica.Find(agent)
		}
		if err != nil {
			return err
		}
		return p.replica.Revoke(request)
	})
}

// Appoint makes an agent of the network an admin. founderKey is the content of
// founder.key: with it any agent on any peer can appoint, and nothing keeps it. If
// it is nil, a must be an admin on the peer whose directory has that file.
func (a *Agent) Appoint(ctx context.Context, agent string, founderKey []byte) error {
	return change(ctx, a, func(p *Peer) (err error) {
		request := replica.Granting{By: a.actor, Access: adminAccess, Again: true}
		if request.Founder, err = a.founder(founderKey); err == nil {
			request.Key, request.Name, err = p.replica.Find(agent)
		}
		if err != nil {
			return err
		}
		return p.replica.Grant(request)
	})
}

// founder returns the founder key given or, to an admin, the one kept here, if any.
func (a *Agent) founder(file []byte) (*acl.Identity, error) {
	p := a.peer
	if file == nil {
		if err := p.replica.Authorize(a.actor.Caller(), acl.Admin, ""); err != nil {
			return nil, err
		}
		return p.home.founder()
	}
	var f founderKey
	if json.Unmarshal(file, &f) != nil || f.Key.Identity == nil {
		return nil, crdt.Invalid("founder_key", "is not the content of a %s file", founderFile)
	}
	if err := p.replica.Authorize(acl.Caller{Key: f.Key.Key()}, acl.Founder, ""); errors.Is(err, acl.ErrStranger) || errors.Is(err, acl.ErrDenied) {
		return nil, crdt.Invalid("founder_key", "is not this network's")
	}
	return f.Key.Identity, nil
}

// SetRole defines a role. Those who have it gain what is new and lose only what
// is gone. It needs an admin.
func (a *Agent) SetRole(ctx context.Context, name string, perms acl.Permissions) error {
	return change(ctx, a, func(p *Peer) error {
		access, err := some(perms)
		if err != nil {
			return err
		}
		return p.replica.SetRole(a.actor, crdt.Normalize(name), access)
	})
}

// DeleteRole ends a role, and revokes the rights that came with it. It needs an admin.
func (a *Agent) DeleteRole(ctx context.Context, name string) error {
	return change(ctx, a, func(p *Peer) error { return p.replica.SetRole(a.actor, crdt.Normalize(name), nil) })
}

// Roles lists the roles, to an admin.
func (a *Agent) Roles(ctx context.Context) ([]acl.Role, error) {
	return call(ctx, a, func(p *Peer) ([]acl.Role, error) { return p.replica.Roles(a.actor.Caller()) })
}

// Holders lists who may do what in a namespace: everyone to an admin, and itself
// alone to any other reader.
func (a *Agent) Holders(ctx context.Context, ns string) ([]acl.Holder, error) {
	return call(ctx, a, func(p *Peer) ([]acl.Holder, error) {
		ns, err := crdt.Namespace(ns)
		if err != nil {
			return nil, err
		}
		return p.replica.Holders(a.actor.Caller(), ns)
	})
}

// scopeOf parses a pattern of namespaces. The empty one means all.
func scopeOf(pattern string) (acl.Pattern, error) {
	return acl.ParsePattern("namespace", cmp.Or(pattern, "*"))
}

// TakeBackOptions narrow TakeBack. The zero value takes back everything.
type TakeBackOptions struct {
	// Namespace may be a pattern.
	Namespace string
	// Since by time goes by the agent's own stamps. Since by event takes that
	// event's delta and every one that it had not seen, so it holds against an
	// agent that lies about its clock.
	Since  Moment
	DryRun bool
}

// TakenBack is what TakeBack made void, or would.
type TakenBack = replica.TakenBack

// TakeBack voids what an agent wrote, so that what it had replaced or deleted
// stands again. The content is kept for review. It covers what has reached this
// peer: revoke the agent first, which voids the rest. It needs an admin.
func (a *Agent) TakeBack(ctx context.Context, agent string, opts TakeBackOptions) (taken TakenBack, _ error) {
	err := change(ctx, a, func(p *Peer) error {
		scope, err := scopeOf(opts.Namespace)
		if err == nil {
			taken, err = p.replica.TakeBack(replica.TakingBack{By: a.actor, Agent: agent, Scope: scope, Since: opts.Since, DryRun: opts.DryRun})
		}
		return err
	})
	return taken, err
}

// Reissue makes void operations of one namespace anew, in one batch and as the
// admin's own. Events with Void set lists them. Doing it twice adds nothing.
func (a *Agent) Reissue(ctx context.Context, ids ...crdt.ID) ([]crdt.Result, error) {
	return call(ctx, a, func(p *Peer) ([]crdt.Result, error) {
		if len(ids) == 0 {
			return nil, crdt.Invalid("ids", "is empty")
		}
		if err := crdt.CheckSize("ids", len(ids), limits.BatchOps, "operations"); err != nil {
			return nil, err
		}
		ns, ops, err := p.replica.Reissue(a.actor.Caller(), ids)
		if err != nil {
			return nil, err
		}
		return a.commit(ctx, ns, ops)
	})
}
