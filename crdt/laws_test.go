package crdt_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/laws"
)

func suite(r rules) laws.Suite[*driver, event] {
	return laws.Suite[*driver, event]{
		New:   func() *driver { return newDriver() },
		Apply: (*driver).apply,
		View:  r.observe,
		Needs: needs,
		Model: r.predict,
	}
}

func TestLaws(t *testing.T) {
	for name, g := range map[string]generator{
		"honest":      {slots: 3},
		"retries":     {slots: 1, retries: 50},
		"verdicts":    {slots: 1, upsets: 25},
		"dishonest":   {slots: 2, lies: 60},
		"undos":       {slots: 1, undos: 40, retries: 20, upsets: 15},
		"false undos": {slots: 1, undos: 50, retries: 50, lies: 50},
		"all":         {slots: 2, retries: 30, upsets: 15, lies: 25, undos: 15},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite(rules{})
			s.Generate, s.SharedBy = g.history, 2
			s.Check(t)
		})
	}
}

// The model gives every slot with claims a winner or a dispute, so a store that
// matches it does too.
func TestEveryStrategyInAnyOrder(t *testing.T) {
	for name, r := range rulebooks {
		t.Run(name, func(t *testing.T) {
			s := suite(r)
			s.SharedBy = 4
			s.Generate = generator{slots: 1, retries: 10, upsets: 5, undos: 5, rivals: 70}.history
			s.Check(t)

			// Three agents and a double tie in everything but their IDs.
			tie := []event{step(1, 'A', delta.Write, "x"), step(2, 'B', delta.Write, "y"), step(3, 'C', delta.Write, "z"), step(4, 'A', delta.Write, "y")}
			for i := range tie {
				tie[i].stamp, tie[i].ops[0].source = 1, "sensor"
			}
			s.CheckEveryOrder(t, tie)
		})
	}
}

func TestAnswerSaysWhatResultWould(t *testing.T) {
	random, unopposed := rand.New(rand.NewPCG(1, 2)), 0
	views := []crdt.View{at(5)}
	for _, r := range rulebooks {
		views = append(views, at(5))
		views[len(views)-1].Rules = r
	}
	for range 500 {
		d := newDriver(generator{slots: 3, retries: 10, upsets: 15, undos: 10}.history(random)...)
		for _, view := range views {
			for id, o := range d.ops {
				got, intents := []crdt.Result{{ID: id}}, []crdt.Intent{{Content: o.content()}}
				signed := d.signed[id.Delta]
				crdt.Foresee(signed, view.Name(signed.Author), got, func(uint32) *crdt.Content { return &intents[0].Content })
				d.Answer(nil, view, intents, got)
				if want := d.Result(view, id, new(o.content())); !reflect.DeepEqual(got[0], want) {
					t.Fatalf("got %+v, want %+v", got[0], want)
				} else if o.kind == delta.Write && want.Resolution.Action == crdt.Accept {
					unopposed++
				}
			}
		}
	}
	if unopposed == 0 {
		t.Error("no write stood alone")
	}
}

