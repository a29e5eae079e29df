package crdt_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// rules is a crdt.Rulebook with one strategy. C is the only lead.
type rules struct {
	chosen crdt.Strategy
	// halves is the trust of each author that has its own.
	halves map[byte]int
}

func (r rules) Strategy(_, _ string) *crdt.Strategy    { return &r.chosen }
func (rules) HasRole(a delta.Author, role string) bool { return a[0] == 'C' && role == "lead" }
func (rules) Governed(string) bool                     { return false }

func (r rules) Trust(_ string, a delta.Author) crdt.Weight {
	return crdt.Weight(r.trust(a[0])) * crdt.FullTrust / 2
}

func (r rules) trust(author byte) int {
	if halves, ok := r.halves[author]; ok {
		return halves
	}
	return 2
}

func (r rules) at(seconds int64) crdt.View {
	v := at(seconds)
	v.Rules, v.Funcs = r, map[string]crdt.StrategyFunc{"first": func([]crdt.Claim) int { return 0 }}
	return v
}

var (
	uneven = map[byte]int{'A': 1, 'C': 4}
	// rulebooks has every strategy. Weights and confidences differ by powers of
	// two, so that scores tie.
	rulebooks = map[string]rules{
		"confidence": {},
		"trust":      {halves: uneven},
		"half-life":  {crdt.Strategy{Name: crdt.ByConfidence, HalfLife: crdt.Duration(time.Second)}, map[byte]int{'B': 0, 'C': 4}},
		"lww":        {crdt.Strategy{Name: crdt.LWW}, uneven},
		"freshest":   {chosen: crdt.Strategy{Name: crdt.Freshest}},
		"sources":    {chosen: crdt.Strategy{Name: crdt.Freshest, Sources: []string{"sensor"}}},
		"merge":      {crdt.Strategy{Name: crdt.Merge}, uneven},
		"authority":  {chosen: crdt.Strategy{Name: crdt.ByAuthority, Authority: []string{"role:lead", delta.Author{'B'}.String()}}},
		"vote":       {crdt.Strategy{Name: crdt.Vote}, map[byte]int{'C': 4}},
		"manual":     {chosen: crdt.Strategy{Name: crdt.Manual}},
		"function":   {chosen: crdt.Strategy{Name: "func:first"}},
		"lacking":    {chosen: crdt.Strategy{Name: "func:other"}},
	}
)

func (x *modelOp) written() bool { return x.kind == delta.Write || x.kind == delta.Correct }

func (r rules) score(x *modelOp) int64 { return int64(x.tenths * r.trust(x.author)) }

func (r rules) surestFirst(a, b *modelOp) int {
	return cmp.Or(cmp.Compare(r.score(b), r.score(a)), order(b, a))
}

func (r rules) agree(a, b *modelOp) bool {
	plain := func(x *modelOp) string { return strings.ToLower(strings.TrimSpace(x.object)) }
	return a.object == b.object || r.chosen.Name == crdt.Vote && a.written() && b.written() && plain(a) == plain(b)
}

// merit is what the strategy goes by before it looks at a claim's score.
func (r rules) merit(x *modelOp, rivals model) *big.Int {
	var merit int64
	switch r.chosen.Name {
	case crdt.ByConfidence:
		return new(big.Int).Lsh(big.NewInt(r.score(x)), uint(x.latest)) // A half-life of 1 s.
	case crdt.ByAuthority:
		merit = int64(x.author)
	case crdt.Vote:
		for _, v := range rivals {
			later := func(y *modelOp) bool { return y.author == v.author && order(y, v) > 0 }
			if x.written() && r.agree(v, x) && !slices.ContainsFunc(rivals, later) {
				merit += r.score(v)
			}
		}
	case crdt.Freshest:
		if merit = cmp.Or(x.observed, x.latest); r.barred(x) {
			merit -= 1000
		}
	}
	return big.NewInt(merit)
}

