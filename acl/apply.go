package acl

import (
	"sync"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/lww"
)

// Doubt is the earlier deltas whose verdict a policy delta may have changed.
type Doubt struct {
	// All is set when an admin was removed, which can void any act of an admin,
	// and so reach any delta.
	All bool
	// Otherwise they are those at Positions, and those Named.
	Positions []int
	Named     []delta.ID
	// Within has the namespaces where that goes for single operations too.
	Within map[string]bool
	// Declared has the namespaces that have become ordered, and any delta in them.
	Declared []string
	// Ranking is set if rival claims may rank differently now, and Strategy if
	// even a lone claim may read differently.
	Ranking, Strategy bool
}

// selective is a restriction or an erasure, and whether it counted when last asked.
type selective struct {
	*act
	namespace string
	counted   bool
}

// Apply folds in an admitted policy delta that arrived at pos. unseen returns
// the earlier positions that it does not descend from, ascending.
func (p *Policy) Apply(d *delta.Delta, pos int, unseen func() []int) Doubt {
	doubt := Doubt{Within: map[string]bool{}}
	concurrent := sync.OnceValue(func() []int {
		doubt.Positions = unseen()
		return doubt.Positions
	})
	for i := range d.Ops {
		op, a := &d.Ops[i], &act{d.OpID(i), p.grants[d.Grant], pos, d.Stamp}
		revocation := func() *sighted {
			doubt.All, doubt.Ranking = a.under.Right == Founder, true
			return &sighted{*a, concurrent()}
		}
		name := func() {
			for _, link := range op.Links {
				doubt.Named = append(doubt.Named, link.Delta)
			}
		}
		selects := func() {
			p.selective = append(p.selective, selective{a, d.Namespace, a.counts()})
			doubt.Within[d.Namespace] = true
		}
		content, _ := decode(op, p.Right(d.Grant))
		// An admin's removal is final, so what is void for that reason is not kept. A
		// grant still admits deltas, and the voters may still commit a motion, or a
		// write under a rule.
		if op.Kind != delta.Grant && op.Kind < delta.Install && p.Right(d.Grant) == Admin && !a.counts() {
			if c, ok := content.(change[Rules]); ok {
				p.rulebook(d.Namespace).keep(&setting[Rules]{c, sighted{act: *a}})
			}
			continue
		}
		switch c := content.(type) {
		case Grant:
			g := &grant{Grant: c, act: *a, holder: p.member(c.Key)}
			p.grants[a.id], g.holder.grants = g, append(g.holder.grants, g)
			g.holder.label(g)
			doubt.Ranking = doubt.Ranking || g.isMarker()
		case []delta.OpID:
			for _, g := range p.lookup(c) {
				g.revocations = append(g.revocations, revocation())
			}
		case ban:
			m := p.member(c.Key)
			m.bans = append(m.bans, revocation())
		case takeBack:
			name()
			for _, link := range c {
				p.takenBack[link.Delta] = append(p.takenBack[link.Delta], a)
			}
		case erase:
			name()
			selects()
			if p.erase(d.Namespace, a, op.Links, c); len(c.Retries) > 0 {
				concurrent()
			}
		case change[Rules]:
			s := &setting[Rules]{c, sighted{act: *a}}
			if c.Value.restricts() {
				s.unseen = concurrent()
				selects()
			}
			p.setRules(d.Namespace, s)
			doubt.Ranking, doubt.Strategy = true, true
		case change[*crdt.Weight]:
			p.setTrust(d.Namespace, &setting[*crdt.Weight]{c, sighted{act: *a}})
			doubt.Ranking = true
		case change[[]Access]:
			p.roles[c.Name] = append(p.roles[c.Name], &setting[[]Access]{c, sighted{act: *a}})
		}
		if len(d.Ops) == 1 || d.IsGenesis() {
			p.order(d, a, content, &doubt, concurrent)
		}
	}
	if doubt.All {
		p.refresh(&doubt)
	}
	return doubt
}

// refresh derives again whatever rests on an admin's authority.
func (p *Policy) refresh(doubt *Doubt) {
	doubt.Strategy = true
	for _, m := range p.members {
		m.counting = lww.Register[string]{}
		for _, g := range m.grants {
			m.label(g)
		}
	}
	for _, b := range p.rules {
		b.refresh()
	}
	for key, t := range p.trust {
		p.trust[key] = t.refreshed()
	}
	for i := range p.selective {
		if s := &p.selective[i]; s.counted != s.counts() {
			s.counted, doubt.Within[s.namespace] = !s.counted, true
		}
	}
}