// generator plays three peers that write and now and then hear from each other.
// Its rates are percentages of operations.
type generator struct{ slots, retries, upsets, lies, undos, rivals int }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (g generator) history(r *rand.Rand) (history []event) {
	chance := func(percent int) bool { return r.IntN(100) < percent }
	var (
		held  [3][]event
		made  []crdt.ID
		later []event
	)
	keyed := map[string]op{}
	for range 3 + r.IntN(14) {
		peer := r.IntN(len(held))
		if chance(50) {
			for _, e := range held[r.IntN(len(held))] {
				if !slices.ContainsFunc(held[peer], func(h event) bool { return h.id == e.id }) {
					held[peer] = append(held[peer], e)
				}
			}
		}
		e := event{id: deltaID(r.Int()), author: pick[byte](r, 'A', 'A', 'B', 'C'), stamp: pick[int64](r, 1, 1, 2, 3, 99)}
		for i := range pick(r, 1, 1, 1, 2, 3) {
			o := g.op(r)
			own := newModel(append(slices.Clip(held[peer]), e)).where(func(x *modelOp) bool { return x.author == e.author || chance(g.lies) })
			if len(own) > 0 && chance(g.undos) {
				target := pick(r, own...)
				o = op{kind: delta.Undo, subject: target.subject, undoes: &target.id, links: []crdt.ID{target.id}}
			}
			if chance(g.retries) && (o.kind != delta.Undo || g.lies > 0) {
				o.key = pick(r, "j1", "k1", "k2")
				if first, ok := keyed[o.key]; ok && !chance(g.lies) {
					o = first
					if o.links = nil; o.undoes != nil {
						o.links = []crdt.ID{*o.undoes}
					}
				}
				keyed[o.key] = o
			}
			for _, tip := range newModel(append(slices.Clip(held[peer]), e)).tips(o.subject) {
				o.links = append(o.links, tip.id)
			}
			if chance(g.lies) {
				targets := append(slices.Clip(made), crdt.ID{Delta: deltaID(-1)}, crdt.ID{Delta: pick(r, append(history, e)...).id, Index: 7})
				o.links = append(o.links[:r.IntN(len(o.links)+1)], pick(r, targets...))
			}
			o.links = asSigned(o.links, e.id, i)
			id := crdt.ID{Delta: e.id, Index: uint32(i)}
			o.void, o.locked = chance(g.upsets), chance(g.upsets)
			if o.locked && chance(70) {
				later = append(later, event{target: id})
			}
			for counts := o.void; chance(g.upsets); counts = !counts {
				later = append(later, event{target: id, ruling: len(later) + 1, counts: counts})
			}
			for erased := true; chance(g.upsets); erased = !erased {
				later = append(later, event{target: id, erasure: len(later) + 1, erased: erased})
			}
			e.ops, made = append(e.ops, o), append(made, id)
		}
		history, held[peer] = append(history, e), append(held[peer], e)
	}
	return append(history, later...)
}

func (g generator) op(r *rand.Rand) op {
	o := op{subject: pick(r, subjects[:g.slots]...), kind: pick(r,
		delta.Write, delta.Write, delta.Write, delta.Write, delta.Add, delta.Add, delta.Add,
		delta.Remove, delta.Correct, delta.Retract, delta.Delete, delta.Append)}
	if r.IntN(100) < g.rivals {
		o.kind = delta.Write
	}
	if o.kind != delta.Retract && o.kind != delta.Delete {
		o.object, o.tenths, o.expires = pick(r, "x", "x", " X", "y", "z"), pick(r, 5, 5, 9, 10), pick[int64](r, 0, 0, 0, 2, 3)
		o.source, o.observed = pick(r, "", "sensor"), pick[int64](r, 0, 0, 1, 2)
	}
	return o
}

// asSigned puts the links of the operation at index in the form that a delta has.
func asSigned(links []crdt.ID, own delta.ID, index int) []crdt.ID {
	links = slices.DeleteFunc(links, func(id crdt.ID) bool { return id.Delta == own && int(id.Index) >= index })
	for i := range links {
		if links[i].Delta == own {
			links[i].Delta = delta.ID{}
		}
	}
	slices.SortFunc(links, crdt.ID.Compare)
	return slices.Compact(links)
}

// step is delta n of a story: one operation on "s", which has seen those listed.
func step(n int, author byte, kind delta.Kind, object string, seen ...int) event {
	o := op{kind: kind, subject: "s", object: object, tenths: 10}
	for _, n := range seen {
		o.links = append(o.links, crdt.ID{Delta: deltaID(n)})
	}
	return event{id: deltaID(n), author: author, stamp: int64(n), ops: []op{o}}
}

func undo(n int, author byte, target int) event {
	e := step(n, author, delta.Undo, "", target)
	e.ops[0].undoes = &e.ops[0].links[0]
	return e
}

func erases(n, erasure int, erased bool) event {
	return event{target: crdt.ID{Delta: deltaID(n)}, erasure: erasure, erased: erased}
}

func keyed(key string, e event) event {
	e.ops[0].key = key
	return e
}

func in2099(e event) event {
	e.stamp = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	return e
}

func voids(n int) event { return event{target: crdt.ID{Delta: deltaID(n)}, ruling: 1} }

