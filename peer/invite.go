package peer

import (
	"context"
	"crypto/rand"
	"maps"
	"strings"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

const (
	// DefaultTicketLife is how long a ticket is good for unless told otherwise.
	DefaultTicketLife = 24 * time.Hour
	// ticketMemory is how long after that its record is kept, so that a late
	// bearer is told what went wrong.
	ticketMemory = 30 * 24 * time.Hour
)

// Invite returns a ticket with which one other peer can Join as an agent with
// this name and these rights, within DefaultTicketLife. Whoever presents it first
// gets them, so pass it on as you would a password. This peer must host an admin,
// and be running when the ticket is used.
func (p *Peer) Invite(ctx context.Context, name string, perms acl.Permissions) (string, error) {
	return p.admin().Invite(ctx, name, perms, DefaultTicketLife)
}

// Invite is Peer.Invite, with a as the admin that grants and a life of choice.
func (a *Agent) Invite(ctx context.Context, name string, perms acl.Permissions, life time.Duration) (string, error) {
	return call(ctx, a, func(p *Peer) (string, error) {
		name, access, err := describe(name, perms)
		if err == nil && life <= 0 {
			err = crdt.Invalid("expires", "is %v, and must be more than zero", life)
		}
		if err == nil {
			_, err = a.granting(name, access)
		}
		if err != nil {
			return "", err
		}
		ticket := acl.Ticket{Network: p.replica.Network(), Issuer: p.ID(), Name: name}
		for _, addr := range p.ownAddrs() {
			ticket.Addrs = append(ticket.Addrs, strings.TrimSuffix(addr, "/p2p/"+ticket.Issuer))
		}
		if len(ticket.Addrs) == 0 {
			return "", ErrNoAddress
		}
		_, _ = rand.Read(ticket.Secret[:]) // It does not fail.
		now := p.opts.now()
		err = p.editKeys(func(k *keys) error {
			maps.DeleteFunc(k.Invitations, func(_ delta.ID, inv acl.Invitation) bool { return now.Sub(inv.Expires) > ticketMemory })
			k.Invitations[acl.TicketID(ticket.Secret)] = acl.Invitation{Name: name, Access: access, By: a.Key(), Expires: now.Add(life)}
			return nil
		})
		if err != nil {
			return "", err
		}
		return ticket.Encode(), nil
	})
}

// ownAddrs returns where the peer listens, or where it last did if it is offline.
func (p *Peer) ownAddrs() []string {
	if !p.opts.offline {
		return p.Addrs()
	}
	p.book.mu.Lock()
	defer p.book.mu.Unlock()
	return p.book.Own
}

// honour grants what a ticket promised. The ticket is marked as used first, so
// a crash in between leaves it good for that key alone.
func (p *Peer) honour(secret [16]byte, key delta.Author) error {
	var used acl.Invitation
	err := p.editKeys(func(k *keys) (err error) {
		id := acl.TicketID(secret)
		var found *acl.Invitation
		if inv, ok := k.Invitations[id]; ok {
			found = &inv
		}
		used, err = found.Redeem(key, p.opts.now())
		k.Invitations[id] = used
		return err
	})
	if err != nil {
		return err
	}
	admin := p.keys.Load().owner(used.By)
	if admin == nil {
		return ErrNoAgent
	}
	request, err := p.agent(admin).granting(used.Name, used.Access)
	if err != nil {
		return err
	}
	request.Key = key
	defer p.advance()
	return p.replica.Grant(request)
}
