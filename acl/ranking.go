package acl

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

var fullTrust = new(crdt.FullTrust)

// Strategy implements crdt.Rulebook.
func (p *Policy) Strategy(ns, predicate string) *crdt.Strategy {
	return p.Rules(ns, predicate).Strategy
}

// Trust implements crdt.Rulebook.
func (p *Policy) Trust(ns string, author delta.Author) crdt.Weight {
	return *cmp.Or(p.trust[trustKey{ns, author}].current, p.trust[trustKey{"", author}].current, fullTrust)
}

// Governed implements crdt.Rulebook.
func (p *Policy) Governed(ns string) bool { return p.Rules(ns, "").Governed != nil }

// HasRole implements crdt.Rulebook.
func (p *Policy) HasRole(author delta.Author, role string) bool {
	return p.hasRole(author, role, (*grant).live)
}

func (p *Policy) hasRole(author delta.Author, role string, holds func(*grant) bool) bool {
	m := p.members[author]
	return m != nil && slices.ContainsFunc(m.grants, func(g *grant) bool { return g.Access == marker(role) && holds(g) })
}

// AsOf returns the rulebook made by the operations that had picks.
func (p *Policy) AsOf(had func(delta.OpID, hlc.Timestamp) bool) crdt.Rulebook { return earlier{p, had} }

type earlier struct {
	policy *Policy
	had    func(delta.OpID, hlc.Timestamp) bool
}

func (e earlier) Strategy(ns, predicate string) *crdt.Strategy {
	return e.rules(ns, predicate).Strategy
}

func (e earlier) Governed(ns string) bool { return e.rules(ns, "").Governed != nil }

func (e earlier) rules(ns, predicate string) *Rules {
	b := e.policy.rules[ns]
	if b == nil {
		return noRules
	}
	return b.resolve(predicate, func(s *setting[Rules]) bool { return s.counts() && e.had(s.id, s.stamp) })
}

func (e earlier) Trust(ns string, author delta.Author) crdt.Weight {
	then := func(ns string) *crdt.Weight {
		w, _ := e.policy.trust[trustKey{ns, author}].changes.latest(func(s *setting[*crdt.Weight]) bool { return s.counts() && e.had(s.id, s.stamp) })
		return w
	}
	return *cmp.Or(then(ns), then(""), fullTrust)
}

func (e earlier) HasRole(author delta.Author, role string) bool {
	return e.policy.hasRole(author, role, func(g *grant) bool {
		for r := range g.binding {
			if e.had(r.id, r.stamp) {
				return false
			}
		}
		return g.counts() && e.had(g.id, g.stamp)
	})
}