func TestStoriesInEveryOrder(t *testing.T) {
	const write, correct, add, remove, retract, del = delta.Write, delta.Correct, delta.Add, delta.Remove, delta.Retract, delta.Delete
	for _, tc := range []struct {
		name, want string // rows, each with its rivals after ">"
		history    []event
	}{
		{"put, put, delete against a concurrent put", "other",
			[]event{step(2, 'A', write, "v1"), step(3, 'A', write, "v2", 2), step(4, 'A', del, "", 3), step(1, 'B', write, "other")}},
		{"the same, by one author on two peers", "other",
			[]event{step(1, 'A', write, "v1"), step(3, 'A', write, "v2", 1), step(4, 'A', del, "", 3), step(2, 'A', write, "other", 1)}},
		{"an add survives a concurrent remove", "x",
			[]event{step(1, 'A', add, "x"), step(2, 'A', add, "x", 1), step(3, 'B', remove, "x", 1)}},
		{"a remove takes every add that it saw", "y",
			[]event{step(1, 'A', add, "x"), step(2, 'B', add, "x"), step(3, 'B', add, "y", 2), step(4, 'C', remove, "x", 1, 3)}},
		{"a deleted claim stays deleted when its correction is void", "",
			[]event{step(1, 'A', write, "v1"), step(2, 'B', correct, "v2", 1), step(3, 'A', del, "", 2), voids(2)}},
		{"a void correction gives the claim back", "v1",
			[]event{step(1, 'A', write, "v1"), step(2, 'B', correct, "v2", 1), voids(2)}},
		{"a retraction leaves others' claims", "b",
			[]event{step(1, 'B', write, "b"), step(2, 'A', write, "a", 1), step(3, 'A', retract, "", 2)}},
		{"concurrent corrections are rivals", "c>b",
			[]event{step(1, 'A', write, "a"), step(2, 'B', correct, "b", 1), step(3, 'C', correct, "c", 1)}},
		{"a clock in 2099 loses a tie to one who saw it", "now>future",
			[]event{in2099(step(1, 'A', write, "future")), step(2, 'B', write, "now", 1)}},
		{"a clock in 2099 can be corrected", "now",
			[]event{in2099(step(1, 'A', write, "future")), step(2, 'B', correct, "now", 1)}},
		{"deleting one copy of a retry deletes both", "",
			[]event{keyed("k1", step(1, 'A', write, "x")), keyed("k1", step(2, 'A', write, "x")), step(3, 'B', del, "", 2)}},
		{"an undone correction gives every claim back", "b>a",
			[]event{step(1, 'A', write, "a"), step(2, 'B', write, "b"), step(3, 'C', correct, "c", 1, 2), undo(4, 'C', 3)}},
		{"a redo brings the deletion back, but not over a concurrent write", "b",
			[]event{step(1, 'A', write, "a"), step(2, 'A', del, "", 1), undo(3, 'A', 2), undo(4, 'A', 3), step(5, 'B', write, "b", 3)}},
		{"only its author undoes an operation", "a", []event{step(1, 'A', write, "a"), undo(2, 'B', 1)}},
		{"undoing one copy of a retry undoes both", "",
			[]event{keyed("k1", step(1, 'A', write, "x")), keyed("k1", step(2, 'A', write, "x")), undo(3, 'A', 2)}},
		{"undos that share a tag are redone one by one", "x", []event{step(1, 'A', write, "x"),
			keyed("k1", undo(2, 'A', 1)), keyed("k1", undo(3, 'A', 1)), undo(4, 'A', 2), undo(5, 'A', 3)}},
		{"a claim that comes back from an erasure without its undo stands", "x",
			[]event{step(1, 'A', write, "x"), undo(2, 'A', 1), erases(1, 1, true), erases(2, 2, true), erases(1, 3, false)}},
		{"equal entries both stand", "x x", []event{step(1, 'A', delta.Append, "x"), step(2, 'A', delta.Append, "x", 1)}},
		{"two writes retried in opposite orders leave one", "y", []event{
			keyed("j1", step(1, 'A', write, "x")), keyed("k1", step(2, 'A', write, "y", 1)),
			keyed("k1", step(3, 'A', write, "y")), keyed("j1", step(4, 'A', write, "x", 3))}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			suite(rules{}).CheckEveryOrder(t, tc.history)
			var rows []string
			for row := range newDriver(tc.history...).Rows(at(0), crdt.Filter{}) {
				for _, rival := range row.Rivals {
					row.Object += ">" + rival.Object
				}
				rows = append(rows, row.Object)
			}
			if got := strings.Join(rows, " "); got != tc.want {
				t.Errorf("rows are %q, want %q", got, tc.want)
			}
		})
	}
}
