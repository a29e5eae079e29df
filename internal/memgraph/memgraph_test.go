package memgraph

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
)

// rowsOf returns facts as a read would, had they been written in order.
func rowsOf(facts []Fact) (rows []crdt.Row) {
	for i, f := range facts {
		slot := crdt.SlotKey(f.Subject, f.Predicate)
		rows = append(rows, crdt.Row{
			Subject: slot.Subject, Predicate: slot.Predicate, Object: f.Object, Many: f.Many, Time: time.UnixMicro(int64(i)),
		})
	}
	slices.SortFunc(rows, func(a, b crdt.Row) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Predicate, b.Predicate), cmp.Compare(a.Object, b.Object))
	})
	return rows
}

func FuzzAnyTextSurvivesAsFacts(f *testing.F) {
	for _, text := range []string{"", " ", "a ", "cafe\u0301", TypePredicate, ObservationPredicate, crdt.MemoryPredicate, crdt.Reserved + "source", `"`, "\x00", "plain"} {
		for range 3 {
			f.Add(text)
			text = strconv.QuoteToASCII(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text[:min(len(text), 200)], "")
		want := Graph{[]Entity{{text, text, []string{"z" + text, text}}}, []Relation{{text, text, text}, {"dangling" + text, "end", text}}}
		var ops []crdt.Op
		for _, f := range want.Facts() {
			ops = append(ops, f.Op())
		}
		if _, err := crdt.Batches(ops); err != nil {
			t.Error(err)
		}
		if got := FromRows(rowsOf(want.Facts())); !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestRepeatedNamesAreMergedAndNothingIsLost(t *testing.T) {
	g := Graph{
		[]Entity{{"a", "first", []string{`"Quoted"`, "x", "x"}}, {"a", "second", []string{"x", "y"}}, {"a", "first", nil}},
		[]Relation{{"a", "b", "to"}, {"a", "b", "to"}},
	}
	want := []Fact{
		{"a", "observation", `"Quoted"`, true}, {"a", "observation", "x", true}, {"a", "entityType", "first", false},
		{"a", "observation", "y", true}, {"a", "entityType", "second", true}, {"a", "to", "b", true},
	}
	if got := g.Facts(); !slices.Equal(got, want) {
		t.Errorf("the facts are %v", got)
	}
	merged := []Entity{{"a", "first", []string{`"Quoted"`, "x", "y"}}}
	if got := FromRows(rowsOf(want)).Entities; !reflect.DeepEqual(got, merged) {
		t.Errorf("they read as %q", got)
	}
	if got := NewIndex(nil).Edit().CreateEntities(g.Entities); !reflect.DeepEqual(got, merged) {
		t.Errorf("creating them gave %q", got)
	}
}

func TestMemoriesAreNoPartOfTheGraph(t *testing.T) {
	if x := NewIndex(rowsOf([]Fact{{"m1", crdt.MemoryPredicate, "a note", false}})); !x.Empty() {
		t.Errorf("the index holds %v", x.nodes)
	}
}

// randomGraph has one entity and one hub that no page can hold.
func randomGraph(r *rand.Rand) (g Graph) {
	const size = 300
	text := func(i int) string { return fmt.Sprintf("%d %x%s", i, r.Uint32(), strings.Repeat("-", r.IntN(400))) }
	for i := range size {
		e := Entity{"E" + strconv.Itoa(i), "t", []string{}}
		for j := range map[bool]int{true: 800, false: r.IntN(3)}[i == 7] {
			e.Observations = append(e.Observations, text(j))
		}
		g.Entities = append(g.Entities, e)
	}
	for i := range 1200 {
		g.Relations = append(g.Relations, Relation{"E" + strconv.Itoa(r.IntN(size+20)), "E" + strconv.Itoa(i%2*r.IntN(size+20)), text(i)})
	}
	return g
}

// joined returns all the pages of a read as one graph, with its relations sorted.
func joined(t *testing.T, read func(string) (Page, error)) (g Graph) {
	for after, pages := "", 0; pages == 0 || after != ""; pages++ {
		page, err := read(after)
		if size := len(fmt.Sprint(page.Graph)); err != nil || pages > 100 || size > limits.ToolResultBytes+1000 {
			t.Fatalf("page %d has %d bytes: %v", pages, size, err)
		}
		for _, e := range page.Entities {
			if last := len(g.Entities) - 1; last >= 0 && g.Entities[last].Name == e.Name {
				g.Entities[last].Observations = append(g.Entities[last].Observations, e.Observations...)
			} else {
				g.Entities = append(g.Entities, e)
			}
		}
		g.Relations, after = append(g.Relations, page.Relations...), page.Next
	}
	slices.SortFunc(g.Relations, byType)
	return g
}

func byType(a, b Relation) int { return cmp.Compare(a.Type, b.Type) }

// part returns these entities of g, and the relations that touch them.
func (g Graph) part(entities []Entity) (p Graph) {
	p.Entities = entities
	for _, r := range g.Relations {
		if slices.ContainsFunc(entities, func(e Entity) bool { return e.Name == r.From || e.Name == r.To }) {
			p.Relations = append(p.Relations, r)
		}
	}
	return p
}

func TestPagesAddUpToTheWhole(t *testing.T) {
	g := randomGraph(rand.New(rand.NewPCG(1, 1)))
	x := NewIndex(rowsOf(g.Facts()))
	slices.SortFunc(g.Relations, byType)
	if !reflect.DeepEqual(joined(t, x.Read), g) {
		t.Error("the pages of Read differ from the graph")
	}
	open := func(after string) (Page, error) { return x.Open([]string{"E7", "E0", "E7", "E310"}, after) }
	if !reflect.DeepEqual(joined(t, open), g.part([]Entity{g.Entities[0], g.Entities[7]})) {
		t.Error("the pages of Open differ")
	}
	ranked := func(after string) (Page, error) {
		return x.Search("e299", after, func() ([]string, error) { return []string{"E7", "E299", "E310", "E0", "E7", "E3"}, nil })
	}
	if !reflect.DeepEqual(joined(t, ranked), g.part([]Entity{g.Entities[299], g.Entities[7], g.Entities[0], g.Entities[3]})) {
		t.Error("the pages of a ranked Search differ")
	}
}

func TestSearchAgreesWithAScanAsEntitiesChange(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	g := randomGraph(r)
	rows := rowsOf(g.Facts())
	x := NewIndex(rows)
	slices.SortFunc(g.Relations, byType)
	for i := range 60 {
		for _, subject := range []string{"E7", g.Entities[r.IntN(len(g.Entities))].Name} {
			x.Set(subject, slices.DeleteFunc(slices.Clone(rows), func(row crdt.Row) bool { return row.Subject != subject }))
		}
		query := []string{fmt.Sprintf("%X", r.IntN(1<<12)), "e" + strconv.Itoa(r.IntN(300)), "E1t", "----"}[i%4]
		var want []Entity
		for _, e := range g.Entities {
			if slices.ContainsFunc(append([]string{e.Name, e.Type}, e.Observations...), func(text string) bool {
				return strings.Contains(strings.ToLower(text), strings.ToLower(query))
			}) {
				want = append(want, e)
			}
		}
		got := joined(t, func(after string) (Page, error) {
			return x.Search(query, after, func() ([]string, error) { return nil, nil })
		})
		if !reflect.DeepEqual(got, g.part(want)) {
			t.Errorf("%q found %d entities, want %d", query, len(got.Entities), len(want))
		}
	}
}
