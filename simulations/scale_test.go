package simulations_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/factmesh/factmesh/simulations"
)

// BenchmarkConverge makes the table in docs/simulations.md: what one write costs
// to spread, and what it costs to heal a split with 50 writes on each side.
func BenchmarkConverge(b *testing.B) {
	for _, n := range []int{3, 10, 100, 1000} {
		b.Run(fmt.Sprint("peers=", n), func(b *testing.B) {
			s := parse(b, fmt.Sprintf("peers: %d\nagents: [{name: left, on: p1, write: facts}, {name: right, on: p%[1]d, write: facts}]", n))
			write := func(by string, i int) simulations.Step {
				return simulations.Write{By: by, Subject: fmt.Sprint("item-", i), Predicate: "owner", Object: by}
			}
			// The rests keep earlier handshakes and summaries out of what is measured.
			settle, rest := simulations.Settle{}, simulations.Wait{For: 2 * time.Second}
			s.Steps = []simulations.Step{write("left", 0), settle, rest, write("right", 0), settle, simulations.Partition{Groups: [][]string{s.Peers[:n/2]}}}
			for i := range 50 {
				s.Steps = append(s.Steps, write("left", i), write("right", i))
			}
			s.Steps = append(s.Steps, settle, rest, simulations.Heal{}, settle)
			for b.Loop() {
				result := run(b, s)
				if result.Violation != nil {
					b.Fatal(result.Violation)
				}
				spread, heal := result.Settled[1], result.Settled[3]
				b.ReportMetric(spread.Took.Seconds(), "spread-s")
				b.ReportMetric(float64(spread.Bytes)/1e3, "spread-kB")
				b.ReportMetric(heal.Took.Seconds(), "heal-s")
				b.ReportMetric(float64(heal.Bytes)/1e3, "heal-kB")
			}
		})
	}
}
