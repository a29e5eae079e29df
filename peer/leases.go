package peer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

// Lease is the sole right to read and write a locked namespace, or one subject in
// it, for a while. The calls of its Agent are made under it: a write needs no
// version, and is refused with acl.ErrLeaseLost once the lease has run out. All
// other calls wait for it, those of the agent that took it too.
type Lease struct {
	*Agent    `json:"-"`
	Namespace string `json:"namespace"`
	// Token is a fencing token: it is greater than that of every earlier lease on
	// the same thing.
	Token uint64 `json:"token"`
}

// Under returns the agent acting under the lease with that token.
func (a *Agent) Under(token uint64) *Agent {
	leased := *a
	leased.actor.Lease = token
	return &leased
}

// Lease returns the agent's lease with that token, on whichever peer it was taken.
// It does not check that it is held.
func (a *Agent) Lease(ns string, token uint64) *Lease { return &Lease{a.Under(token), ns, token} }

// Lock takes a lease on a subject, or with none on the whole namespace. It waits
// its turn until ctx ends. The lease lasts for ttl from then, unless it is renewed
// or released. It needs the right to write.
func (a *Agent) Lock(ctx context.Context, ns, subject string, ttl time.Duration) (*Lease, error) {
	filter, err := crdt.NewFilter(subject, "")
	if err == nil {
		err = checkTTL(ttl)
	}
	if err != nil {
		return nil, err
	}
	asked := &replica.Leasing{Subject: filter.Subject, TTL: ttl}
	if ns, err = a.lease(ctx, ns, asked); err != nil {
		return nil, err
	}
	lease := a.Lease(ns, asked.Token)
	err = a.peer.await(ctx, func() (bool, error) {
		queue := a.peer.replica.Leases(ns)
		i := slices.IndexFunc(queue, func(l acl.Lease) bool { return l.Token == lease.Token })
		if i < 0 {
			return false, fmt.Errorf("%w: it ran out before this peer heard of it; ask for a longer one", acl.ErrLeaseLost)
		}
		return queue[i].Since != nil, nil
	})
	if err == nil {
		return lease, nil
	}
	if !errors.Is(err, acl.ErrLeaseLost) && !errors.Is(err, ErrClosed) {
		// If its place cannot be given up, it is given the lease in turn and lets it run out.
		_ = lease.Release(context.WithoutCancel(ctx))
		err = fmt.Errorf("%w to another in %q, and the wait for it has ended (%w)", acl.ErrLeased, ns, err)
	}
	return nil, err
}

// Renew makes the lease last for ttl from now.
func (l *Lease) Renew(ctx context.Context, ttl time.Duration) error {
	if err := checkTTL(ttl); err != nil {
		return err
	}
	return l.change(ctx, ttl)
}

// Release ends the lease. It is acl.ErrLeaseLost if that had ended already.
func (l *Lease) Release(ctx context.Context) error { return l.change(ctx, 0) }

func (l *Lease) change(ctx context.Context, ttl time.Duration) error {
	if l.Token == 0 {
		return crdt.Invalid("token", "is 0, which no lease has")
	}
	_, err := l.lease(ctx, l.Namespace, &replica.Leasing{Token: l.Token, TTL: ttl})
	return err
}

// lease makes a motion, and returns the namespace as it is spelt in the log.
func (a *Agent) lease(ctx context.Context, ns string, change *replica.Leasing) (string, error) {
	ns, err := crdt.Namespace(ns)
	if err != nil {
		return "", err
	}
	return ns, a.move(ctx, &replica.Motion{Namespace: ns, Lease: change})
}

func checkTTL(ttl time.Duration) error {
	if ttl <= 0 || ttl > limits.LeaseTime {
		return crdt.Invalid("ttl", "is %v, and must be above 0 and at most %v", ttl, limits.LeaseTime)
	}
	return nil
}
