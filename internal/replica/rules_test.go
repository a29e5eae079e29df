package replica_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/laws"
	"github.com/factmesh/factmesh/internal/replica"
)

func (n *node) setRules(predicate string, rules acl.Rules) {
	check(n.SetRules(n.actor(), ns, predicate, rules))
}

func strategy(name string) acl.Rules { return acl.Rules{Strategy: &crdt.Strategy{Name: name}} }

func sure(f crdt.Fact, confidence float64) crdt.Op {
	f.Confidence = &confidence
	return crdt.Write(f)
}

// team is an admin on two peers and two writers, who all hold the content key.
type team struct {
	*network
	other, b, c *node
}

func newTeam(t *testing.T) team {
	w := newNetwork(t)
	w.admin.write(crdt.Delete("s", "p"))
	team := team{w, w.open(w.admin.agent), w.join("b", acl.Write), w.join("c", acl.Write)}
	team.sync()
	return team
}

func (w team) nodes() []*node { return []*node{w.admin, w.other, w.b, w.c} }

func (w team) sync() {
	for _, n := range w.nodes() {
		w.admin.pull(n)
	}
	for _, n := range w.nodes() {
		n.pull(w.admin)
	}
}

func TestRulesComeToTheSameInEveryOrder(t *testing.T) {
	owner, appendOnly := acl.Rules{Owner: new("b")}, acl.Rules{AppendOnly: new(true)}
	write := func(n *node, subject, object string) { n.write(crdt.Write(fact(subject, object))) }
	for _, tc := range []struct {
		name, want string
		story      func(team)
	}{
		{"an owner spares what the admin had seen, and binds the rest", "s=seen u=owner", func(w team) {
			write(w.c, "s", "seen")
			w.admin.pull(w.c)
			w.admin.setRules("p", owner)
			write(w.c, "t", "unseen")
			w.c.write(crdt.Delete("s", "p"))
			write(w.b, "u", "owner")
		}},
		{"append-only voids a concurrent delete, and keeps equal entries", "s=old s=same s=same", func(w team) {
			write(w.admin, "s", "old")
			w.c.pull(w.admin)
			w.c.write(crdt.Delete("s", "p"))
			w.admin.setRules("", appendOnly)
			w.b.pull(w.admin)
			write(w.b, "s", "same")
			write(w.admin, "s", "same")
		}},
		{"lifting a restriction revives only what it had not seen", "t=unseen", func(w team) {
			w.admin.setRules("p", owner)
			write(w.c, "s", "seen")
			w.admin.pull(w.c)
			write(w.c, "t", "unseen")
			w.admin.setRules("p", acl.Rules{Owner: new("")})
		}},
		{"of two owners named at once, the later owns", "s=c", func(w team) {
			w.other.setRules("p", owner)
			w.admin.setRules("", strategy(crdt.LWW)) // Its clock moves on.
			w.admin.setRules("p", acl.Rules{Owner: new("c")})
			write(w.b, "s", "b")
			write(w.c, "s", "c")
		}},
		{"a predicate's rule outranks its namespace's, whichever came first", "s=>b>c", func(w team) {
			w.other.setRules("p", strategy(crdt.Manual))
			w.admin.setRules("", strategy(crdt.LWW))
			w.b.write(sure(fact("s", "b"), 0.9))
			w.c.write(sure(fact("s", "c"), 0.5))
		}},
		{"trust in one namespace outranks trust everywhere", "s=c>b", func(w team) {
			check(w.other.SetTrust(w.other.actor(), ns, "b", new(crdt.FullTrust/4)))
			check(w.admin.SetTrust(w.admin.actor(), "", "b", new(crdt.MaxTrust)))
			write(w.b, "s", "b")
			w.c.write(sure(fact("s", "c"), 0.5))
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newTeam(t)
			start := w.admin.log()
			tc.story(w)
			w.sync()
			w.admin.expect(tc.want)
			laws.Suite[*node, []byte]{
				New: func() *node {
					n := w.open(w.admin.agent)
					n.take(start...)
					return n
				},
				Apply: func(n *node, raw []byte) { n.take(raw) },
				View:  func(n *node) any { return n.state() },
				Model: func([][]byte) any { return w.admin.state() },
				Needs: parentsOf,
			}.CheckEveryOrder(t, w.admin.log()[len(start):])
		})
	}
}

func parentsOf(log [][]byte, i int) (parents []int) {
	for j, raw := range log[:i] {
		if slices.Contains(must(delta.Decode(log[i])).Parents, must(delta.Decode(raw)).ID) {
			parents = append(parents, j)
		}
	}
	return parents
}

func TestARestrictionRefusesAtOnceWhereItIsKnown(t *testing.T) {
	w := newTeam(t)
	w.admin.setRules("p", acl.Rules{Owner: new("b")})
	w.admin.setRules("log", acl.Rules{AppendOnly: new(true)})
	w.sync()
	entry := crdt.Fact{Subject: "s", Predicate: "log", Object: "x"}
	for i, c := range []struct {
		op   crdt.Op
		want error
	}{
		{crdt.Write(fact("s", "x")), acl.ErrOwned}, {crdt.Add(fact("s", "x")), acl.ErrOwned}, {crdt.Delete("s", "p"), acl.ErrOwned},
		{crdt.Write(entry), nil}, {crdt.Write(entry, crdt.IfVersion(crdt.None)), acl.ErrAppendOnly},
		{crdt.Remove("s", "log", "x"), acl.ErrAppendOnly}, {crdt.Retract("s", "log"), acl.ErrAppendOnly},
	} {
		if err := w.c.try(c.op).Err; !errors.Is(err, c.want) {
			t.Errorf("operation %d: got %v, want %v", i, err, c.want)
		}
	}
	if err := w.b.SetRules(w.b.actor(), ns, "p", acl.Rules{Owner: new("")}); !errors.Is(err, acl.ErrDenied) {
		t.Errorf("the owner lifting the rule: got %v", err)
	}
	if events, _, _ := w.c.Events(w.c.actor().Caller(), replica.EventFilter{Void: true}, replica.Page{}); len(events) > 0 {
		t.Errorf("a refused write is in the log: %+v", events)
	}
}
