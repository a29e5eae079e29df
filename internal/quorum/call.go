package quorum

import (
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

// ErrNoQuorum fails a call that is sure to have had no effect. One that may have
// fails with replica.ErrOutcome.
var ErrNoQuorum = errors.New("no majority of the voters answered, and nothing was written")

// Call is one request of a hosted agent. Exactly one of its first four fields is set.
type Call struct {
	// Write has its Results once Done is called with nil. After an error the
	// caller must not touch it.
	Write  *replica.Write
	Motion *replica.Motion
	// Read is done once the replica may be read as if it were the only one.
	Read *Read
	// Founder installs a group, with this peer as its only voter.
	Founder *acl.Identity
	// Done is called once, from Work, and must not block.
	Done func(error)

	// needs numbers the earliest ask whose answer shows the call all that was
	// committed before it began, and careful says not to go on without that.
	needs   uint64
	careful bool
	flight  *flight
	// blocked is why it waits for the log to change, and tried when it last looked.
	blocked error
	tried   moment
	// The deadline is a tick, and moves on whenever the leader is heard from.
	deadline, began int
	done            bool
}

// Read names what is to be read. An empty subject means the whole namespace.
type Read struct {
	By                 replica.Actor
	Namespace, Subject string
}

// moment is when a blocked call is worth another look.
type moment struct {
	tick int
	tip  *acl.Step
}

func (c *Call) finish(err error) {
	if !c.done {
		c.done = true
		c.Done(err)
	}
}

func (n *Node) begin(calls []*Call) {
	for _, c := range calls {
		c.needs, c.careful = n.asked+1, c.Write == nil
		c.began, c.deadline = n.ticks, n.ticks+ticksIn(limits.QuorumWait)
		if c.Founder != nil {
			c.finish(n.replaceGroup(c.Founder))
			continue
		}
		if c.Motion != nil {
			if err := n.cfg.Replica.Permit(c.Motion); err != nil {
				n.conclude(c, err)
				continue
			}
		}
		n.calls = append(n.calls, c)
	}
}

// conclude takes what the replica says of a call that is not to be proposed.
func (n *Node) conclude(c *Call, err error) {
	switch {
	case errors.Is(err, acl.ErrSettled):
		c.finish(nil)
	case errors.Is(err, acl.ErrLeased), errors.Is(err, replica.ErrIncomplete):
		c.blocked, c.tried = err, moment{n.ticks, n.cfg.Replica.Tip()}
	case c.needs > n.answered && (err == nil || errors.Is(err, crdt.ErrStale) || errors.Is(err, acl.ErrLeaseLost)):
		c.careful = true // It may rest on a state that is out of date.
	default:
		c.finish(err)
	}
}

// expire ends the calls that were cancelled or have run out of time.
func (n *Node) expire(cancelled []*Call, tick bool) {
	for _, c := range cancelled {
		n.abandon(c)
	}
	for i := 0; tick && i < len(n.calls); i++ {
		c := n.calls[i]
		deadline := c.deadline
		if errors.Is(c.blocked, acl.ErrLeased) && n.ticks-n.heardAt <= ticksIn(limits.QuorumWait) {
			deadline = c.began + ticksIn(limits.LeaseWait)
		}
		if n.ticks >= deadline {
			n.abandon(c)
		}
	}
	n.calls = slices.DeleteFunc(n.calls, func(c *Call) bool { return c.done })
}

// abandon ends a call with the truth about it.
func (n *Node) abandon(c *Call) {
	switch {
	case c.done:
	case c.flight != nil:
		n.ground(c.flight, c)
	case c.blocked != nil && n.ticks-n.heardAt <= ticksIn(limits.QuorumWait):
		c.finish(c.blocked)
	case c.Motion != nil && c.Motion.Seat != nil && c.needs <= n.answered:
		c.finish(crdt.Invalid("peer", "%s did not answer: it must be running, linked to this peer and caught up", c.Motion.Seat.Peer))
	default:
		c.finish(n.noQuorum())
	}
}

func (n *Node) noQuorum() error {
	tip := n.cfg.Replica.Tip()
	switch {
	case tip == nil:
		return fmt.Errorf("%w: the network's first peer starts the group, so connect to it; if it is gone, restored or repaired, use `peerd voter recover`", ErrNoQuorum)
	case n.seat == nil && slices.ContainsFunc(tip.Voters, func(s acl.Seat) bool { return s.Peer == n.cfg.Self }):
		return fmt.Errorf("%w: this peer was restored or repaired, and no longer votes; if the majority is gone for good, use `peerd voter recover`", ErrNoQuorum)
	}
	return fmt.Errorf("%w: retry once more than half of those in `peerd voter list` can be reached", ErrNoQuorum)
}