func (r rules) barred(x *modelOp) bool {
	return r.chosen.Sources != nil && x.source != r.chosen.Sources[0]
}

func (r rules) bestFirst(claims, rivals model) model {
	return slices.SortedFunc(slices.Values(claims), func(a, b *modelOp) int {
		tie := r.surestFirst
		if slices.Contains([]string{crdt.LWW, crdt.Freshest, crdt.ByConfidence}, r.chosen.Name) {
			tie = func(a, b *modelOp) int { return order(b, a) }
		}
		return cmp.Or(r.merit(b, rivals).Cmp(r.merit(a, rivals)), tie(a, b))
	})
}

func (r rules) differ(rivals model) bool {
	return slices.ContainsFunc(rivals, func(x *modelOp) bool { return !r.agree(x, rivals[0]) })
}

// winner is nil in a dispute.
func (r rules) winner(rivals model) *modelOp {
	switch best, name := r.bestFirst(rivals, rivals)[0], r.chosen.Name; {
	case r.barred(best), r.differ(rivals) && (name == crdt.Manual || name == "func:other"):
		return nil
	case r.differ(rivals) && name == "func:first":
		return slices.MinFunc(rivals, order)
	default:
		return best
	}
}

func (m model) current(subject string, now int64) model {
	return m.live(subject).where(func(x *modelOp) bool { return x.expires == 0 || now < x.expires })
}

func (r rules) rows(m model, subject string, now int64) (lines []string) {
	version, current := m.live(subject).version(), m.current(subject, now)
	row := func(top *modelOp, many bool, beside model) {
		var rivals, agreeing []string
		shown := model{top}
		for _, x := range beside {
			if slices.ContainsFunc(shown, func(y *modelOp) bool { return y != nil && y.author == x.author && y.object == x.object }) {
				continue
			}
			if shown = append(shown, x); top != nil && r.agree(x, top) {
				agreeing = append(agreeing, short(x.id))
			} else {
				rivals = append(rivals, short(x.id))
			}
		}
		disputed := top == nil
		top = cmp.Or(top, new(modelOp))
		lines = append(lines, fmt.Sprintln(subject, top.object, many, disputed, short(top.id), version, rivals, agreeing))
	}
	competes := func(x *modelOp) bool { return x.written() && r.chosen.Name != crdt.Merge }
	values := map[string]model{}
	for _, x := range current.where(func(x *modelOp) bool { return !competes(x) && x.kind != delta.Append }) {
		values[x.object] = append(values[x.object], x)
	}
	if rivals := current.where(competes); len(rivals) > 0 {
		top := r.winner(rivals)
		value := cmp.Or(top, new(modelOp)).object
		row(top, false, r.bestFirst(slices.Concat(rivals, values[value]), rivals))
		delete(values, value)
	}
	for _, value := range slices.Sorted(maps.Keys(values)) {
		slices.SortFunc(values[value], r.surestFirst)
		row(values[value][0], true, values[value])
	}
	for _, x := range slices.SortedFunc(slices.Values(current), order) {
		if x.kind == delta.Append {
			row(x, true, nil)
		}
	}
	return lines
}

func (r rules) conflict(m model, subject string, now int64) crdt.ConflictType {
	current := m.current(subject, now)
	rivals := current.where((*modelOp).written)
	unanswered := func(x *modelOp) bool { return x.kind == delta.Delete && slices.Contains(m.effective(subject), x) }
	switch {
	case len(rivals) > 1 && (r.differ(rivals) || r.winner(rivals) == nil):
		return crdt.ValueConflict
	case len(current) > 0 && slices.ContainsFunc(m.tips(subject), unanswered):
		return crdt.DeletedConflict
	case slices.ContainsFunc(rivals, func(x *modelOp) bool { return x.tenths != rivals[0].tenths }):
		return crdt.ConfidenceConflict
	}
	return ""
}
