package crdt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// Feedback on a slot is a value added beside it: under the same subject, so that
// it is erased with it, and in the same namespace, so that whoever reads the
// claims can weigh them. It lists who claimed what when it was given. So nobody
// gains by changing a claim once the answer is out.
const (
	feedbackPredicate = Reserved + "feedback:"
	saysRight         = "right: "
	saysWrong         = "wrong: "
)

// opinion is an agent's claim of a value, as feedback records it.
type opinion struct {
	_      struct{} `cbor:",toarray"`
	Author delta.Author
	Value  mark
}

// valueMark stands for a value as a vote compares it.
func valueMark(value string) mark { return markOf(delta.Author{}, loosely(value)) }

// Feedback returns the operation by which rater says that a value of the slot is
// right or wrong. If it is right then its rivals are wrong.
func (s *Store) Feedback(v View, rater delta.Author, key Slot, value string, right bool) (Op, error) {
	if err := CheckText("object", value, limits.ObjectBytes-len(saysRight)); err != nil {
		return Op{}, err
	}
	j, judged := s.judge(&v, s.slots.get(key)), valueMark(value)
	verdict, exclusive := saysWrong, right && j.Name != Merge
	if right {
		verdict = saysRight
	}
	op := Add(Fact{Subject: key.Subject, Predicate: feedbackPredicate + key.Predicate, Object: verdict + value})
	d := op.edit()
	for _, n := range j.survivors() {
		o := opinion{Author: n.origin.author, Value: valueMark(n.object)}
		if o.Author != rater && (o.Value == judged || exclusive && competes(n.kind)) {
			d.rated = append(d.rated, o)
		}
	}
	if len(d.rated) == 0 {
		return Op{}, Invalid("feedback", "bears on no other agent's claim in %s %s, and nobody rates themselves", brief(key.Subject), brief(key.Predicate))
	}
	slices.SortFunc(d.rated, func(a, b opinion) int {
		return cmp.Or(a.Author.Compare(b.Author), slices.Compare(a.Value[:], b.Value[:]))
	})
	d.rated = slices.Compact(d.rated)
	return op, CheckSize("feedback", len(d.rated), limits.Rated, "claims to rate")
}

func (sl *slot) holdsFeedback() bool { return strings.HasPrefix(sl.Predicate, feedbackPredicate) }

// finding is what feedback made of an opinion: the value that was right, or the
// zero mark if all that is known is that this one was not.
type finding struct {
	opinion
	truth mark
}

// findings returns what the latest feedback in the slot on each opinion says, so
// that repeating it adds no weight and it can be corrected.
func (sl *slot) findings() (all []finding) {
	seen := map[opinion]bool{}
	for _, n := range slices.Backward(slices.SortedFunc(sl.claims(), compareOrder)) {
		if n.extra == nil {
			continue
		}
		var truth mark
		if value, right := strings.CutPrefix(n.object, saysRight); right {
			truth = valueMark(value)
		}
		for _, o := range n.extra.Rated {
			if o.Author != n.origin.author && !seen[o] {
				seen[o], all = true, append(all, finding{o, truth})
			}
		}
	}
	return all
}

// learn adds the slot's feedback to the ratings, or with a sign of -1 takes it out.
func (s *Store) learn(sl *slot, sign int64) {
	if !sl.holdsFeedback() {
		return
	}
	if s.feedback == nil {
		s.feedback = map[*slot]bool{}
	}
	if s.feedback[sl] = true; sign < 0 {
		delete(s.feedback, sl)
	}
	s.ratings.enter(sl.findings(), sign)
	s.feed.relearned = true
}

// ratingsIn returns the ratings as the view sees them.
func (s *Store) ratingsIn(v *View) *ratings {
	p := v.Past
	if p == nil {
		return &s.ratings
	}
	if p.ratings[s] == nil {
		then := new(ratings)
		for sl := range s.feedback {
			if sl = p.of(sl); sl == nil {
				return then
			}
			then.enter(sl.findings(), 1)
		}
		p.ratings = map[*Store]*ratings{s: then}
	}
	return p.ratings[s]
}
