package simulations

import (
	"fmt"
	"time"
)

// converge waits, within the scenario's deadline, until the peers agree and the
// time is notBefore or later. It returns what it took for them to agree.
func (r *run) converge(notBefore time.Duration) (Convergence, bool) {
	return r.convergeWithin(r.deadline, notBefore)
}

func (r *run) convergeWithin(deadline, notBefore time.Duration) (c Convergence, ok bool) {
	began, sent := r.now(), r.cluster.Sent()
	for r.observe(); r.going(); r.pass(pollInterval) {
		err := r.apart()
		if err == nil && !ok {
			c = Convergence{r.now() - began, r.cluster.Sent() - sent}
		}
		// A message that was sent during the faults can still bring something new.
		if ok = err == nil; ok && r.now() >= notBefore {
			return c, true
		}
		if err != nil && r.now()-began >= deadline {
			r.fail(convergence, fmt.Errorf("after %v, %w", deadline, err))
		}
	}
	return c, false
}

// apart says why the peers have not converged, or returns nil. Only in a whole
// network must every key and every ticket's answer have arrived.
func (r *run) apart() error {
	whole := r.net.sides == nil && r.net.flapping == nil
	for p, h := range r.seen {
		whole = whole && (h.Up() || r.Late[p])
	}
	for a := range r.seen {
		ha := &r.seen[a]
		if whole && ha.Waiting {
			return fmt.Errorf("%s still waits for a content key, a ticket's answer or its disk", r.Peers[a])
		}
		for b := range a {
			hb := &r.seen[b]
			if ha.Digest != hb.Digest && ha.Up() && hb.Up() && (r.net.flapping != nil && r.net.sides == nil || r.net.reach(a, b)) {
				return fmt.Errorf("the logs of %s (%s) and %s (%s) differ", r.Peers[b], count(hb.Deltas, "delta"), r.Peers[a], count(ha.Deltas, "delta"))
			}
		}
	}
	return nil
}

// stillConverged requires that every peer is running, and in step.
func stillConverged(r *run) error {
	for p, h := range r.seen {
		if !h.Up() {
			return fmt.Errorf("%s has stopped", r.Peers[p])
		}
	}
	return r.apart()
}
