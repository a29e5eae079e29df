package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/linear"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/simulations/internal/virtual"
)

const (
	// holdTime is the length of the lease that a Call takes.
	holdTime = time.Second
	// retryPause comes before the retry of a write whose outcome is unknown.
	retryPause = 500 * time.Millisecond
)

// Call starts a call on a slot in an optimistic or locked namespace. It runs beside
// the steps that follow, and shows in the timeline when it ends. Every value that
// it writes is a new one.
type Call struct {
	By        string `yaml:"by"`
	On        string `yaml:"on"`
	Namespace string `yaml:"namespace"`
	Subject   string `yaml:"subject"`
	Predicate string `yaml:"predicate"`
	// Op is "get"; "book", a write with no version; "swap", a read and then a
	// write with its version; "clear", a read and then a delete with its version;
	// or "hold", a read and then a write with no version, under a lease.
	Op string `yaml:"op"`
}

var callOps = []string{"get", "book", "swap", "clear", "hold"}

func (s Call) check(c *cast) error {
	if !slices.Contains(callOps, s.Op) {
		return fmt.Errorf("op is %.60q, and must be one of %s", s.Op, list(callOps))
	}
	return Write{By: s.By, On: s.On, Namespace: s.Namespace}.checkOp(c, crdt.Delete(s.Subject, s.Predicate))
}

// client is one Call in progress.
type client struct {
	*run
	address
	virtual.Caller
	at seat
}

func (s Call) apply(r *run) {
	at, _ := r.seat(s.By, s.On)
	ns, _ := namespace(s.Namespace)
	c := &client{r, address{ns, crdt.SlotKey(s.Subject, s.Predicate)}, r.caller(at), at}
	if !slices.Contains(r.ordered.slots, c.address) {
		r.ordered.slots = append(r.ordered.slots, c.address)
	}
	r.ordered.values++
	r.ordered.open++
	value, done := fmt.Sprint(s.By, "-", r.ordered.values), func() { r.ordered.open-- }
	claim := crdt.Fact{Subject: s.Subject, Predicate: s.Predicate, Object: value}
	key := crdt.IdempotencyKey(value)
	switch s.Op {
	case "get":
		c.read(done, func(string, crdt.Version) { done() })
	case "book":
		c.write("", value, crdt.Write(claim, key), done)
	case "swap":
		c.read(done, func(seen string, v crdt.Version) {
			c.write(seen, value, crdt.Write(claim, key, crdt.IfVersion(v)), done)
		})
	case "clear":
		c.read(done, func(seen string, v crdt.Version) {
			c.write(seen, "", crdt.Delete(s.Subject, s.Predicate, key, crdt.IfVersion(v)), done)
		})
	case "hold":
		// The history has the write expect what was read, though nothing but the
		// lease sees to that.
		c.hold(done, func(release func()) {
			c.read(release, func(seen string, _ crdt.Version) { c.write(seen, value, crdt.Write(claim, key), release) })
		})
	}
}

func (c *client) read(failed func(), then func(string, crdt.Version)) {
	call := c.ordered.Begin(linear.Op{Slot: c.String()})
	c.Read(c.namespace, c.Slot, func(rows []crdt.Row, err error) {
		if err != nil {
			c.say("%s reads %s%s", c.describe(c.at), c.address, but(err))
			failed()
			return
		}
		value, version := "", crdt.None
		for _, row := range rows {
			if value, version = row.Object, row.Version; len(rows)+len(row.Rivals) > 1 {
				c.fail(linearizability, fmt.Errorf("%s reads more than one claim in %s", c.describe(c.at), c.address))
			}
		}
		call.Saw(value)
		c.say("%s reads %s as %s", c.describe(c.at), c.address, cmp.Or(value, "empty"))
		then(value, version)
	})
}

// write makes op, which is to replace expected with value. If the outcome is not
// known it retries once, on the last of the agent's peers.
func (c *client) write(expected, value string, op crdt.Op, done func()) {
	call := c.ordered.Begin(linear.Op{Slot: c.String(), Expect: &expected, Set: &value})
	end := func(err error, otherwise linear.Outcome) {
		switch {
		case err == nil:
			call.End(linear.Done)
			c.result.Acknowledged++
		case errors.Is(err, crdt.ErrStale):
			call.End(linear.Stale)
		default:
			call.End(otherwise)
		}
		c.say("%s sets %s to %s%s", c.describe(c.at), c.address, cmp.Or(value, "empty"), but(err))
		done()
	}
	c.Write(c.namespace, op, func(err error) {
		if !errors.Is(err, replica.ErrOutcome) {
			end(err, linear.Failed)
			return
		}
		c.at.peer = c.at.agent.Peers[len(c.at.agent.Peers)-1]
		c.Peer = c.world.Peers[c.at.peer]
		c.world.After(retryPause, func() { c.Write(c.namespace, op, func(err error) { end(err, linear.Unknown) }) })
	})
}

// hold takes a lease on the subject, and calls then once it is its turn.
func (c *client) hold(done func(), then func(release func())) {
	asked := &replica.Leasing{Subject: c.Subject, TTL: holdTime}
	release := func() {
		c.Move(&replica.Motion{Namespace: c.namespace, Lease: &replica.Leasing{Token: c.Lease}}, func(error) { done() })
	}
	var wait func(left time.Duration)
	wait = func(left time.Duration) {
		if left > 0 && c.Waits(c.namespace) {
			c.world.After(pollInterval, func() { wait(left - pollInterval) })
		} else {
			then(release)
		}
	}
	c.Move(&replica.Motion{Namespace: c.namespace, Lease: asked}, func(err error) {
		if err != nil {
			c.say("%s asks for a lease on %s%s", c.describe(c.at), brief(c.Subject), but(err))
			done()
			return
		}
		c.Lease = asked.Token
		wait(5 * holdTime)
	})
}
