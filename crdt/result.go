package crdt

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/parallel"
	"github.com/factmesh/factmesh/internal/wire"
)

// standing returns the claim that the operation n, with content c, is judged by.
// n is nil if the operation has not been made.
func (j *judge) standing(n *node, c *Content) *node {
	switch {
	case c.Kind == delta.Append:
		if n == nil {
			return nil
		}
		return j.surest(j.slot.tags(n.setKey()))
	case c.Kind == delta.Add || c.Kind == delta.Remove:
		return j.surest(j.slot.tags(c.Object))
	case j.Name == Merge:
		return j.surest(slices.DeleteFunc(slices.Clone(j.claims), func(x *node) bool { return c.Claims() && x.object != c.Object }))
	}
	return j.winner
}

// Standing describes the slot of the operation id, whose content is c.
func (s *Store) Standing(v View, id ID, c *Content) Standing {
	if s.governed(&v) {
		return s.clerk(v).standingAt(c.Slot)
	}
	j := s.judge(&v, s.slots.get(c.Slot))
	return Standing{j.claimOrNil(j.standing(s.node(id), c)), j.slot.version(), j.conflict()}
}

// Check returns a StaleError if c expects a version that its slot is not at, or
// expects none and repeats what author was overruled on. A slot whose claims
// have all expired reads as empty, so None matches it too.
func (s *Store) Check(v View, author delta.Author, c *Content) error {
	if s.governed(&v) {
		return s.clerk(v).check(c)
	} else if c.Extra.terms().Upkeep != (Upkeep{}) {
		return Invalid("owner", "and review_at are for governed namespaces, and %q is not one", s.namespace)
	}
	expected := c.Expected()
	if expected == "" && !s.overrules {
		return nil
	}
	sl := s.slots.get(c.Slot)
	switch {
	case expected == "" && !sl.overruled(author, c), expected == sl.version():
		return nil
	case expected == None && s.countRows(new(v), sl) == 0:
		return nil
	}
	now := s.Standing(v, ID{}, c)
	return &StaleError{c.Subject, c.Predicate, expected, now.Version, now.Current}
}

// Result says what became of the operation id, whose content is c.
func (s *Store) Result(v View, id ID, c *Content) Result {
	if s.governed(&v) {
		return s.clerk(v).resultOf(id, c.Slot)
	}
	n := s.node(id)
	sl := n.slot
	if sl == nil || sl.Slot != c.Slot { // A retry of what was erased, or cannot be read.
		sl = s.slots.get(c.Slot)
	}
	j := s.judge(&v, sl)
	if n.kind != c.Kind { // A retry, under rules that have changed since the first try.
		first := *c
		first.Kind, c = n.kind, &first
	}
	res := j.result(n, c)
	res.ID = id
	return res
}

// Foresee gives each new Write in d the Result that it will have if it gets its slot
// to itself, as most do. It needs no store, so it can run while d is being synced.
// Each result's ID and Repeated are set, and content gives that of an operation in d.
func Foresee(d *delta.Delta, agent string, results []Result, content func(index uint32) *Content) {
	var claims []Claim
	o, name := origin{id: d.ID, author: d.Author, stamp: d.Stamp}, func(delta.Author) string { return agent }
	for i := range results {
		res := &results[i]
		if res.Repeated || content(res.ID.Index).Kind != delta.Write {
			continue
		}
		c := content(res.ID.Index)
		if len(claims) == 0 {
			claims = make([]Claim, len(results)-i)
		}
		n, sum := node{origin: &o, index: uint16(res.ID.Index), kind: c.Kind}, claimSum{}
		n.hold(c)
		sum.toggle(&n)
		res.Version, res.Won, res.Resolution = sum.version(), true, unopposed
		res.Current, claims = &claims[0], claims[1:]
		n.show(res.Current, d.Namespace, c.Slot, name)
	}
}

// Answer fills in the Result of each intent, whose ID and Repeated are set, unless
// it has come out as Foresee said.
func (s *Store) Answer(loop parallel.Loop, v View, intents []Intent, results []Result) {
	var open []int
	for i := range results {
		res := &results[i]
		if n := s.node(res.ID); !res.Won || res.Repeated || !n.live || n.slot == nil || !s.plain(&v, n.slot) || n.slot.outlivedDelete() != nil {
			open = append(open, i)
		}
	}
	if len(open) > 0 {
		s.judgeResults(loop, v, intents, results, open)
	}
}

func (s *Store) judgeResults(loop parallel.Loop, v View, intents []Intent, results []Result, open []int) {
	loop.InParts(len(open), func(from, to int) {
		for _, i := range open[from:to] {
			repeated := results[i].Repeated
			results[i] = s.Result(v, results[i].ID, &intents[i].Content)
			results[i].Repeated = repeated
		}
	})
}

var unopposed = Resolution{Accept, "no claim disagrees"}

