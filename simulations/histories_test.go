package simulations_test

import (
	"strings"
	"testing"
)

// story runs a scenario with several seeds. Its timeline must mention each of
// wants, which shows that the fault did strike.
func story(t *testing.T, text string, wants ...string) {
	t.Helper()
	s := parse(t, text)
	sweep(t, s.WithSeed, 10)
	timeline := run(t, s).String()
	for _, want := range wants {
		if !strings.Contains(timeline, want) {
			t.Errorf("the timeline lacks %q:\n%s", want, timeline)
		}
	}
}

func TestTheLastGossipIsLostAndNoWriteFollows(t *testing.T) {
	story(t, `
peers: [a, b, c]
deadline: 3s
steps:
  - write: {by: a, subject: s, predicate: p, object: old}
  - settle
  - network: {loss: 1} # The summaries that announce the change are lost too.
  - write: {by: a, subject: s, predicate: p, object: new}
  - wait: 1s
  - expect: {on: [b, c], subject: s, predicate: p, values: old}
  - network: {gossip_loss: 1}
  - settle
  - expect: {subject: s, predicate: p, values: new}
`)
}

func TestARestoredPeerWritesOfflineAndReconnects(t *testing.T) {
	story(t, `
peers: [a, b]
steps:
  - write: {by: b, subject: s, predicate: p, object: first}
  - backup: b
  - write: {by: b, subject: s, predicate: p, object: forgotten}
  - settle
  - partition: [[b]]
  - restore: b
  - expect: {on: b, subject: s, predicate: p, values: first}
  - wait: 1s
  - write: {by: b, subject: s, predicate: p, object: offline}
  - heal
  - settle
  - expect: {subject: s, predicate: p, values: offline, rivals: forgotten}
`)
}

func TestAPeerWithItsKeysAndNoLogGetsEverythingBack(t *testing.T) {
	for _, peer := range []string{"founder", "member"} {
		// All of it comes from a peer that can read none of it.
		story(t, strings.ReplaceAll(`
peers: [founder, member, keeper]
agents:
  - {name: one, on: founder, write: facts}
  - {name: two, on: member, write: facts}
steps:
  - add: {by: one, subject: s, predicate: p, object: x}
  - add: {by: two, subject: s, predicate: p, object: y}
  - settle
  - partition: [[PEER, keeper]]
  - wipe: PEER
  - settle
  - expect: {on: PEER, subject: s, predicate: p, values: [x, y]}
`, "PEER", peer), peer+" loses its log\n")
	}
}

func TestASyncRunsWhileDeltasAreApplied(t *testing.T) {
	var text strings.Builder
	var values []string
	add := func(by string, n int, then string) {
		for range n {
			values = append(values, "v"+strings.Repeat("i", len(values)))
			text.WriteString("  - add: {by: " + by + ", subject: s, predicate: p, object: " + values[len(values)-1] + "}\n" + then)
		}
	}
	text.WriteString("peers: [a, b, c]\nsteps:\n  - partition: [[c]]\n")
	add("a", 40, "")
	// Slow links draw out the pull, and gossip and local writes land all through it.
	text.WriteString("  - heal\n  - network: {delay: 100ms, jitter: 100ms}\n")
	for range 12 {
		add("a", 1, "  - wait: 40ms\n")
		add("c", 1, "  - wait: 40ms\n")
	}
	text.WriteString("  - settle\n  - expect: {subject: s, predicate: p, values: [" + strings.Join(values, ", ") + "]}\n")
	story(t, text.String())
}

func TestAStorageErrorDuringAMergeIsNeverSuccess(t *testing.T) {
	for fault, failure := range map[string]string{"full: true": "the disk is full", "errors: 1": "input/output error"} {
		story(t, `
peers: [a, b]
steps:
  - write: {by: a, subject: s, predicate: p, object: old}
  - settle
  - partition: [[b]]
  - write: {by: a, subject: s, predicate: p, object: new}
  - disk: {peer: b, `+fault+`}
  - heal
  - wait: 5s
  - write: {by: b, subject: s, predicate: p, object: refused}
  - expect: {on: b, subject: s, predicate: p, values: old}
  - disk: b
  - settle
  - partition: [[b]]
  - restart: b
  - expect: {subject: s, predicate: p, values: new, rivals: []}
`, `"refused": failed: write to the log: `+failure)
	}
}

func TestWithheldContentComesFromAnHonestPeer(t *testing.T) {
	story(t, `
peers: [a, liar, c]
steps:
  - write: {by: a, subject: s, predicate: p, object: old}
  - settle
  - partition: [[a, liar], [liar, c]]
  - lie: {peer: liar, how: omit}
  - write: {by: a, subject: s, predicate: p, object: new}
  - wait: 3s
  - expect: {on: c, subject: s, predicate: p, values: old}
  - lie: {peer: liar, how: withhold}
  - wait: 3s
  - heal
  - settle
  - expect: {subject: s, predicate: p, values: new}
`)
}

// Peers of a large network do not all link to each other.
func TestASmallSideOfALargeNetworkFindsItself(t *testing.T) {
	result := run(t, parse(t, `
peers: 70
agents: [{name: writer, on: p1, write: facts}]
steps:
  - partition: [[p1, p20], [p2, p30], [p3, p40], [p4, p50], [p5, p60]]
  - write: {by: writer, subject: s, predicate: p, object: v}
  - settle
`))
	if result.Violation != nil {
		t.Fatal(result)
	}
}

func TestOnlyTheLastCopyOfAWriteIsExcused(t *testing.T) {
	story(t, `
peers: [a, b]
steps:
  - add: {by: b, subject: s, predicate: p, object: shared}
  - settle
  - partition: [[b]]
  - add: {by: b, subject: s, predicate: p, object: alone}
  - wipe: b
  - heal
  - settle
  - expect: {subject: s, predicate: p, values: shared}
`, "the only copy of 1 write\n")
}
