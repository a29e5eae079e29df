package crdt

import (
	"cmp"
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// History returns every operation on the slots that f selects, dead and void
// ones too, in order of arrival.
func (s *Store) History(f Filter) []ID {
	var nodes []*node
	for sl := range s.selected(&f) {
		nodes = append(nodes, sl.history...)
	}
	return arrivalIDs(nodes)
}

func arrivalIDs(nodes []*node) []ID {
	slices.SortFunc(nodes, compareArrival)
	ids := make([]ID, len(nodes))
	for i, n := range nodes {
		ids[i] = n.id()
	}
	return ids
}

// Narrate sets Action and Previous on events that count. It replays their slots
// in the order that every peer agrees on, under the strategy of today.
func (s *Store) Narrate(v View, events []*Event, load Loader) error {
	var slots []*slot
	wanted := map[*slot]map[*node]*Event{}
	for _, e := range events {
		n := s.node(e.ID)
		if e.Action = Deleted; claims(n.kind) {
			e.Action = Created
		}
		if Governing(n.kind) {
			s.clerk(v).narrate(n, e)
			continue
		}
		if len(n.slot.history) == 1 || n.kind == delta.Add || n.kind == delta.Append || n.kind == delta.Remove {
			continue
		}
		if wanted[n.slot] == nil {
			slots, wanted[n.slot] = append(slots, n.slot), map[*node]*Event{}
		}
		wanted[n.slot][n] = e
	}
	for _, sl := range slots {
		if err := s.narrateSlot(v, sl, wanted[sl], load); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) narrateSlot(v View, sl *slot, wanted map[*node]*Event, load Loader) error {
	then := &slot{Slot: sl.Slot, partial: true}
	// An undo or a twin calls for a refold, which waits until an event needs it.
	stale := false
	look := func() (j judge, err error) {
		if stale {
			err, stale = then.refold(load), false
		}
		err = cmp.Or(err, then.fill(then.register, load))
		return s.judge(&v, then), err
	}
	for _, n := range slices.SortedFunc(slices.Values(sl.history), compareOrder) {
		if len(wanted) == 0 {
			break
		}
		e, own := wanted[n], false
		if e != nil {
			v.Now = e.Time
			before, err := look()
			if err != nil {
				return err
			}
			e.Previous = before.claimOrNil(before.winner)
			own = slices.ContainsFunc(before.claims, func(x *node) bool { return x.origin.author == n.origin.author })
		}
		c := n.fresh()
		c.counts = c.counts && n.kind != delta.Add && n.kind != delta.Append && n.kind != delta.Remove // Only the register is told of.
		then.history = append(then.history, c)
		if stale = stale || !n.follows(); !stale {
			then.step(c, &Content{Kind: c.kind})
		}
		if e == nil {
			continue
		}
		delete(wanted, n)
		after, err := look()
		switch {
		case err != nil:
			return err
		case after.winner == c && e.Previous != nil && e.Previous.Author != n.origin.author && e.Previous.Object != c.object:
			e.Action = Superseded
		case own && competes(n.kind), n.kind == delta.Undo:
			e.Action = Updated
		}
	}
	return nil
}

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
	sl := cmp.Or(s.slots[key], &slot{Slot: key})
	j := s.judge(&v, sl)
	if v.Rules != nil && len(sl.register) == 0 {
		j.Strategy = cmp.Or(v.Rules.Strategy(s.namespace, key.Predicate), j.Strategy)
	}
	x := Explanation{
		Namespace: s.namespace, Subject: key.Subject, Predicate: key.Predicate, Strategy: j.label(), Claims: []Trace{},
		Standing: Standing{j.claimOrNil(j.winner), sl.version(), j.conflict()}, Rationale: j.summary(),
	}
	dead := slices.DeleteFunc(slices.Clone(sl.history), func(n *node) bool { return n.live || !claims(n.kind) })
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
	case len(j.survivors()) == 0:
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
