package simulations

import (
	"fmt"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Session is an agent on one peer, for the length of a Do step. What it writes
// shows in the timeline and is checked like any other write. The empty namespace
// is DefaultNamespace.
type Session struct {
	run  *run
	seat seat
}

func (r *run) session(by, on string) *Session {
	s, _ := r.seat(by, on) // It has been checked.
	return &Session{r, s}
}

// Get returns current values, as peer.Agent.Get does.
func (s *Session) Get(ns, subject, predicate string) ([]crdt.Row, error) {
	ns, err := namespace(ns)
	if err != nil {
		return nil, err
	}
	return s.run.rows(s.seat, address{ns, crdt.Slot{Subject: subject, Predicate: predicate}})
}

// Do makes one operation.
func (s *Session) Do(ns string, op crdt.Op) (crdt.Result, error) {
	results, err := s.Batch(ns, op)
	if err != nil {
		return crdt.Result{}, err
	}
	return results[0], nil
}

// Batch makes all of ops or none.
func (s *Session) Batch(ns string, ops ...crdt.Op) ([]crdt.Result, error) {
	ns, err := namespace(ns)
	if err != nil {
		return nil, err
	}
	intents, err := crdt.Prepare(ops)
	if err != nil {
		return nil, err
	}
	r := s.run
	r.observe()
	results, err := r.cluster.Peer(s.seat.peer).Batch(s.seat.agent.Name, ns, ops)
	for i := range intents {
		outcome := ""
		switch {
		case err != nil:
			outcome = ": failed: " + err.Error()
		case results[i].Repeated:
			outcome = ": a retry, so nothing is written"
		case !results[i].Won || results[i].Conflict:
			outcome = ": " + results[i].Resolution.Rationale
		}
		r.say("%s %s%s", r.describe(s.seat), describeOp(ns, &intents[i].Content), outcome)
	}
	r.record(s.seat, ns, intents, results)
	return results, err
}

func describeOp(ns string, c *crdt.Content) string {
	slot, value := address{ns, c.Slot}, quote(c.Object)
	if c.Claims() && c.Confidence != crdt.Certain {
		value += fmt.Sprintf(" (%v)", c.Confidence.Float())
	}
	switch c.Kind {
	case delta.Write:
		return fmt.Sprintf("writes %s = %s", slot, value)
	case delta.Correct:
		return fmt.Sprintf("corrects %s to %s", slot, value)
	case delta.Undo:
		return fmt.Sprintf("undoes or redoes in %s", slot)
	case delta.Add, delta.Append:
		return fmt.Sprintf("adds %s to %s", value, slot)
	case delta.Remove:
		return fmt.Sprintf("removes %s from %s", value, slot)
	}
	return fmt.Sprintf("%ss %s", c.Kind, slot)
}
