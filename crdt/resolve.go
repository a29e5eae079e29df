package crdt

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// compareRank puts the better claim last: by confidence, and then by order. It
// never asks whether one author had seen the other's claim, so network timing
// can decide a tie and nothing else.
func compareRank(a, b *node) int {
	if c := cmp.Compare(a.confidence, b.confidence); c != 0 {
		return c
	}
	return compareOrder(a, b)
}

func (n *node) expired(now time.Time) bool { return n.expires() && !now.Before(n.extra.ExpiresAt) }

// best returns the highest ranked of the claims that are unexpired and whose
// value is not except, or nil.
func best(claims []*node, now time.Time, except string) (top *node) {
	for _, n := range claims {
		if !n.expired(now) && n.object != except && (top == nil || compareRank(n, top) > 0) {
			top = n
		}
	}
	return top
}

// standing returns the claim that an operation with this content is judged by.
func (sl *slot) standing(c *Content, now time.Time) *node {
	switch {
	case sl == nil:
		return nil
	case c.Kind == delta.Add || c.Kind == delta.Remove:
		return best(sl.tags(c.Object), now, "")
	}
	return best(sl.register, now, "")
}

// Current returns the claim that stands, as in Result, and the slot's version.
func (s *Store) Current(v View, c *Content) (*Claim, Version) {
	sl := s.slots[c.Slot]
	return s.claimOrNil(v, sl.standing(c, v.Now)), sl.version()
}

// Check returns a StaleError if c expects a version that its slot is not at. A
// slot whose claims have all expired reads as empty, so None matches it too.
func (s *Store) Check(v View, c *Content) error {
	expected, sl := c.Expected(), s.slots[c.Slot]
	if expected == "" || expected == sl.version() || expected == None && sl.countRows(v.Now) == 0 {
		return nil
	}
	current, version := s.Current(v, c)
	return &StaleError{c.Subject, c.Predicate, expected, version, current}
}

// Result says what became of the operation id, whose content is c.
func (s *Store) Result(v View, id ID, c *Content) Result {
	n, sl := s.node(id), s.slots[c.Slot]
	top := sl.standing(c, v.Now)
	res := Result{ID: id, Version: sl.version(), Current: s.claimOrNil(v, top), Provisional: c.Expected() != ""}
	var runnerUp *node
	if top != nil && top.kind != delta.Add {
		runnerUp = best(sl.register, v.Now, top.object)
	}
	res.Conflict = runnerUp != nil

	action, why := Accept, ""
	switch {
	case !c.Claims():
		why = sl.explainRemoval(v, c, top)
		if c.Kind != delta.Retract && top != nil || c.Kind == delta.Remove && sl.holds(c.Object, v.Now) {
			action = KeepExisting
		}
	case top == nil || top.object != c.Object:
		action, why = KeepExisting, "a later operation has replaced this claim"
		if n.expired(v.Now) {
			why = "the claim has already expired"
		} else if n.live {
			why = explain(v, top, n)
		}
	case res.Conflict:
		action, why = Supersede, explain(v, top, runnerUp)
	case c.Kind == delta.Add:
		why = "the value stands beside any others"
	case c.Kind == delta.Correct:
		why = "the version matched, so the claim replaces all that were there"
	default:
		why = "no claim disagrees"
	}
	res.Won, res.Resolution = action != KeepExisting, Resolution{action, why}
	return res
}

// holds reports whether the register's winner is object.
func (sl *slot) holds(object string, now time.Time) bool {
	if sl == nil {
		return false
	}
	winner := best(sl.register, now, "")
	return winner != nil && winner.object == object
}

func (sl *slot) explainRemoval(v View, c *Content, top *node) string {
	switch {
	case top != nil:
		return fmt.Sprintf("%s from %s stands", brief(top.object), v.Name(top.origin.author))
	case c.Kind == delta.Remove && sl.holds(c.Object, v.Now):
		return "the value was written, not added, so it stands: retract or delete it instead"
	case c.Kind == delta.Remove:
		return "the value is not in the slot any more"
	case c.Kind == delta.Retract:
		return "the agent has no claim in the slot any more"
	}
	return "every claim seen here is cleared"
}

// explain says why winner outranks loser.
func explain(v View, winner, loser *node) string {
	describe := func(n *node) string {
		return fmt.Sprintf("%s from %s (confidence %v)", brief(n.object), v.Name(n.origin.author), n.confidence.Float())
	}
	because := "its confidence is higher"
	if winner.confidence == loser.confidence {
		because = "their confidence is equal and it was written later"
		if winner.origin.stamp == loser.origin.stamp && winner.depth == loser.depth {
			because = "their confidence and stamps are equal and its ID is greater"
		}
	}
	return describe(winner) + " beats " + describe(loser) + " because " + because
}

// brief quotes the start of text, for a message.
func brief(text string) string {
	const most = 60
	if len(text) <= most*utf8.UTFMax && utf8.RuneCountInString(text) <= most {
		return strconv.Quote(text)
	}
	return fmt.Sprintf("%.*q…", most, text)
}
