package simulations

import (
	"math/rand/v2"
	"time"
)

// bookingMoves are calls to the voters, and the faults that Raft has to bear.
var bookingMoves = []weighted{
	{50, func(c *chaos) Step { return c.call() }},
	{4, func(c *chaos) Step { return c.claim() }},
	{5, (*chaos).partition},
	{1, func(c *chaos) Step { return Cut{From: c.some(), To: c.some()} }},
	{2, (*chaos).weather},
	{8, func(*chaos) Step { return Heal{} }},
	{4, func(c *chaos) Step { return Depose{pick[time.Duration](c, 10, 500, 3000) * time.Millisecond} }},
	{2, func(c *chaos) Step { p := c.peer(); return c.until(Crash{p, c.IntN(3) > 0}, Restart{p}) }},
	{2, func(c *chaos) Step { return Restart{c.peer()} }},
	{6, func(c *chaos) Step { return Voter{c.peer(), c.IntN(5) < 2} }},
	{1, func(c *chaos) Step { p := c.peer(); return c.until(Disk{Peer: p, Errors: 0.3}, Disk{Peer: p}) }},
	{1, func(c *chaos) Step { return Clock{c.peer(), pick(c, -time.Hour, 2*time.Second, 70*year)} }},
	{1, func(c *chaos) Step { p := c.peer(); return c.until(Backup{p}, Restore{p}) }},
	{1, func(c *chaos) Step { return Recover{c.peer()} }},
	{4, func(*chaos) Step { return Wait{1500 * time.Millisecond} }},
}

func newBookings(seed uint64) *Scenario {
	s := newRandom(rand.NewPCG(seed, 6), bookingMoves)
	for i, a := range s.Agents {
		if a.Name == "research" || a.Name == "finance" { // The scout's peer votes without reading.
			s.Agents[i].Write = append(a.Write, "rooms", "stock")
		}
	}
	s.Steps = append([]Step{
		Declare{"rooms", "locked"}, Declare{"stock", "optimistic"},
		Voter{Peer: "b"}, Voter{Peer: "d"}, Wait{time.Second},
	}, s.Steps...)
	return s
}

func (c *chaos) call() Step {
	s := pick(c, Call{By: "planner"}, Call{By: "research", On: "b"}, Call{By: "research", On: "c"}, Call{By: "finance"}, Call{By: "auditor"})
	s.Namespace, s.Subject, s.Predicate, s.Op = "stock", "towels", "count", pick(c, "get", "book", "swap", "swap", "swap", "clear")
	if c.IntN(2) == 0 {
		s.Namespace, s.Subject, s.Predicate, s.Op = "rooms", pick(c, "1", "1", "2"), "guest", pick(c, s.Op, s.Op, "hold")
	}
	return s
}