// Preview returns the Result that c would have if author made it at stamp. It
// has no ID, and the version that the slot is at now.
func (s *Store) Preview(v View, author delta.Author, stamp hlc.Timestamp, c *Content) Result {
	if s.governed(&v) {
		return s.clerk(v).preview(author, stamp, c)
	}
	trial := partialSlot(c.Slot)
	n := &node{origin: &origin{author: author, stamp: stamp}, kind: c.Kind, slot: trial, counts: true, arrival: math.MaxUint32}
	sl := s.slots.get(c.Slot)
	if sl != nil {
		var links nodeList
		links.set(slices.Clone(sl.tips()))
		n.order(links)
		for x := range sl.claims() {
			trial.enter(x.fresh(), &Content{Object: x.object, Confidence: x.confidence, Extra: x.extra})
		}
	}
	trial.step(n, c)
	j := s.judge(&v, trial)
	res := j.result(n, c)
	res.Version = sl.version()
	return res
}

func (j *judge) result(n *node, c *Content) Result {
	top := j.standing(n, c)
	res := Result{Version: j.slot.version(), Current: j.claimOrNil(top), Provisional: c.Expected() != ""}
	if competes(c.Kind) || c.Kind == delta.Retract || c.Kind == delta.Undo {
		res.ConflictType = j.conflict()
	}
	res.Conflict = res.ConflictType != ""
	switch {
	case !n.counts: // Only a retry can be told this, or the next.
		res.Resolution = Resolution{Reject, "the first operation under this idempotency key is void or erased: use a new key"}
	case n.undone:
		res.Resolution = Resolution{KeepExisting, "the operation has been undone"}
	case c.Claims():
		res.Resolution = j.ofClaim(n, top, c)
	default:
		res.Resolution = j.ofRemoval(top, c)
	}
	res.Won = res.Resolution.Action != KeepExisting && res.Resolution.Action != Reject
	return res
}

func (j *judge) ofClaim(n, top *node, c *Content) Resolution {
	switch stands := top != nil && (top.object == c.Object || j.agree(top, n)); {
	case !stands && n.expired(j.view.Now):
		return Resolution{KeepExisting, "the claim has already expired"}
	case !stands && !n.live:
		return Resolution{KeepExisting, "a later operation has replaced this claim"}
	case !stands && !j.eligible(n):
		return Resolution{Reject, j.explain(n)}
	case !stands:
		return Resolution{KeepExisting, j.explain(n)}
	case !competes(c.Kind):
		return Resolution{Accept, "the value stands beside any others"}
	}
	switch rival := j.bestAgainst(top); {
	case rival != nil && j.Name == Merge:
		return Resolution{Merged, "the rule lets every value stand"}
	case rival != nil:
		return Resolution{Supersede, j.explain(rival)}
	case j.conflict() == ConfidenceConflict:
		return Resolution{Merged, "the claims agree on the value, and the row shows " + j.describe(top)}
	case c.Kind == delta.Correct:
		return Resolution{Accept, "the version matched, so the claim replaces all that were there"}
	}
	return unopposed
}

func (j *judge) ofRemoval(top *node, c *Content) Resolution {
	action := KeepExisting
	if c.Kind == delta.Retract || c.Kind == delta.Undo {
		action = Accept
	}
	written := func(n *node) bool { return n.object == c.Object && (n == j.winner || j.Name == Merge) }
	switch {
	case top != nil:
		return Resolution{action, fmt.Sprintf("%s from %s stands", brief(top.object), j.view.Name(top.origin.author))}
	case c.Kind == delta.Remove && slices.ContainsFunc(j.claims, written):
		return Resolution{action, "the value was written, not added, so it stands: retract or delete it instead"}
	case c.Kind == delta.Remove:
		return Resolution{Accept, "the value is not in the slot any more"}
	case j.dispute != "":
		return Resolution{action, j.dispute}
	case c.Kind == delta.Retract:
		return Resolution{Accept, "the agent has no claim in the slot any more"}
	case c.Kind == delta.Undo:
		return Resolution{Accept, "the slot is as it was before"}
	}
	return Resolution{Accept, "every claim seen here is cleared"}
}

// Holds reports whether author has a live claim that says all that c does, or a
// record that it has not itself replaced or taken back.
func (s *Store) Holds(v View, author delta.Author, c *Content) bool {
	sl := cmp.Or(s.slots.get(c.Slot), emptySlot)
	own := slices.Concat(sl.register.all(), sl.tags(c.Object))
	if s.governed(&v) {
		own = s.clerk(v).docket(sl).offered(c.Extra.terms().Upkeep)
	}
	return slices.ContainsFunc(own, func(n *node) bool {
		return n.origin.author == author && n.object == c.Object && n.confidence == c.Confidence &&
			(n.extra == nil && c.Extra == nil || bytes.Equal(wire.Marshal(n.extra.provenance()), wire.Marshal(c.Extra.provenance())))
	})
}
