package peer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/protocol"
)

const (
	// reachTimeout is how long a join tries to get an answer to its ticket.
	reachTimeout = 15 * time.Second
	// catchUpStall is how long it then goes on without receiving anything.
	catchUpStall = 2 * time.Minute
)

// Redeem adds the agent of another ticket to a peer that is already in the
// ticket's network. Like Join, it returns once the peer has caught up.
func (p *Peer) Redeem(ctx context.Context, ticket string) (*Agent, error) {
	t, err := acl.ParseTicket(ticket)
	if err != nil {
		return nil, err
	}
	if t.Network != p.replica.Network() {
		return nil, fmt.Errorf("%w: the ticket is for another network than this peer's", ErrOtherNetwork)
	}
	if err := p.enter(ctx); err != nil {
		return nil, err
	}
	defer p.leave()
	return p.redeem(ctx, t)
}

// Redeem is Peer.Redeem, for a caller that may be remote. A ticket makes the peer
// dial out and keep a key, so a token must be local or an unrestricted admin's.
func (a *Agent) Redeem(ctx context.Context, ticket string) (*Agent, error) {
	if _, err := call(ctx, a, func(*Peer) (struct{}, error) { return struct{}{}, a.manages(a.Key()) }); err != nil {
		return nil, err
	}
	return a.peer.Redeem(ctx, ticket)
}

func (p *Peer) redeem(ctx context.Context, t acl.Ticket) (*Agent, error) {
	p.joining.Lock()
	defer p.joining.Unlock()
	if t.Issuer == p.ID() {
		return nil, fmt.Errorf("%w: this peer issued it; use it in another directory", acl.ErrTicket)
	}
	name, err := acl.AgentName(t.Name)
	if err != nil {
		return nil, err
	}
	h, err := p.host(name, true)
	if err != nil {
		return nil, err
	}
	if h.Ticket == acl.TicketID(t.Secret) && p.replica.Holds(h.Until...) {
		return p.agent(h), nil
	}
	if p.opts.offline {
		return nil, fmt.Errorf("%w: this peer is offline", ErrUnreachable)
	}
	addrs := make([]string, len(t.Addrs))
	for i, addr := range t.Addrs {
		addrs[i] = addr + "/p2p/" + t.Issuer
	}
	if err := p.mesh.Seek(addrs...); err != nil {
		return nil, err
	}
	if h.Ticket != acl.TicketID(t.Secret) {
		welcome, err := p.present(ctx, t, h, addrs)
		if err == nil {
			err = p.editKeys(func(k *keys) error {
				h = k.named(name)
				h.Credential, h.Until, h.Ticket = welcome.Credential, welcome.Heads, acl.TicketID(t.Secret)
				h.Joining, h.Granted = false, true
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
		p.node.Host(h.Key.Identity, h.Credential)
	}
	err = p.catchUp(ctx, func() (bool, error) { return p.replica.Holds(h.Until...), nil })
	if errors.Is(err, ErrUnreachable) {
		// The issuer may have lost the grant with its log. The next try asks again.
		err = errors.Join(err, p.editKeys(func(k *keys) error {
			k.named(name).Ticket = delta.ID{}
			return nil
		}))
	}
	return p.agent(h), err
}

// present waits for the issuer's answer to a ticket.
func (p *Peer) present(ctx context.Context, t acl.Ticket, h *hostedAgent, addrs []string) (*protocol.Welcome, error) {
	var welcome *protocol.Welcome
	answered := make(chan error, 1)
	defer p.node.Join(t, h.Key.Identity, func(w *protocol.Welcome, err error) {
		welcome = w
		answered <- err
	})()
	var why error
	select {
	case err := <-answered:
		return welcome, err
	case <-p.closing:
		return nil, ErrClosed
	case <-ctx.Done():
		why = ctx.Err()
	case <-time.After(reachTimeout):
		why = fmt.Errorf("no answer in %v", reachTimeout)
	}
	for _, addr := range addrs[:min(len(addrs), 1)] { // They all name one peer.
		if err := p.mesh.DialError(addr); err != nil {
			why = fmt.Errorf("%w; last: %w", why, err)
		}
	}
	return nil, fmt.Errorf("%w at %s (%w): check that the peer that issued the ticket is running and listens where this machine can reach it, then retry with the same ticket",
		ErrUnreachable, strings.Join(t.Addrs, ", "), why)
}

// catchUp waits until done, for as long as deltas keep coming.
func (p *Peer) catchUp(ctx context.Context, done func() (bool, error)) error {
	held, since := -1, time.Now()
	return p.await(ctx, func() (bool, error) {
		if now := p.replica.Frontier().Deltas; now != held {
			held, since = now, time.Now()
		}
		ok, err := done()
		switch storeErr := p.storeErr.Load(); {
		case ok || err != nil:
			return ok, err
		case storeErr != nil:
			return false, *storeErr
		case time.Since(since) > catchUpStall:
			return false, fmt.Errorf("%w: catching up stalled after %d deltas; start again to go on from there", ErrUnreachable, held)
		}
		return false, nil
	})
}
