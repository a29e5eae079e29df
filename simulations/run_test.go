package simulations_test

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/simulations"
)

func TestAFailedExpectationNamesItsLine(t *testing.T) {
	s := parse(t, `peers: [a, b]
steps:
  - partition: [[a]]
  - write: {by: a, subject: s, predicate: p, object: v}
  - expect: {subject: s, predicate: p, values: v}
`)
	const want = `expectation at line 5: b reads s p as nothing, not "v"`
	if v := run(t, s.WithSeed(7)).Violation; v == nil || v.String() != want {
		t.Fatalf("got %v, want %s", v, want)
	}
}

// A settle across a one-way cut cannot succeed, which stands in for a bug.
func TestSweepFindsTheLowestFailureAndShrinkKeepsItsCause(t *testing.T) {
	good, bad := parse(t, "peers: [a, b]"), parse(t, `
peers: [a, b]
deadline: 2s
steps:
  - add: {by: b, subject: s, predicate: p, object: x}
  - clock: {peer: a, skew: 1h}
  - cut: {from: a, to: b}
  - wait: 1s
  - backup: a
  - write: {by: a, subject: s, predicate: p, object: y}
  - settle
  - heal
`)
	failed, err := simulations.Sweep(t.Context(), func(seed uint64) *simulations.Scenario {
		if seed >= 13 {
			return bad.WithSeed(seed)
		}
		return good.WithSeed(seed)
	}, 10, 8)
	if err != nil || failed == nil || failed.Seed != 13 {
		t.Fatalf("got %v, %v; want seed 13", failed, err)
	}
	shrunk, err := simulations.Shrink(t.Context(), failed)
	if err != nil {
		t.Fatal(err)
	}
	const want = `peers: [a, b]
deadline: 2s
seed: 13
steps:
  - cut: {from: [a], to: [b]}
  - write: {by: a, subject: s, predicate: p, object: y}
  - settle
`
	if shrunk.String() != want {
		t.Fatalf("shrunk to\n%s", shrunk)
	}
	if v := run(t, parse(t, want)).Violation; v == nil || v.Check != "convergence" {
		t.Fatalf("the shrunk history gives %v", v)
	}
}

func TestAPanicIsAViolation(t *testing.T) {
	s := &simulations.Scenario{Peers: []string{"a"}, Steps: []simulations.Step{
		simulations.Do{By: "a", Logic: func(*simulations.Session) error { panic("boom") }},
	}}
	if v := run(t, s).Violation; v == nil || v.Check != "panic" || !strings.Contains(v.Detail, "boom, in ") || !strings.Contains(v.Detail, t.Name()) {
		t.Fatalf("got %v", v)
	}
}

func TestACancelledRunIsAnErrorAndNoVerdict(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := simulations.Sweep(ctx, builtin(t, "chaos"), 1, 1<<40); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	result := run(t, parse(t, `
name: "<script>\e[2J"
about: </p><script>
peers: ["<script>", b]
steps:
  - partition: [[b]]
  - write: {by: b, subject: "\"><script>\e[2J", predicate: p, object: "\"><script>\e[2J"}
  - wait: 1s
`))
	var page strings.Builder
	if err := result.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	for _, bad := range []string{"<script", "ZgotmplZ"} { // The second marks a value that the template refused.
		if strings.Contains(page.String(), bad) {
			t.Errorf("the page holds %q", bad)
		}
	}
	for _, want := range []string{"&lt;script&gt;", "side 2", "Who believed what", "<polygon"} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if text := result.String(); strings.Contains(text, "\x1b") || !strings.Contains(text, `\x1b[2J`) {
		t.Errorf("the timeline is %q", text)
	}
}

func TestTheReportDrawsASplitFromItsFirstWriteToItsHealing(t *testing.T) {
	var page strings.Builder
	if err := run(t, builtin(t, "split-brain")(1)).WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"from 1.00s: side 1", "from 1.50s: &#34;150k&#34;", "from 2.00s: &#34;100k&#34;", "from 3.00s: connected"} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("no lane has %q", want)
		}
	}
	// Both charts rise for the first write's gossip and for the split, and end at zero.
	charts := regexp.MustCompile(`points="([^"]*)"`).FindAllStringSubmatch(page.String(), -1)
	for _, chart := range charts {
		if rises := regexp.MustCompile(`,100 [\d.]+,0 `).FindAllString(chart[1], -1); len(rises) != 2 || !strings.HasSuffix(chart[1], "100,100 100,100") {
			t.Errorf("a chart is %s", chart[1])
		}
	}
	if len(charts) != 2 {
		t.Errorf("there are %d charts", len(charts))
	}
}

func TestRealPeers(t *testing.T) {
	result, err := simulations.RunReal(t.Context(), parse(t, `
peers: [a, b, c]
deadline: 2m
steps:
  - write: {by: a, subject: s, predicate: p, object: first, confidence: 0.1}
  - settle
  - backup: b
  - partition: [[b]]
  - write: {by: a, subject: s, predicate: p, object: left, confidence: 0.5}
  - restore: b
  - write: {by: b, subject: s, predicate: p, object: right}
  - disk: {peer: a, full: true}
  - expect: {on: b, subject: s, predicate: p, values: right, rivals: first}
  - heal
  - join: c
  - settle
  - expect: {subject: s, predicate: p, values: right, rivals: left}
`))
	if err != nil {
		t.Fatal(err)
	}
	if result.Violation != nil || result.Acknowledged != 3 || !slices.Equal(result.Skipped, []string{"disk"}) || slices.Contains(result.Checks, "model") {
		t.Fatal(result)
	}
}
