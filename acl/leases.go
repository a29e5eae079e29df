package acl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// Why a call in a locked namespace is refused. Nothing was written.
var (
	// ErrLeased means that someone holds a lease on what the call needs.
	ErrLeased = errors.New("it is leased")
	// ErrLeaseLost means that the lease a call was made under is not held.
	ErrLeaseLost = errors.New("the lease is not held")
)

// LeaseChange is the content of a delta.Lease. With no token it asks for a lease.
// With one it renews that lease, or with no TTL ends it.
type LeaseChange struct {
	// Subject is zero for the whole namespace.
	Subject Blind         `cbor:"1,keyasint,omitzero"`
	TTL     time.Duration `cbor:"2,keyasint,omitempty"`
	Token   uint64        `cbor:"3,keyasint,omitempty"`
	// Nonce keeps two peers with one key from signing the same request, and so
	// both taking the lease for their own.
	Nonce [8]byte `cbor:"4,keyasint"`
}

// Op returns the motion.
func (c LeaseChange) Op() delta.Op { return delta.Op{Kind: delta.Lease, Content: wire.Marshal(c)} }

// Lease is one that is held, or waited for.
type Lease struct {
	LeaseChange
	Holder delta.Author
	// Asked is the motion that asked for it.
	Asked delta.ID
	// Since is the step that gave or last renewed it, and nil while it waits.
	Since *Step
}

// covers takes the zero Blind for the whole namespace.
func (l *Lease) covers(subject Blind) bool { return l.Subject == Blind{} || l.Subject == subject }

// leases has a queue for each namespace, in the order of asking, which is that
// of the tokens. A lease is held once none before it overlaps it.
type leases struct {
	queues map[string][]*Lease
	last   uint64
}

func (l *leases) find(ns string, holder delta.Author, token uint64) *Lease {
	if i := slices.IndexFunc(l.queues[ns], func(x *Lease) bool { return x.Token == token && x.Holder == holder }); i >= 0 {
		return l.queues[ns][i]
	}
	return nil
}

func (l *leases) change(id delta.ID, m motion, c LeaseChange, s *Step) {
	switch x := l.find(m.namespace, m.author, c.Token); {
	case c.Token == 0:
		l.last++
		c.Token = l.last
		l.queues[m.namespace] = append(l.queues[m.namespace], &Lease{LeaseChange: c, Holder: m.author, Asked: id})
	case x == nil:
	case c.TTL == 0:
		l.end([]uint64{c.Token})
	case x.Since != nil:
		x.TTL, x.Since = c.TTL, s
	}
}

func (l *leases) end(tokens []uint64) {
	if len(tokens) == 0 {
		return
	}
	for ns, queue := range l.queues {
		if l.queues[ns] = slices.DeleteFunc(queue, func(x *Lease) bool { return slices.Contains(tokens, x.Token) }); len(l.queues[ns]) == 0 {
			delete(l.queues, ns)
		}
	}
}

func (l *leases) promote(s *Step) {
	for _, queue := range l.queues {
		taken := map[Blind]bool{}
		for i, x := range queue {
			whole := x.Subject == Blind{}
			if x.Since == nil && !taken[x.Subject] && (!whole || i == 0) {
				x.Since = s
			}
			if taken[x.Subject] = true; whole {
				break
			}
		}
	}
}

// Leases returns those of a namespace, or of all if it is empty.
func (p *Policy) Leases(ns string) (list []Lease) {
	names := []string{ns}
	if ns == "" {
		names = slices.Sorted(maps.Keys(p.ledger.queues))
	}
	for _, ns := range names {
		for _, x := range p.ledger.queues[ns] {
			list = append(list, *x)
		}
	}
	return list
}

func leaseLost(ns string, token uint64) error {
	return fmt.Errorf("%w: the agent has no lease %d on %q; it ran out or was released, so take another and read again", ErrLeaseLost, token, ns)
}

// Unleased returns why an agent may not read or write those subjects now, or nil.
// token names the lease that it acts under, if any. The zero Blind stands for
// every subject.
func (p *Policy) Unleased(ns string, agent delta.Author, token uint64, subjects []Blind) error {
	if token != 0 {
		own := p.ledger.find(ns, agent, token)
		if own == nil || own.Since == nil {
			return leaseLost(ns, token)
		}
		if slices.ContainsFunc(subjects, func(s Blind) bool { return !own.covers(s) }) {
			return crdt.Invalid("lease", "%d is on one subject, and the call goes beyond it", token)
		}
		return nil
	}
	for _, x := range p.ledger.queues[ns] {
		if x.Since != nil && slices.ContainsFunc(subjects, func(s Blind) bool { return x.covers(s) || s == Blind{} }) {
			return fmt.Errorf("%w to %s in %q; retry later, or make the call under the lease", ErrLeased, p.Name(x.Holder), ns)
		}
	}
	return nil
}

func (p *Policy) judgeLease(d *delta.Delta, c LeaseChange) error {
	switch x := p.ledger.find(d.Namespace, d.Author, c.Token); {
	case p.Consistency(d.Namespace) != Locked:
		return crdt.Invalid("namespace", "%q is %s, and only a locked one has leases", d.Namespace, p.Consistency(d.Namespace))
	case c.Token == 0:
		return crdt.CheckSize("namespace", len(p.ledger.queues[d.Namespace])+1, limits.Leases, "leases")
	case x == nil || x.Since == nil && c.TTL != 0:
		return leaseLost(d.Namespace, c.Token)
	}
	return nil
}
