package crdt_test

import (
	"errors"
	"fmt"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Two agents write one slot without having seen each other. Both claims stay.
func ExampleStore() {
	store := crdt.NewStore("facts")
	write := func(author byte, object string, confidence float64) {
		fact := crdt.Fact{Subject: "Project_Alpha", Predicate: "has_budget", Object: object, Confidence: &confidence}
		intents, _ := crdt.Prepare([]crdt.Op{crdt.Write(fact)})
		d := &delta.Delta{ID: delta.ID{author}, Author: delta.Author{author}, Ops: []delta.Op{{Kind: delta.Write}}}
		store.Link(d)
		store.Fold(d.OpID(0), &intents[0].Content, true)
	}
	write('W', "$150,000", 0.9)
	write('R', "$100,000", 0.8)

	view := crdt.View{Name: func(a delta.Author) string { return string(a[:1]) }}
	for row := range store.Rows(view, crdt.Filter{}) {
		fmt.Println(row.Object)
		fmt.Println(row.Rivals[0].Rationale)
	}
	// Output:
	// $150,000
	// "$150,000" from W (confidence 0.9) beats "$100,000" from R (confidence 0.8) because its confidence is higher
}

func ExamplePrepare() {
	_, err := crdt.Prepare([]crdt.Op{
		crdt.Add(crdt.Fact{Subject: "api", Predicate: "uses", Object: "postgres"}),
		crdt.Add(crdt.Fact{Subject: "api", Predicate: "uses", Object: "redis", Confidence: new(90.0)}),
	})
	fmt.Println(errors.Is(err, crdt.ErrInvalid), err)
	// Output: true facts[1]: confidence is 90, and must be from 0 to 1
}
