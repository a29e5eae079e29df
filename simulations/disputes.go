package simulations

import (
	"math/rand/v2"
	"slices"
	"time"
)

// disputeMoves are mostly rules, rival claims and changes of mind, with the
// faults that make them concurrent.
var disputeMoves = []weighted{
	{24, func(c *chaos) Step { return c.opinion() }},
	{3, func(c *chaos) Step { return Correct(c.opinion()) }},
	{5, func(c *chaos) Step { return Add(c.opinion()) }},
	{1, func(c *chaos) Step { w := c.claim(); w.Confidence = nil; return Remove(w) }},
	{2, func(c *chaos) Step { return Retract(c.slot()) }},
	{2, func(c *chaos) Step { return Delete(c.slot()) }},
	{3, (*chaos).retry},
	{9, (*chaos).strategy},
	{3, (*chaos).restriction},
	{5, func(c *chaos) Step {
		return Trust{pick(c, c.Agents...).Name, pick(c, nil, new(0.0), new(0.5), new(2.0)), pick(c, "", DefaultNamespace)}
	}},
	{4, (*chaos).resolution},
	{12, (*chaos).regret},
	{5, (*chaos).partition},
	{5, func(*chaos) Step { return Heal{} }},
	{1, (*chaos).weather},
	{2, func(c *chaos) Step { return Restart{c.peer()} }},
	{2, func(c *chaos) Step { return Clock{c.peer(), pick(c, 0, -time.Hour, 2*time.Second, 70*year)} }},
	// The admin forgets some of its changes, so that rules too are set concurrently.
	{2, func(c *chaos) Step { return c.until(Backup{"a"}, Restore{"a"}) }},
}

func newDisputes(seed uint64) *Scenario { return newRandom(rand.NewPCG(seed, 1), disputeMoves) }

// opinion is a claim with what the strategies go by.
func (c *chaos) opinion() Write {
	w := c.claim()
	w.Object, w.Source = pick(c, w.Object, w.Object, "R ed"), pick(c, "", "sensor", "rumour")
	w.Observed = pick(c, 0, 0, year, 2*year, 99*year)
	return w
}

func (c *chaos) scoped(s Rules) Rules {
	s.Namespace, s.Predicate = pick(c, "", "", "", "ledger"), pick(c, "", "colour")
	return s
}

func (c *chaos) strategy() Step {
	return c.scoped(pick(c,
		Rules{Lift: []string{"strategy"}}, Rules{Strategy: "confidence", HalfLife: time.Second}, Rules{Strategy: "lww"},
		Rules{Strategy: "freshest"}, Rules{Strategy: "freshest", Sources: []string{"sensor"}}, Rules{Strategy: "merge"},
		Rules{Strategy: "authority", Authority: []string{"finance", "research"}}, Rules{Strategy: "vote"}, Rules{Strategy: "vote"},
		Rules{Strategy: "manual"}, Rules{Strategy: "func:absent"},
	))
}

func (c *chaos) restriction() Step {
	set := c.scoped(pick(c, Rules{Owner: pick(c, "planner", "research")}, Rules{AppendOnly: true}))
	return c.until(set, Rules{Namespace: set.Namespace, Predicate: set.Predicate, Lift: []string{"owner", "append_only"}})
}

func (c *chaos) resolution() Step {
	w := c.claim()
	s := Resolve{By: w.By, On: w.On, Namespace: w.Namespace, Subject: w.Subject, Predicate: w.Predicate}
	if s.Strategy = pick(c, "", "", "vote", "lww", "merge"); s.Strategy == "" {
		s.Value = w.Object
	}
	return s
}

// regret has the agent of the last write undo it, and perhaps think again.
func (c *chaos) regret() Step {
	w := c.slot()
	for _, step := range slices.Backward(c.Steps) {
		if last, ok := step.(Write); ok && c.IntN(4) > 0 {
			w = last
			break
		}
	}
	undo := Undo{w.By, w.On, w.Namespace}
	if then := pick[Step](c, nil, undo, Redo(undo), Redo(undo)); then != nil {
		at := c.move + c.IntN(3)
		c.pending[at] = append(c.pending[at], then)
	}
	return undo
}
