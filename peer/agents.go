package peer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

func (p *Peer) agent(h *hostedAgent) *Agent {
	return &Agent{peer: p, name: h.Name, actor: replica.Actor{Identity: h.Key.Identity}}
}

// Agent returns the hosted agent of that name. The empty name means the first:
// the admin that founded the network, or the agent that joined it.
func (p *Peer) Agent(name string) (*Agent, error) {
	h, err := p.keys.Load().lookup(name)
	if err != nil {
		return nil, err
	}
	return p.agent(h), nil
}

func (k *keys) lookup(name string) (*hostedAgent, error) {
	h := k.first()
	if name != "" {
		h = k.named(crdt.Normalize(name))
	}
	if h == nil || h.Joining {
		return nil, fmt.Errorf("%w: %q; `peerd agent list` shows those there are", ErrNoAgent, name)
	}
	return h, nil
}

// admin returns a hosted admin, or else the first agent, who will be refused.
func (p *Peer) admin() *Agent {
	k := p.keys.Load()
	return p.agent(cmp.Or(k.find(func(h hostedAgent) bool {
		return p.replica.Authorize(acl.Caller{Key: h.Key.Key()}, acl.Admin, "") == nil
	}), k.first()))
}

// Register returns the hosted agent of that name, and makes it first if there is
// none. It grants the rights in perms that the agent has never had, so calling it
// on every start is safe: it takes no right away, and undoes no revocation.
//
// Granting needs an admin on this peer. Elsewhere, agents come by ticket.
func (p *Peer) Register(ctx context.Context, name string, perms acl.Permissions) (*Agent, error) {
	name, access, err := describe(name, perms)
	if err != nil {
		return nil, err
	}
	if h := p.keys.Load().named(name); h != nil && !h.Joining && p.registered(h, access) {
		return p.agent(h), ctx.Err()
	}
	return p.admin().Register(ctx, name, perms)
}

// registered reports whether Register has nothing to grant to h.
func (p *Peer) registered(h *hostedAgent, access []acl.Access) bool {
	held := p.replica.Grants(h.Key.Key())
	if len(held) == 0 {
		// If it was granted once, the log is still to be fetched, and may hold
		// a revocation.
		return h.Granted
	}
	removed := p.replica.Authorize(acl.Caller{Key: h.Key.Key()}, acl.Member, "") != nil
	return removed || len(acl.Lacking(held, access, false)) == 0
}

// Register is Peer.Register, with a as the admin that grants.
func (a *Agent) Register(ctx context.Context, name string, perms acl.Permissions) (*Agent, error) {
	name, access, err := describe(name, perms)
	if err != nil {
		return nil, err
	}
	return call(ctx, a, func(p *Peer) (*Agent, error) {
		request, err := a.granting(name, access)
		if err != nil {
			return nil, err
		}
		h, err := p.host(name, false)
		if err != nil {
			return nil, err
		}
		if request.Key = h.Key.Key(); p.registered(h, access) {
			return p.agent(h), nil
		}
		defer p.advance()
		if err := p.replica.Grant(request); err != nil {
			return nil, err
		}
		return p.agent(h), p.editKeys(func(k *keys) error {
			k.named(name).Granted, k.named(name).Joining = true, false
			return nil
		})
	})
}

func describe(name string, perms acl.Permissions) (string, []acl.Access, error) {
	name, nameErr := acl.AgentName(name)
	access, err := perms.List()
	return name, access, cmp.Or(nameErr, err)
}

// granting checks that a could give access, and returns the request but for its key.
func (a *Agent) granting(name string, access []acl.Access) (replica.Granting, error) {
	request := replica.Granting{By: a.actor, Name: name, Access: access}
	err := a.peer.replica.Grantable(a.actor.Caller(), access)
	if err == nil && acl.PermissionsOf(access).Admin {
		if request.Founder, err = a.peer.home.founder(); err == nil && request.Founder == nil {
			err = ErrNoFounder
		}
	}
	return request, err
}

// host returns the hosted agent of that name, with a new key if there was none.
// The key is on disk before anything is granted to it.
func (p *Peer) host(name string, joining bool) (*hostedAgent, error) {
	if p.keys.Load().named(name) == nil {
		err := p.editKeys(func(k *keys) error {
			if k.named(name) == nil {
				key := newSecret()
				k.Agents = append(k.Agents, hostedAgent{Name: name, Key: key, Joining: joining})
				if p.replica.Host(key.Identity); !joining {
					p.node.Host(key.Identity, nil)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return p.keys.Load().named(name), nil
}

// Member is an agent of the network.
type Member struct {
	acl.Agent
	// Hosted is true if this peer holds its key.
	Hosted bool `json:"hosted"`
}

// Members lists the network's agents to an admin, and a alone to anyone else.
func (a *Agent) Members(ctx context.Context) ([]Member, error) {
	return call(ctx, a, func(p *Peer) (members []Member, _ error) {
		k := p.keys.Load()
		for _, agent := range p.replica.Agents(a.actor.Caller()) {
			members = append(members, Member{agent, k.owner(agent.Key) != nil})
		}
		return members, nil
	})
}
