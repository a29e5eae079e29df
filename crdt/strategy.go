package crdt

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/internal/limits"
)

// The names of the strategies. Each ranks claims by what they say and who made
// them, never by who had seen what, and leaves a tie to the later claim.
const (
	// ByConfidence, the default, ranks by confidence times the author's trust.
	ByConfidence = "confidence"
	// LWW takes the last claim written.
	LWW = "lww"
	// Freshest takes the claim observed last. One with no ObservedAt counts as
	// observed when it was written.
	Freshest = "freshest"
	// Merge lets every value stand.
	Merge = "merge"
	// ByAuthority ranks by a list of agents and roles, and then by confidence.
	ByAuthority = "authority"
	// Vote gives each agent one vote, weighted by confidence and trust. Values
	// are compared without regard to case and spacing.
	Vote = "vote"
	// Learned is Vote, with each agent's trust multiplied by a weight that is
	// learned from the feedback on its claims.
	Learned = "learned"
	// Manual picks no winner: a disagreement reads as a dispute until resolved.
	Manual = "manual"
)

const (
	// FuncPrefix, followed by its name, selects a StrategyFunc.
	FuncPrefix = "func:"
	// RolePrefix, followed by its name, ranks a role in Strategy.Authority.
	RolePrefix = "role:"
)

// Strategies lists the names of those that are built in.
func Strategies() []string {
	return []string{ByConfidence, LWW, Freshest, Merge, ByAuthority, Vote, Learned, Manual}
}

// Strategy says how rival claims are settled.
type Strategy struct {
	// Name is one of the names above. In a rule, the empty name undoes the choice.
	Name string `json:"name" cbor:"1,keyasint"`
	// HalfLife, for ByConfidence, halves a claim's score for each such span
	// between it and a later one. All claims age alike, so the ranking is the
	// same whenever it is read.
	HalfLife Duration `json:"half_life,omitzero" cbor:"2,keyasint,omitzero"`
	// Sources, for Freshest, are the only ones whose claims can win.
	Sources []string `json:"sources,omitempty" cbor:"3,keyasint,omitempty"`
	// Authority, for ByAuthority, lists agents and roles, highest first. Anyone
	// else ranks below them. In the log an agent is named by its key.
	Authority []string `json:"authority,omitempty" cbor:"4,keyasint,omitempty"`
}

// StrategyFunc picks among claims that disagree, which come in the order they
// were written. It returns the index of the winner, or -1 for a dispute. It must
// depend on nothing but the claims, and must not call the peer.
type StrategyFunc func(claims []Claim) int

func (s *Strategy) String() string {
	text := cmp.Or(s.Name, ByConfidence)
	switch {
	case s.HalfLife != 0:
		text += " with a half-life of " + s.HalfLife.String()
	case len(s.Sources) > 0:
		text += " among " + strings.Join(s.Sources, ", ")
	case len(s.Authority) > 0:
		text += " of " + strings.Join(s.Authority, ", then ")
	}
	return text
}

// Check returns what is wrong with s, or nil.
func (s *Strategy) Check() error {
	name, isFunc := strings.CutPrefix(s.Name, FuncPrefix)
	switch {
	case !isFunc && name != "" && !slices.Contains(Strategies(), name):
		return Invalid("strategy", "is %.40q, and must be one of %s, or %sNAME", name, strings.Join(Strategies(), ", "), FuncPrefix)
	case s.HalfLife != 0 && s.Name != ByConfidence:
		return Invalid("half_life", "is for the %s strategy only", ByConfidence)
	case s.HalfLife != 0 && time.Duration(s.HalfLife) < time.Second:
		return Invalid("half_life", "is %v, and must be at least 1s", s.HalfLife)
	case len(s.Sources) > 0 && s.Name != Freshest:
		return Invalid("sources", "are for the %s strategy only", Freshest)
	case (len(s.Authority) > 0) != (s.Name == ByAuthority):
		return Invalid("authority", "must list agents or roles for the %s strategy, and for no other", ByAuthority)
	}
	err := cmp.Or(CheckSize("sources", len(s.Sources), limits.Patterns, "names"), CheckSize("authority", len(s.Authority), limits.Patterns, "names"))
	for _, source := range s.Sources {
		err = cmp.Or(err, CheckText("sources", source, limits.TermBytes))
	}
	for _, who := range s.Authority {
		err = cmp.Or(err, CheckLabel("authority", who))
	}
	if isFunc {
		err = cmp.Or(err, CheckLabel("strategy", name))
	}
	return err
}

// Weight is an agent's trust, in millionths.
type Weight uint32

// The default trust, and the greatest.
const (
	FullTrust Weight = 1e6
	MaxTrust         = 1000 * FullTrust
)

// NewWeight rounds trust to a Weight.
func NewWeight(trust float64) (Weight, error) {
	if !(0 <= trust && trust <= MaxTrust.Float()) {
		return 0, Invalid("weight", "is %v, and must be from 0 to %v", trust, MaxTrust.Float())
	}
	return Weight(math.Round(trust * float64(FullTrust))), nil
}

// Float returns w on the scale where 1 is the default.
func (w Weight) Float() float64 { return float64(w) / float64(FullTrust) }
