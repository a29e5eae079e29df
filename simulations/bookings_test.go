package simulations_test

import (
	"reflect"
	"testing"

	"github.com/factmesh/factmesh/simulations"
)

const twoBookings = `
peers: [a, b, c]
steps:
  - declare: {namespace: rooms, consistency: locked}
  - settle
  - call: {by: b, namespace: rooms, subject: "1", predicate: guest, op: book}
  - call: {by: c, namespace: rooms, subject: "1", predicate: guest, op: book}
`

func TestWithoutThePreconditionTheHistoryIsNotLinearizable(t *testing.T) {
	s := parse(t, twoBookings)
	if result := run(t, s); result.Violation != nil || result.Acknowledged != 1 {
		t.Fatal(result)
	}
	s.Steps = append([]simulations.Step{simulations.Careless{Peer: "b"}, simulations.Careless{Peer: "c"}}, s.Steps...)
	if result := run(t, s); result.Violation == nil || result.Violation.Check != "linearizability" {
		t.Fatal(result)
	}
}

func TestASeedFixesTheElections(t *testing.T) {
	bookings := builtin(t, "bookings")
	for seed := range uint64(3) {
		if first, second := run(t, bookings(seed)), run(t, parse(t, bookings(seed).String())); !reflect.DeepEqual(first, second) {
			t.Fatalf("seed %d ran in two ways:\n%s\n%s", seed, first, second)
		}
	}
}

func TestARecoveryKeepsWhatWasBooked(t *testing.T) {
	s := parse(t, twoBookings+`
  - wait: 1s
  - wipe: a
  - recover: c
  - call: {by: b, namespace: rooms, subject: "1", predicate: guest, op: book}
  - call: {by: b, namespace: rooms, subject: "2", predicate: guest, op: book}
`)
	if result := run(t, s); result.Violation != nil || result.Acknowledged != 2 {
		t.Fatal(result)
	}
}
