package simulations

import (
	"fmt"
	"time"
)

// Wait lets time pass.
type Wait struct {
	For time.Duration `yaml:"for"`
}

func (s Wait) check(c *cast) error { return c.spend(s.For) }
func (s Wait) apply(r *run)        { r.pass(s.For) }

// Settle waits until the peers that can reach each other hold the same log. It
// is a violation if that takes longer than the deadline.
type Settle struct{}

func (Settle) check(*cast) error { return nil }

func (Settle) apply(r *run) {
	if c, ok := r.converge(0); ok {
		r.result.Settled = append(r.result.Settled, c)
		r.say("peers that reach each other agree %s", c)
	}
}

// maxSkew keeps the difference between any two clocks within a time.Duration.
const maxSkew = 100 * year

// Clock sets a peer's clock Skew ahead of the true time, or behind if negative.
type Clock struct {
	Peer string        `yaml:"peer"`
	Skew time.Duration `yaml:"skew"`
}

func (s Clock) check(c *cast) error {
	if s.Skew.Abs() > maxSkew {
		return fmt.Errorf("skew may be at most %s either way", formatDuration(maxSkew))
	}
	return c.checkPeers("peer", s.Peer)
}

func (s Clock) apply(r *run) {
	r.peer(s.Peer).SetSkew(s.Skew)
	switch {
	case s.Skew > 0:
		r.fault("the clock of %s is %s ahead", s.Peer, formatDuration(s.Skew))
	case s.Skew < 0:
		r.fault("the clock of %s is %s behind", s.Peer, formatDuration(-s.Skew))
	default:
		r.fault("the clock of %s is right", s.Peer)
	}
}
