package simulations

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// chaosSteps is how many moves a chaos scenario has, not counting the waits.
const chaosSteps = 70

// weighted is a move, and how often it is picked.
type weighted struct {
	weight int
	move   func(*chaos) Step
}

// chaosMoves are writes and every kind of fault.
var chaosMoves = []weighted{
	{22, func(c *chaos) Step { return c.claim() }},
	{6, func(c *chaos) Step { return Correct(c.claim()) }},
	{10, func(c *chaos) Step { return Add(c.claim()) }},
	{5, func(c *chaos) Step { w := c.claim(); w.Confidence = nil; return Remove(w) }},
	{4, func(c *chaos) Step { return Retract(c.slot()) }},
	{4, func(c *chaos) Step { return Delete(c.slot()) }},
	{5, (*chaos).retry},
	{6, (*chaos).partition},
	{2, func(c *chaos) Step { return Cut{From: c.some(), To: c.some()} }},
	{1, func(c *chaos) Step { return Flap{c.some(), pick[time.Duration](c, 50, 300, 1000) * time.Millisecond} }},
	{3, (*chaos).weather},
	{5, func(*chaos) Step { return Heal{} }},
	{3, func(c *chaos) Step { p := c.peer(); return c.until(Crash{p, c.IntN(3) > 0}, Restart{p}) }},
	{2, func(c *chaos) Step { return Restart{c.peer()} }},
	{1, func(c *chaos) Step { p := c.peer(); return c.until(Disk{Peer: p, Full: true}, Disk{Peer: p}) }},
	{3, func(c *chaos) Step { p := c.peer(); return c.until(Disk{Peer: p, Errors: 0.3}, Disk{Peer: p}) }},
	{3, func(c *chaos) Step {
		return Clock{c.peer(), pick[time.Duration](c, -1, 1) * pick(c, 0, 2*time.Second, 50*time.Second, time.Hour, 30*day, 70*year)}
	}},
	{2, func(c *chaos) Step { p := c.peer(); return c.until(Backup{p}, Restore{p}) }},
	{1, func(c *chaos) Step { return Wipe{c.peer()} }},
	{3, func(c *chaos) Step {
		p := c.peer()
		return c.until(Lie{p, pick(c, "withhold", "withhold", "forge", "truncate", "omit")}, Lie{Peer: p})
	}},
}

// chaos makes up a scenario. Its slots and values are few, so that they collide.
type chaos struct {
	*rand.Rand
	*Scenario
	move    int
	pending map[int][]Step // what is to follow each later move
	absent  string         // the peer that has yet to join
	keys    int
}

func newChaos(seed uint64) *Scenario { return newRandom(rand.NewPCG(seed, 0), chaosMoves) }

// newRandom makes up a scenario from the moves in table.
func newRandom(source rand.Source, table []weighted) *Scenario {
	return newRandomFor(&Scenario{
		Agents: []Agent{
			{Name: "planner", On: []string{"a"}, Write: []string{"*"}},
			{Name: "research", On: []string{"b", "c"}, Write: []string{"facts"}},
			{Name: "finance", On: []string{"c"}, Write: []string{"facts", "ledger"}},
			{Name: "scout", On: []string{"d"}, Append: []string{"facts"}},
			{Name: "auditor", On: []string{"e"}, Write: []string{"*"}},
		},
	}, source, table)
}

// newRandomFor is newRandom for other agents, on the peers a to e.
func newRandomFor(s *Scenario, source rand.Source, table []weighted) *Scenario {
	s.Peers = []string{"a", "b", "c", "d", "e"}
	c := &chaos{Rand: rand.New(source), pending: map[int][]Step{}, Scenario: s}
	if c.IntN(2) == 0 {
		c.absent = "e"
		c.pending[c.IntN(chaosSteps)] = []Step{Join{"e"}}
	}
	var moves []func(*chaos) Step
	for _, m := range table {
		// Each seed does without some moves, so that the rest get further.
		if len(moves) == 0 || c.IntN(5) > 0 {
			moves = append(moves, slices.Repeat([]func(*chaos) Step{m.move}, m.weight)...)
		}
	}
	for ; c.move < chaosSteps; c.move++ {
		c.Steps = append(append(c.Steps, pick(c, moves...)(c)), c.pending[c.move]...)
		if slices.ContainsFunc(c.pending[c.move], func(s Step) bool { _, ok := s.(Join); return ok }) {
			c.absent = ""
		}
		if pause := pick(c, 0, 0, 0, 3, 10, 50, 200, 700); pause > 0 {
			c.Steps = append(c.Steps, Wait{time.Duration(pause) * time.Millisecond})
		}
	}
	if c.IntN(3) == 0 {
		// Links that come back would hide it if a lost message were never made good.
		c.Steps = append(c.Steps, Heal{}, Wait{time.Second}, Network{Loss: 1}, c.claim(), Wait{500 * time.Millisecond})
	}
	return c.Scenario
}

func pick[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

// until returns step, and has then follow a few moves later.
func (c *chaos) until(step, then Step) Step {
	at := c.move + 1 + c.IntN(15)
	c.pending[at] = append(c.pending[at], then)
	return step
}

func (c *chaos) peer() string {
	for {
		if p := pick(c, c.Peers...); p != c.absent {
			return p
		}
	}
}

func (c *chaos) shuffled() []string {
	peers := slices.Clone(c.Peers)
	c.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	return peers
}

func (c *chaos) some() []string { return c.shuffled()[:1+c.IntN(2)] }

func (c *chaos) slot() Write {
	a := pick(c, c.Agents...)
	w := Write{By: a.Name, Namespace: pick(c, "", "", "", "ledger"), Subject: pick(c, "door", "door", "wall"), Predicate: "colour"}
	if len(a.On) > 1 {
		w.On = pick(c, a.On...)
	}
	return w
}

func (c *chaos) claim() Write {
	w := c.slot()
	w.Object, w.Confidence = pick(c, "red", "green", "blue"), pick(c, nil, nil, new(0.5), new(0.9))
	return w
}

// retry makes one operation on both peers of the agent that has two.
func (c *chaos) retry() Step {
	first := c.claim()
	c.keys++
	first.By, first.On, first.Namespace, first.Key = "research", "b", "", "k"+strconv.Itoa(c.keys)
	second := first
	if second.On = "c"; c.IntN(3) == 0 {
		return c.until(Add(first), Add(second))
	}
	return c.until(first, second)
}

func (c *chaos) partition() Step {
	peers, at := c.shuffled(), 1+c.IntN(3)
	return Partition{pick(c,
		[][]string{peers[:at]},
		[][]string{peers[:at+1], peers[at:]}, // bridged
		[][]string{peers[:at], peers[at : at+1]},
	)}
}

func (c *chaos) weather() Step {
	return Network{
		Loss: pick(c, 0, 0.05, 0.3), Duplicate: pick(c, 0, 0.2), GossipLoss: pick(c, 0, 0, 0.5, 1),
		Delay: pick[time.Duration](c, 0, 0, 300) * time.Millisecond, Jitter: pick[time.Duration](c, 0, 20, 1500) * time.Millisecond,
	}
}
