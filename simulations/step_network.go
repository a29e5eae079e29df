package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/simulations/internal/virtual"
)

// topology is who can reach whom. The zero value is a whole network.
type topology struct {
	// sides has, for each peer, the groups that it is in.
	sides [][]int
	// flapping peers are cut off from the others while away is set.
	flapping       []int
	away           bool
	period, flipAt time.Duration
	// deaf marks the peers that a one-way cut keeps messages from.
	deaf map[int]bool
}

func (t *topology) reach(a, b int) bool {
	if t.away && slices.Contains(t.flapping, a) != slices.Contains(t.flapping, b) {
		return false
	}
	return t.sides == nil || slices.ContainsFunc(t.sides[a], func(side int) bool { return slices.Contains(t.sides[b], side) })
}

func (r *run) reconnect() { r.cluster.Connect(r.net.reach) }

// Partition leaves links only within each group, in place of any partition
// before. The peers that it does not name form one more group. A peer in two
// groups is a bridge between them.
type Partition struct {
	Groups [][]string `yaml:"groups"`
}

func (s Partition) check(c *cast) error {
	if len(s.Groups) == 0 {
		return errors.New("it has no groups: write it as `partition: [[a, b], [c]]`")
	}
	for _, group := range s.Groups {
		if err := c.checkPeers("a group", group...); err != nil {
			return err
		}
	}
	return nil
}

func (s Partition) apply(r *run) {
	r.net.sides = make([][]int, len(r.Peers))
	var groups, rest []string
	for side, group := range s.Groups {
		groups = append(groups, list(group))
		for _, p := range r.indexes(group) {
			r.net.sides[p] = append(r.net.sides[p], side)
		}
	}
	for p, name := range r.Peers {
		if r.net.sides[p] == nil {
			r.net.sides[p], rest = []int{len(s.Groups)}, append(rest, name)
		}
	}
	if len(rest) > 0 {
		groups = append(groups, list(rest))
	}
	r.reconnect()
	r.fault("the network splits: %s", strings.Join(groups, " | "))
}

// Flap cuts Peers off from the rest, and lets them back, by turns until Heal.
type Flap struct {
	Peers []string      `yaml:"peers"`
	Every time.Duration `yaml:"every"`
}

func (s Flap) check(c *cast) error {
	if s.Every < pollInterval {
		return fmt.Errorf("every must be %v or more, as in `flap: {peers: [a], every: 500ms}`", pollInterval)
	}
	return c.checkPeers("peers", s.Peers...)
}

func (s Flap) apply(r *run) {
	r.net.flapping, r.net.period, r.net.away = r.indexes(s.Peers), s.Every, false
	r.flip()
	r.fault("the links of %s go down and up every %v", list(s.Peers), s.Every)
}

func (r *run) flip() {
	r.net.away, r.net.flipAt = !r.net.away, r.now()+r.net.period
	r.reconnect()
}

// Cut loses every message in one direction until Heal. The links stay up.
type Cut struct {
	From []string `yaml:"from"`
	To   []string `yaml:"to"`
}

func (s Cut) check(c *cast) error {
	return cmp.Or(c.checkPeers("from", s.From...), c.checkPeers("to", s.To...))
}

func (s Cut) apply(r *run) {
	if r.net.deaf == nil {
		r.net.deaf = map[int]bool{}
	}
	for _, to := range r.indexes(s.To) {
		r.net.deaf[to] = true
		for _, from := range r.indexes(s.From) {
			r.world.Cut(from, to)
		}
	}
	r.fault("messages from %s to %s are lost", list(s.From), list(s.To))
}

// maxDelay bounds a message's delay, and so the messages in flight.
const maxDelay = 10 * time.Second

// Network sets what happens to every message until Heal, or the next Network.
type Network struct {
	// Loss and Duplicate are chances from 0 to 1. GossipLoss spares all but gossip.
	Loss       float64 `yaml:"loss"`
	Duplicate  float64 `yaml:"duplicate"`
	GossipLoss float64 `yaml:"gossip_loss"`
	// A message takes Delay longer, and a random part of Jitter, which reorders.
	Delay  time.Duration `yaml:"delay"`
	Jitter time.Duration `yaml:"jitter"`
}

func (s Network) check(*cast) error {
	if min(s.Delay, s.Jitter) < 0 || max(s.Delay, s.Jitter) > maxDelay {
		return fmt.Errorf("delay and jitter must be from 0s to %v", maxDelay)
	}
	return cmp.Or(checkChance("loss", s.Loss), checkChance("duplicate", s.Duplicate), checkChance("gossip_loss", s.GossipLoss))
}

func checkChance(field string, p float64) error {
	if 0 <= p && p <= 1 {
		return nil
	}
	return fmt.Errorf("%s is %v, and must be from 0 to 1", field, p)
}

func (s Network) apply(r *run) {
	r.world.Weather = virtual.Weather(s)
	r.fault("the network has %s", cmp.Or(strings.Join(formatFields(s), ", "), "no loss or delay"))
}

// Heal ends Partition, Flap, Cut and Network.
type Heal struct{}

func (Heal) check(*cast) error { return nil }

func (Heal) apply(r *run) {
	r.heal()
	r.fault("the network heals")
}

func (r *run) heal() {
	if r.net = (topology{}); r.world != nil {
		r.world.Calm()
	}
	r.reconnect()
}
