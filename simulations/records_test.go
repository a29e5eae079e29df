package simulations_test

import (
	"strings"
	"testing"

	"github.com/factmesh/factmesh/simulations"
)

const crossedApprovals = `
peers: [hq, east, west]
governed: [facts]
agents:
  - {name: scout, on: hq, propose: facts}
  - {name: ana, on: east, read: facts, approve: facts}
  - {name: ben, on: west, read: facts, approve: facts}
steps:
  - propose: {by: scout, subject: db, predicate: engine, object: postgres, source: adr}
  - propose: {by: admin, subject: db, predicate: engine, object: sqlite, source: adr}
  - propose: {by: scout, subject: api, predicate: limit, object: "100", source: adr}
  - propose: {by: scout, subject: api, predicate: owner, object: platform, source: adr}
  - settle
  - approve: {by: ana, subject: api, predicate: owner}
  - settle
  - partition: [[hq], [east], [west]]
  - approve: {by: ana, subject: db, predicate: engine, object: postgres}
  - approve: {by: admin, subject: db, predicate: engine, object: postgres}
  - approve: {by: ben, subject: db, predicate: engine, object: sqlite}
  - approve: {by: ben, subject: api, predicate: limit}
  - withdraw: {by: ana, subject: api, predicate: limit}
  - withdraw: {by: ana, subject: api, predicate: owner}
  - revoke: {agent: ana, approve: facts}
  - heal
  - settle
  - expect: {subject: db, predicate: engine, values: []}
  - expect: {subject: api, predicate: limit, values: ["100"]}
  - expect: {subject: api, predicate: owner, values: [platform]}
  - approve: {by: ben, subject: db, predicate: engine, object: postgres}
  - settle
  - expect: {subject: db, predicate: engine, values: [postgres]}
`

func TestApprovalsWithdrawalsAndARevocationCross(t *testing.T) {
	sweep(t, parse(t, crossedApprovals).WithSeed, 5)
}

func TestRealPeersSettleADispute(t *testing.T) {
	// They cannot revoke, so ana's withdrawals count.
	text := strings.NewReplacer(`values: ["100"]`, "values: []", "values: [platform]", "values: []").Replace(crossedApprovals)
	result, err := simulations.RunReal(t.Context(), parse(t, text))
	if err != nil || result.Violation != nil {
		t.Fatal(result, err)
	}
}

func TestStepsOnRecordsAreChecked(t *testing.T) {
	for step, says := range map[string]string{
		"approve: {by: x, subject: s, predicate: p, namespace: other}": "other is not governed",
		"withdraw: {by: x, subject: s, predicate: p, revision: 2}":     "takes no revision",
		"report: {by: x, task: t, revision: 2}":                        "can only be closed",
	} {
		text := "peers: [a]\ngoverned: facts\nagents: [{name: x, on: a, approve: facts}, {name: y, on: a}]\nsteps:\n  - " + step
		if _, err := simulations.Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", step, err, says)
		}
	}
}
