package simulations

import (
	"math/rand/v2"
	"time"
)

// approvalMoves are the life of records, with the faults that make approvals,
// withdrawals and the revocations of approvers concurrent.
var approvalMoves = []weighted{
	{22, (*chaos).proposal},
	{14, func(c *chaos) Step { return c.verdict() }},
	{7, func(c *chaos) Step { s := c.verdict(); s.Revision = ""; return Withdraw(s) }},
	{3, func(c *chaos) Step { return Report{By: c.member(), Source: "spec", Revision: pick(c, "1", "2")} }},
	{1, func(c *chaos) Step { return Report{By: c.member(), Task: "trial", Close: true} }},
	{3, func(c *chaos) Step {
		rights := Grant{Agent: c.member(), Approve: []string{DefaultNamespace}}
		if c.IntN(4) == 0 {
			rights.Approve, rights.Propose = nil, rights.Approve
		}
		return c.until(Revoke(rights), rights)
	}},
	{2, (*chaos).revival},
	{7, (*chaos).partition},
	{4, func(*chaos) Step { return Heal{} }},
	{1, (*chaos).weather},
	{2, func(c *chaos) Step { p := c.peer(); return c.until(Crash{p, c.IntN(2) > 0}, Restart{p}) }},
	{2, func(c *chaos) Step { return Clock{c.peer(), pick(c, 0, 0, -time.Hour, 10*day, 100*day)} }},
	{2, func(c *chaos) Step { p := c.peer(); return c.until(Backup{p}, Restore{p}) }},
}

func newApprovals(seed uint64) *Scenario {
	all := []string{DefaultNamespace}
	s := &Scenario{Governed: all}
	for i, name := range []string{"planner", "lead", "finance", "scout", "auditor"} {
		s.Agents = append(s.Agents, Agent{Name: name, On: []string{string(rune('a' + i))}, Read: all, Propose: all, Approve: all})
	}
	s.Agents[3].Approve = nil
	return newRandomFor(s, rand.NewPCG(seed, 2), approvalMoves)
}

func (c *chaos) member() string { return pick(c, c.Agents...).Name }

// proposal is of one of a few texts, and some agents soon pass judgement on it.
func (c *chaos) proposal() Step {
	s := Propose{
		By: c.member(), Subject: pick(c, "door", "door", "door", "room", "house"), Predicate: "colour", Object: pick(c, "red", "green", "blue"),
		Source: pick(c, "spec", "plan", "plan", "plan", "plan", ""), Revision: pick(c, "1", "1", "2"), Task: pick(c, "", "", "", "trial"),
	}
	s.DerivedFrom = map[string][]string{"room": {"door"}, "house": {"room"}}[s.Subject]
	for range c.IntN(3) {
		at := c.move + 1 + c.IntN(3)
		c.pending[at] = append(c.pending[at], Approve{By: c.member(), Subject: s.Subject, Predicate: s.Predicate, Object: s.Object})
	}
	return s
}

// revival has one side of a split withdraw a text while the other approves it anew.
func (c *chaos) revival() Step {
	p := Propose{By: "scout", Subject: "door", Predicate: "colour", Object: pick(c, "red", "green", "blue"), Source: "plan"}
	by := func(agent string) Approve {
		return Approve{By: agent, Subject: p.Subject, Predicate: p.Predicate, Object: p.Object}
	}
	pause := Wait{300 * time.Millisecond}
	c.pending[c.move] = append(c.pending[c.move],
		p, pause, by("lead"), pause, Partition{[][]string{{"b"}}}, Withdraw(by("lead")), p, pause, by("finance"))
	return Heal{}
}

func (c *chaos) verdict() Approve {
	return Approve{
		By: c.member(), Subject: pick(c, "door", "door", "door", "room", "house"), Predicate: "colour",
		Object: pick(c, "", "red", "green", "blue"), Revision: pick(c, "", "", "2"),
	}
}
