package simulations_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/simulations"
)

const dispute = `
peers: [a, b]
steps:
  - rules: manual
  - write: {by: a, subject: s, predicate: p, object: x, confidence: 0.5}
  - settle
  - write: {by: b, subject: s, predicate: p, object: y}
  - settle
  - expect: {subject: s, predicate: p, values: [], rivals: [x, y]}
  - rules: {lift: strategy}
  - trust: {agent: b, weight: 0.1}
  - resolve: {by: a, subject: s, predicate: p, value: z}
  - undo: a
  - settle
  - expect: {subject: s, predicate: p, values: x, rivals: y}
  - partition: [[a], [b]]
  - redo: a
  - rules: {owner: a}
  - write: {by: b, subject: s, predicate: p, object: late}
  - heal
  - settle
  - expect: {subject: s, predicate: p, values: z, rivals: []}
`

func TestADisputePlaysOnVirtualAndRealPeers(t *testing.T) {
	onReal, err := simulations.RunReal(t.Context(), parse(t, dispute))
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range []*simulations.Result{run(t, parse(t, dispute)), onReal} {
		if result.Violation != nil || result.Acknowledged != 6 || len(result.Skipped) > 0 {
			t.Error(result)
		}
	}
}

func TestDisputesReadBackAsTheyWerePrinted(t *testing.T) {
	for seed := range uint64(20) {
		if s := builtin(t, "disputes")(seed); !reflect.DeepEqual(parse(t, s.String()).Steps, s.Steps) {
			t.Fatalf("seed %d reads back as other steps:\n%s", seed, s)
		}
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for step, want := range map[string]string{
		"rules":                          "changes nothing",
		"rules: loudest":                 "must be one of",
		"rules: {owner: z}":              "not an agent",
		"rules: {owner: a, lift: owner}": "none that the step also sets",
		"trust: {agent: a, weight: -1}":  "from 0 to 1000",
		"undo: z":                        "one of the agents",
		"resolve: {by: a, subject: s, predicate: p}": "value or strategy",
	} {
		if _, err := simulations.Parse(strings.NewReader("peers: [a]\nsteps:\n  - " + step)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}
