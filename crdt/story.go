package crdt

import (
	"cmp"
	"slices"
	"time"
)

// State is where a claim stands in its slot.
type State string

// The states. The first five are of live claims.
const (
	StateCurrent  State = "current"
	StateAgreeing State = "agreeing"
	StateLost     State = "lost"
	StateDisputed State = "disputed"
	StateExpired  State = "expired"
	// StateSuperseded is a claim that was replaced, retracted or deleted.
	StateSuperseded State = "superseded"
	StateUndone     State = "undone"
	// StateRepeated is a retry of an earlier claim.
	StateRepeated State = "repeated"
	StateVoid     State = "void"
)

// Trace is one claim in an Explanation.
type Trace struct {
	Claim
	State State `json:"state"`
	// Score is confidence times the author's trust.
	Score float64 `json:"score"`
	// Rationale says why it does not stand.
	Rationale string `json:"rationale,omitempty"`
	// Received is when this peer stored it, by this peer's clock.
	Received time.Time `json:"received"`
}

// Explanation says why a slot reads as it does.
type Explanation struct {
	Namespace string `json:"namespace"`
	Subject   string `json:"subject"`
	Predicate string `json:"predicate"`
	Standing
	// Strategy names the rule in force, and Rationale says how it decided.
	Strategy  string `json:"strategy"`
	Rationale string `json:"rationale"`
	// Claims has the live ones, best first, and then the others, latest first.
	Claims []Trace `json:"claims"`
	// Omitted counts the claims that did not fit. Events has them all.
	Omitted int `json:"omitted,omitempty"`
}

// Explain traces the claims in a slot, for as long as more, which is given each
// one and may complete it, returns true.
func (s *Store) Explain(v View, key Slot, load Loader, more func(*Trace) bool) (Explanation, error) {
	if s.governed(&v) {
		return s.clerk(v).explain(key, more), nil
	}
	sl := cmp.Or(s.slots.get(key), &slot{Slot: key})
	j := s.judge(&v, sl)
	if v.Rules != nil && sl.register.len() == 0 {
		j.Strategy = cmp.Or(v.Rules.Strategy(s.namespace, key.Predicate), j.Strategy)
	}
	x := Explanation{
		Namespace: s.namespace, Subject: key.Subject, Predicate: key.Predicate, Strategy: j.label(), Claims: []Trace{},
		Standing: Standing{j.claimOrNil(j.winner), sl.version(), j.conflict()}, Rationale: j.summary(),
	}
	dead := slices.DeleteFunc(slices.Clone(sl.history()), func(n *node) bool { return n.live || !claims(n.kind) })
	slices.SortFunc(dead, func(a, b *node) int { return compareOrder(b, a) })
	all := append(j.ranked(slices.Collect(sl.claims())), dead...)
	for _, n := range all {
		state, why := j.state(n)
		if !n.live {
			c, err := load(n.id())
			if err != nil {
				return x, err
			}
			n = n.fresh()
			n.object, n.confidence, n.extra = c.Object, c.Confidence, c.Extra
		}
		x.Claims = append(x.Claims, Trace{Claim: j.claim(n), State: state, Score: billionths(j.score(n)), Rationale: why})
		if !more(&x.Claims[len(x.Claims)-1]) {
			break
		}
	}
	x.Omitted = len(all) - len(x.Claims)
	return x, nil
}

func (j *judge) summary() string {
	switch kind := j.conflict(); {
	case j.winner != nil && kind == ValueConflict:
		return j.explain(j.bestAgainst(j.winner))
	case kind != "":
		return j.describeConflict(kind).Resolution.Rationale
	case j.dispute != "":
		return j.dispute
	case !j.anySurvivor():
		return "no claim stands"
	}
	return "no claim disagrees"
}

func (j *judge) state(n *node) (_ State, why string) {
	switch {
	case !n.counts:
		return StateVoid, ""
	case !n.first():
		return StateRepeated, ""
	case n.undone:
		return StateUndone, ""
	case !n.live:
		return StateSuperseded, ""
	case n.expired(j.view.Now):
		return StateExpired, ""
	case n == j.winner, !competes(n.kind), j.Name == Merge:
		return StateCurrent, ""
	case j.winner == nil:
		return StateDisputed, j.dispute
	case j.agree(n, j.winner):
		return StateAgreeing, ""
	}
	return StateLost, j.explain(n)
}
