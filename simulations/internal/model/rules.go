package model

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// The things that a Setting can be of, and the type of each one's value.
const (
	StrategyRule   = "strategy"    // Strategy
	OwnerRule      = "owner"       // delta.Author
	AppendOnlyRule = "append_only" // true
	TrustRule      = "trust"       // float64
)

// Setting is one change to one rule.
type Setting struct {
	ID delta.OpID
	// Stamp is its delta's. At settles changes that had not seen each other.
	Stamp, At hlc.Timestamp
	Rule      string
	// Namespace is empty for trust everywhere. Of is a predicate, an agent's key
	// for trust, or empty for a whole namespace.
	Namespace, Of string
	// Value is nil if the rule is lifted.
	Value any
	// Saw reports whether its author held a write or a setting.
	Saw func(delta.OpID) bool
}

// Rules are the settings that a peer holds.
type Rules []*Setting

// Where returns those that keep picks.
func (r Rules) Where(keep func(*Setting) bool) Rules {
	return slices.DeleteFunc(slices.Clone(r), func(s *Setting) bool { return !keep(s) })
}

// value is that of the last setting, which no other had seen.
func (r Rules) value(rule, ns, of string) any {
	all := r.Where(func(s *Setting) bool { return s.Rule == rule && s.Namespace == ns && s.Of == of })
	last := all.Where(func(s *Setting) bool {
		return !slices.ContainsFunc(all, func(later *Setting) bool { return later.Saw(s.ID) })
	})
	if len(last) == 0 {
		return nil
	}
	return slices.MaxFunc(last, func(a, b *Setting) int { return cmp.Or(a.At.Compare(b.At), a.ID.Compare(b.ID)) }).Value
}

// inherited is a predicate's own value, or else its namespace's.
func (r Rules) inherited(rule, ns, predicate string) any {
	if own := r.value(rule, ns, predicate); own != nil {
		return own
	}
	return r.value(rule, ns, "")
}

// Forbid reports whether the settings that had not seen o make it void.
func (r Rules) Forbid(ns, predicate string, o *Op) bool {
	binding := r.Where(func(s *Setting) bool { return !s.Saw(o.ID) })
	owner, owned := binding.inherited(OwnerRule, ns, predicate).(delta.Author)
	return owned && owner != o.Author || binding.inherited(AppendOnlyRule, ns, predicate) != nil && o.Kind != delta.Append
}

// Ranking returns how the claims of a predicate are ranked.
func (r Rules) Ranking(ns, predicate string) Ranking {
	strategy, _ := r.inherited(StrategyRule, ns, predicate).(Strategy)
	return Ranking{strategy, func(a delta.Author) float64 {
		for i := 0; i < 2 && len(r) > 0; i++ {
			if weight, ok := r.value(TrustRule, []string{ns, ""}[i], a.String()).(float64); ok {
				return weight
			}
		}
		return 1
	}}
}
