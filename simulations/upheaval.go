package simulations

import (
	"math/rand/v2"
	"slices"
	"time"
)

// upheavalMoves are changes of rights and erasures by several admins at once, among
// writes and the faults that make them concurrent.
var upheavalMoves = []weighted{
	{24, func(c *chaos) Step { return c.claim() }},
	{4, func(c *chaos) Step { return Correct(c.claim()) }},
	{5, func(c *chaos) Step { return Add(c.claim()) }},
	{4, func(c *chaos) Step { return Delete(c.slot()) }},
	{3, (*chaos).retry},
	{6, func(c *chaos) Step { return c.rights() }},
	{8, func(c *chaos) Step { g := c.rights(); return c.until(Revoke(g), c.regrant(g)) }},
	{3, func(c *chaos) Step {
		g := c.rights()
		return Role{Name: pick(c, "writer", "editor"), Read: g.Read, Append: g.Append, Write: g.Write, By: g.By}
	}},
	{1, func(c *chaos) Step { return c.target() }},
	{5, func(c *chaos) Step { return Appoint{Agent: c.deputy(), By: c.admin()} }},
	{4, func(c *chaos) Step {
		s := Dismiss{Agent: c.deputy(), By: c.admin()}
		return c.until(s, Appoint(s))
	}},
	{2, func(c *chaos) Step { return TakeBack(c.target()) }},
	{4, func(c *chaos) Step { return Erase{Subject: pick(c, "door", "door", "wall", ""), By: c.admin()} }},
	{2, func(c *chaos) Step { return Retain{pick(c, 0, time.Second, 2*time.Second), "ledger"} }},
	{8, (*chaos).partition},
	{5, func(*chaos) Step { return Heal{} }},
	{2, (*chaos).weather},
	{3, func(c *chaos) Step { p := c.peer(); return c.until(Crash{p, c.IntN(3) > 0}, Restart{p}) }},
	{1, func(c *chaos) Step { p := c.peer(); return c.until(Disk{Peer: p, Errors: 0.3}, Disk{Peer: p}) }},
	{1, func(c *chaos) Step { return Clock{c.peer(), pick(c, 0, -time.Hour, 2*time.Second, 70*year)} }},
	{2, func(c *chaos) Step { p := c.peer(); return c.until(Backup{p}, Restore{p}) }},
	{1, func(c *chaos) Step { p := c.peer(); return c.until(Lie{p, "withhold"}, Lie{Peer: p}) }},
}

func newUpheaval(seed uint64) *Scenario {
	s := newRandom(rand.NewPCG(seed, 2), upheavalMoves)
	// A ticket is never answered once its agent is expelled.
	s.Steps = slices.DeleteFunc(s.Steps, func(step Step) bool { _, joins := step.(Join); return joins })
	s.Steps = append([]Step{Appoint{Agent: "finance"}, Appoint{Agent: "auditor"}, Settle{}}, s.Steps...)
	return s
}

func (c *chaos) deputy() string { return pick(c, "finance", "auditor") }

func (c *chaos) admin() string { return pick(c, "", c.deputy(), c.deputy()) }

func (c *chaos) target() Expel { return Expel{Agent: pick(c, c.Agents...).Name, By: c.admin()} }

// rights are often those that the agent began with, so that revoking them succeeds.
func (c *chaos) rights() Grant {
	a := pick(c, c.Agents...)
	pattern := []string{pick(c, "facts", "ledger", "*")}
	g := pick(c, Grant{Append: a.Append, Write: a.Write}, Grant{Append: a.Append, Write: a.Write},
		Grant{Read: pattern}, Grant{Write: pattern}, Grant{Roles: []string{pick(c, "writer", "writer", "editor")}})
	g.Agent, g.By = a.Name, c.admin()
	return g
}

func (c *chaos) regrant(g Grant) Step {
	g.By = c.admin()
	return g
}
