package search

import (
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
)

// Match returns the stated facts that fit t, and then those that follow from the
// declarations of their namespace. Nothing inferred is stored, so it goes when a
// premise does.
func (r Reader) Match(t Triple, infer bool, b Bounds) Subgraph {
	x := newExplorer(b)
	for s := range x.stated(r, t) {
		if !x.show(*s, startAt(s.Subject).along(s, s.Object)) {
			break
		}
	}
	if infer {
		x.infer(r, t)
	}
	return x.Subgraph
}

// relation is all the ways in which a predicate's facts can be come by.
type relation struct {
	predicate  string
	ways       []reading
	transitive bool
}

// relations returns those that the rules add something to, in order.
func relations(rules map[string]*acl.Rules) (all []relation) {
	mirrors := map[string][]string{} // what each predicate is, read backward
	for _, p := range slices.Sorted(maps.Keys(rules)) {
		if rules[p].Transitive != nil {
			mirrors[p] = slices.Clip(mirrors[p])
		}
		if rules[p].Symmetric != nil {
			mirrors[p] = append(mirrors[p], p)
		}
		if q := rules[p].Inverse; q != nil {
			mirrors[p], mirrors[*q] = append(mirrors[p], *q), append(mirrors[*q], p)
		}
	}
	for _, p := range slices.Sorted(maps.Keys(mirrors)) {
		rel := relation{predicate: p, ways: []reading{{p, false}}}
		for i := 0; i < len(rel.ways); i++ {
			way := rel.ways[i]
			rel.transitive = rel.transitive || rules[way.predicate] != nil && rules[way.predicate].Transitive != nil
			for _, q := range mirrors[way.predicate] {
				if mirror := (reading{q, !way.backward}); !slices.Contains(rel.ways, mirror) {
					rel.ways = append(rel.ways, mirror)
				}
			}
		}
		all = append(all, rel)
	}
	return all
}

func (x *explorer) infer(r Reader, t Triple) {
	for i := range r {
		within := r[i : i+1]
		for _, rel := range relations(r[i].Rules()) {
			if t.Predicate != "" && t.Predicate != rel.predicate {
				continue
			}
			switch {
			case t.Subject != "":
				x.conclude(within, rel, t.Subject, t.Object, false)
			case t.Object != "":
				x.conclude(within, rel, t.Object, "", true)
			default:
				x.concludeAll(within, rel)
			}
		}
	}
}

func (x *explorer) concludeAll(r Reader, rel relation) {
	done := map[string]bool{}
	for _, way := range rel.ways {
		for _, subject := range x.cross(r, "", "", []reading{way.reversed()}) {
			if !done[subject] {
				done[subject] = true
				x.conclude(r, rel, subject, "", false)
			}
		}
	}
}

// conclude shows what follows about one subject, or with backward one object, each
// by its surest path. to, unless empty, is the only other end wanted.
func (x *explorer) conclude(r Reader, rel relation, from, to string, backward bool) {
	ways, depth := slices.Clone(rel.ways), x.Depth
	for i := range ways {
		ways[i].backward = ways[i].backward != backward
	}
	if !rel.transitive {
		depth = 1
	}
	claim := func(t *trail) Step {
		s := Step{Namespace: t.last.Namespace, Subject: from, Predicate: rel.predicate, Object: t.node, Confidence: t.confidence}
		if backward {
			s.Subject, s.Object = s.Object, s.Subject
		}
		return s
	}
	surest := map[string]*trail{}
	var ends []string
	x.spread(r, []*trail{startAt(from)}, depth, ways, func(t *trail) bool {
		known := surest[t.node]
		switch s := claim(t); {
		case to != "" && t.node != to, x.shown[s.statement()]:
		case known == nil:
			surest[t.node], ends = t, append(ends, t.node)
		case t.confidence > known.confidence && !known.states(s):
			surest[t.node] = t
		}
		return len(x.Facts)+len(ends) <= x.Limit
	})
	// What was found before the work ran out is still true.
	cut := x.Truncated
	x.Truncated = false
	for _, end := range ends {
		x.show(premises(claim(surest[end]), surest[end], backward))
	}
	x.Truncated = x.Truncated || cut
}

// states reports whether the trail is just the fact itself.
func (t *trail) states(fact Step) bool {
	return t.length == 1 && t.last.statement() == fact.statement()
}

// premises completes a conclusion, and has its trail run from subject to object.
func premises(fact Step, via *trail, backward bool) (Step, *trail) {
	if via.states(fact) {
		return *via.last, via
	}
	turned := startAt("")
	fact.Support = via.last.Support
	for t := via; t.length > 0; t = t.before {
		fact.Support, turned = min(fact.Support, t.last.Support), turned.along(t.last, "")
	}
	if backward {
		turned.confidence = via.confidence
		return fact, turned
	}
	return fact, via
}
