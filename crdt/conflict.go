package crdt

import (
	"cmp"
	"crypto/sha256"
	"iter"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// ConflictType says what the claims in a slot differ about.
type ConflictType string

// The types, in order of precedence.
const (
	// ValueConflict is claims of different values.
	ValueConflict ConflictType = "value"
	// DeletedConflict is a claim that survived a concurrent Delete.
	DeletedConflict ConflictType = "deleted"
	// ConfidenceConflict is claims of one value with different confidence.
	ConfidenceConflict ConflictType = "confidence"
)

// Conflict is a slot whose claims differ, and how it reads for now. It stays
// open until an operation that has seen all sides ends the difference.
type Conflict struct {
	Namespace string       `json:"namespace"`
	Subject   string       `json:"subject"`
	Predicate string       `json:"predicate"`
	Type      ConflictType `json:"type"`
	Version   Version      `json:"version"`
	// Strategy names the rule in force.
	Strategy string `json:"strategy"`
	// Current is the winner. It is nil if all stand, and in a dispute.
	Current  *Claim `json:"current"`
	Disputed bool   `json:"disputed,omitempty"`
	// Claims are all the sides, best first.
	Claims []Claim `json:"claims"`
	// Resolution is as the latest of them was told, or would have been.
	Resolution Resolution `json:"resolution"`
}

// outlivedDelete returns a Delete that no operation has followed and that left
// claims standing, since it had not seen them.
func (sl *slot) outlivedDelete() (last *node) {
	if sl.register.len() == 0 && sl.set() == nil {
		return nil
	}
	for _, n := range sl.tips() {
		if n.kind == delta.Delete && n.effective() && (last == nil || compareOrder(n, last) > 0) {
			last = n
		}
	}
	return last
}

// conflict returns the type of the slot's conflict, or "".
func (j *judge) conflict() ConflictType {
	switch {
	case len(j.claims) > 1 && (j.dispute != "" || slices.ContainsFunc(j.claims, func(n *node) bool { return !j.agree(n, j.claims[0]) })):
		return ValueConflict
	case j.slot.outlivedDelete() != nil && j.anySurvivor():
		return DeletedConflict
	case len(j.claims) > 1 && slices.ContainsFunc(j.claims, func(n *node) bool { return n.confidence != j.claims[0].confidence }):
		return ConfidenceConflict
	}
	return ""
}

func (j *judge) anySurvivor() bool {
	for n := range j.slot.claims() {
		if !n.expired(j.view.Now) {
			return true
		}
	}
	return false
}

func (j *judge) survivors() []*node {
	return slices.DeleteFunc(slices.Collect(j.slot.claims()), func(n *node) bool { return n.expired(j.view.Now) })
}

// Conflicts yields the open conflicts in the slots that f selects, in order.
func (s *Store) Conflicts(v View, f Filter) iter.Seq[Conflict] {
	if s.governed(&v) {
		return s.clerk(v).conflicts(f)
	}
	slots := s.selected(&f)
	// Where conflicts are common, a page is found sooner than they are all sorted.
	const rare = 32
	if f.Subject == "" && len(s.varying) < s.slots.len()/rare {
		var varying []*slot
		for sl := range s.varying {
			if (f.Predicate == "" || sl.Predicate == f.Predicate) && sl.Compare(f.After.Slot) > 0 {
				varying = append(varying, sl)
			}
		}
		slices.SortFunc(varying, func(a, b *slot) int { return a.Compare(b.Slot) })
		slots = slices.Values(varying)
	}
	return func(yield func(Conflict) bool) {
		for sl := range slots {
			if !s.varying[sl] {
				continue
			}
			j := s.judge(&v, sl)
			if kind := j.conflict(); kind != "" && sl.Slot != f.After.Slot && !yield(j.describeConflict(kind)) {
				return
			}
		}
	}
}

// CountConflicts returns how many Conflicts would yield with no filter.
func (s *Store) CountConflicts(v View) (count int) {
	if s.governed(&v) {
		return s.clerk(v).count((*docket).disputed)
	}
	for sl := range s.varying {
		if j := s.judge(&v, sl); j.conflict() != "" {
			count++
		}
	}
	return count
}

func (j *judge) describeConflict(kind ConflictType) Conflict {
	c := Conflict{
		Namespace: j.store.namespace, Subject: j.slot.Subject, Predicate: j.slot.Predicate, Type: kind,
		Version: j.slot.version(), Strategy: j.label(), Current: j.claimOrNil(j.winner), Disputed: j.dispute != "",
	}
	sides := j.claims
	if kind == DeletedConflict {
		sides = j.survivors()
		c.Resolution = Resolution{KeepExisting, j.view.Name(j.slot.outlivedDelete().origin.author) + " deleted the slot without having seen these claims, so they stand"}
	} else {
		last := slices.MaxFunc(sides, compareOrder)
		content := &Content{Kind: delta.Write, Object: last.object}
		c.Resolution = j.ofClaim(last, j.standing(last, content), content)
	}
	for _, n := range j.ranked(sides) {
		c.Claims = append(c.Claims, j.claim(n))
	}
	return c
}

// Choice settles a conflict, by a value or by a strategy.
type Choice struct {
	// Value becomes the slot's one value. It need not have been claimed.
	Value string `json:"value,omitempty"`
	// Strategy picks among the claims, this once.
	Strategy *Strategy `json:"strategy,omitempty"`
	// Confidence defaults to the winner's with a strategy, and to 1 with a value.
	Confidence *float64 `json:"confidence,omitempty"`
	Reason     string   `json:"reason,omitempty"`
	// IfVersion refuses the choice if the slot is no longer as the caller saw it.
	IfVersion Version `json:"if_version,omitempty"`
}

// Resolve returns the batch that settles a slot. It supersedes every claim, and
// keeps those who lost from simply repeating themselves.
func (s *Store) Resolve(v View, key Slot, choice Choice) ([]Op, error) {
	if s.governed(&v) {
		return nil, Invalid("namespace", "%q is governed: approve the record that should stand", s.namespace)
	}
	if (choice.Value == "") == (choice.Strategy == nil) {
		return nil, Invalid("value", "or strategy is needed, and not both")
	}
	strategy := cmp.Or(choice.Strategy, defaultStrategy)
	if err := strategy.Check(); err != nil {
		return nil, err
	}
	sl := cmp.Or(s.slots.get(key), emptySlot)
	j := s.judgeBy(strategy, &v, sl)
	if !j.anySurvivor() {
		return nil, Invalid("subject", "%s has no claim about %s to resolve", brief(key.Subject), brief(key.Predicate))
	}
	seen := IfVersion(cmp.Or(choice.IfVersion, sl.version()))
	adopt := func(n *node) Fact {
		f := Fact{Subject: key.Subject, Predicate: key.Predicate, Object: choice.Value}
		if n != nil {
			f.Object, f.Confidence, f.Provenance = n.object, new(n.confidence.Float()), n.extra.provenance()
		}
		f.Confidence, f.Reason = cmp.Or(choice.Confidence, f.Confidence), cmp.Or(choice.Reason, f.Reason)
		return f
	}
	var fact Fact
	switch {
	case choice.Strategy == nil:
		fact = adopt(nil)
	case j.Name == Merge:
		ops := []Op{Delete(key.Subject, key.Predicate, seen)}
		for _, n := range slices.Backward(j.ranked(j.survivors())) { // The best claim of each value is added last.
			ops = append(ops, Add(adopt(n)))
		}
		return ops, nil
	case j.winner == nil:
		return nil, Invalid("strategy", "picks no winner here (%s): give a value", cmp.Or(j.dispute, "the values were added, and do not compete"))
	default:
		fact = adopt(j.winner)
	}
	op := Write(fact, seen)
	d := op.edit()
	for _, n := range j.ranked(j.claims) {
		if n.extra != nil {
			d.overruled = append(d.overruled, n.extra.Overruled...)
		}
		if n.object != fact.Object {
			d.overruled = append(d.overruled, markOf(n.origin.author, n.object))
		}
	}
	d.overruled = d.overruled[max(0, len(d.overruled)-limits.Overruled):]
	return []Op{op}, nil
}

// mark stands for one agent's claim of one value.
type mark [8]byte

func markOf(author delta.Author, object string) mark {
	sum := sha256.Sum256(append(author[:], loosely(object)...))
	return mark(sum[:])
}

// overruled reports whether c repeats a claim that a live resolution decided against.
func (sl *slot) overruled(author delta.Author, c *Content) bool {
	return sl != nil && c.Kind == delta.Write && slices.ContainsFunc(sl.register.all(), func(n *node) bool {
		return n.extra != nil && len(n.extra.Overruled) > 0 && n.object != c.Object && slices.Contains(n.extra.Overruled, markOf(author, c.Object))
	})
}
