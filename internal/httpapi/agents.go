package httpapi

import (
	"context"
	"slices"
	"time"

	"github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) agentRoutes() {
	get(a, "/api/agents", "List the network's agents", listAgents)
	post(a, "/api/agents", "Host an agent on this peer", addAgent)
	post(a, "/api/agents/export", "Reveal the caller's own private key, for a fleet", exportAgent)
	post(a, "/api/invites", "Make a ticket for another peer", invite)
	post(a, "/api/invites/redeem", "Host the agent of a ticket on this peer", a.redeem)
}

// AgentPage is part of the list of agents.
type AgentPage struct {
	Agents []peer.Member `json:"agents"`
	Next   string        `json:"next,omitempty"`
}

func listAgents(ctx context.Context, as *peer.Agent, in *Paging) (out AgentPage, err error) {
	if out.Agents, err = as.Members(ctx); err == nil {
		out.Agents, out.Next, err = page(*in, out.Agents, memberKey)
	}
	return out, err
}

func memberKey(m peer.Member) string { return m.Name + "\x00" + m.Key.String() }

func exportAgent(ctx context.Context, as *peer.Agent, _ *Acting) (peer.Identity, error) {
	return as.Export(ctx)
}

// AgentRequest describes an agent to be.
type AgentRequest struct {
	Acting
	Name        string          `json:"name" minLength:"1"`
	Permissions acl.Permissions `json:"permissions,omitzero"`
}

// HostedAgent is an agent whose key this peer holds.
type HostedAgent struct {
	Name string       `json:"name"`
	Key  delta.Author `json:"key"`
}

func hosted(agent *peer.Agent, err error) (HostedAgent, error) {
	if err != nil {
		return HostedAgent{}, err
	}
	return HostedAgent{agent.Name(), agent.Key()}, nil
}

func addAgent(ctx context.Context, as *peer.Agent, in *AgentRequest) (HostedAgent, error) {
	return hosted(as.Register(ctx, in.Name, in.Permissions))
}

// InviteRequest is the body of POST /api/invites.
type InviteRequest struct {
	AgentRequest
	Expires *Duration `json:"expires,omitempty" doc:"How long the ticket is good for; 24h if left out."`
}

// Invitation is a ticket, and where its bearer will look for this peer.
type Invitation struct {
	Ticket       string    `json:"ticket"`
	ExpiresAt    time.Time `json:"expires_at"`
	Addrs        []string  `json:"addrs"`
	LoopbackOnly bool      `json:"loopback_only" doc:"True if the ticket works on this machine only."`
}

func invite(ctx context.Context, as *peer.Agent, in *InviteRequest) (out Invitation, err error) {
	life := in.Expires.or(peer.DefaultTicketLife)
	out.ExpiresAt = time.Now().Add(life).UTC().Truncate(time.Second)
	if out.Ticket, err = as.Invite(ctx, in.Name, in.Permissions, life); err != nil {
		return out, err
	}
	ticket, err := acl.ParseTicket(out.Ticket)
	out.Addrs = ticket.Addrs
	out.LoopbackOnly = !slices.ContainsFunc(out.Addrs, func(text string) bool {
		addr, err := multiaddr.NewMultiaddr(text)
		return err == nil && !manet.IsIPLoopback(addr)
	})
	return out, err
}

// RedeemRequest is the body of POST /api/invites/redeem.
type RedeemRequest struct {
	Acting
	Ticket string `json:"ticket"`
}

func (a *api) redeem(ctx context.Context, as *peer.Agent, in *RedeemRequest) (HostedAgent, error) {
	ctx, release := a.untilStop(ctx)
	defer release()
	return hosted(as.Redeem(ctx, in.Ticket))
}
