package simulations

import (
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/linear"
)

const (
	linearizability = "linearizability"
	// callTime is longer than any Call can take, with every wait and its retry.
	callTime = 3 * time.Minute
)

// ordered is what has been asked of the voters.
type ordered struct {
	linear.History
	slots []address
	// open counts the calls in progress, and values those begun.
	open, values int
	// forgetful are the peers whose logs, and so seats, were replaced.
	forgetful []string
}

func (r *run) awaitCalls() {
	for end := r.now() + callTime; r.ordered.open > 0 && r.going(); r.pass(pollInterval) {
		if r.now() > end {
			r.fail(linearizability, fmt.Errorf("%s had not ended after %v", count(r.ordered.open, "call"), callTime))
		}
	}
}

// linearizable lets the calls end, has every peer read every slot, and checks the
// whole history. Those reads must succeed if most voters have kept their seats.
func linearizable(r *run) error {
	if r.awaitCalls(); len(r.ordered.slots) == 0 {
		return nil
	}
	voters := r.world.Voters()
	seated := slices.DeleteFunc(slices.Clone(voters), func(name string) bool { return slices.Contains(r.ordered.forgetful, name) })
	for _, a := range r.ordered.slots {
		for _, s := range r.readers(a.namespace) {
			c := &client{r, a, r.caller(s), s}
			r.ordered.open++
			c.read(func() {
				if r.ordered.open--; 2*len(seated) > len(voters) {
					r.fail(linearizability, fmt.Errorf("%s cannot read %s with every fault over", r.describe(s), a))
				}
			}, func(string, crdt.Version) { r.ordered.open-- })
		}
	}
	r.awaitCalls()
	r.converge(0)
	return r.ordered.Check()
}
