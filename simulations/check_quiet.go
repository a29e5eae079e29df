package simulations

import (
	"errors"
	"fmt"
	"time"

	"github.com/factmesh/factmesh/internal/protocol"
)

const (
	// windDown is the time for the last summaries and requests to be answered.
	// That may add to the log: a key asked for twice is sent by all who get it.
	windDown = 3 * time.Second
	// quietTime is how long the network is then listened to, and heartbeats what
	// each end of a link may send in it: a summary every two seconds.
	quietTime  = 4 * time.Second
	heartbeats = 2
)

// fallsQuiet requires converged peers to send little more than heartbeats, and
// to add nothing to the log.
func fallsQuiet(r *run) error {
	if r.retains {
		return nil // Content falls due for as long as the clocks are apart.
	}
	r.world.Advance(windDown)
	digest, before := r.world.Peers[0].Status().Digest, r.world.Messages()
	r.world.Advance(quietTime)
	sent := r.world.Messages() - before
	// Content that no peer has any more is asked for now and then.
	allowed := uint64(2*r.world.Links()*heartbeats + r.asking() + r.voting())
	for _, p := range r.world.Peers {
		if p.Status().Digest != digest {
			return errors.New("the log goes on changing after the peers have converged")
		}
	}
	if sent > allowed {
		return fmt.Errorf("converged peers sent %d messages in %v; heartbeats account for %d", sent, quietTime, allowed)
	}
	return nil
}

// voting bounds the heartbeats of the voters' leader in quietTime, with their answers.
func (r *run) voting() int {
	return 2 * max(0, len(r.world.Voters())-1) * int(quietTime/protocol.TickInterval+1)
}

// asking bounds the requests for lost content in quietTime.
func (r *run) asking() int {
	const perSecond = 2
	if r.outside(r.seen[0].deltas, r.seen[0].contents) == nil {
		return 0
	}
	return len(r.Peers) * perSecond * int(quietTime/time.Second)
}
