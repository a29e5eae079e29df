package simulations_test

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/simulations"
)

var seeds = flag.Uint64("seeds", 250, "how many chaos seeds to run; a tenth of that with -short")

func builtin(t testing.TB, name string) simulations.Source {
	t.Helper()
	source, ok := simulations.Builtin(name)
	if !ok {
		t.Fatalf("%s is not built in", name)
	}
	return source
}

func parse(t testing.TB, text string) *simulations.Scenario {
	t.Helper()
	s, err := simulations.Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t testing.TB, s *simulations.Scenario) *simulations.Result {
	t.Helper()
	result, err := simulations.Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// sweep fails the test with a shrunk history if any of n seeds fails.
func sweep(t *testing.T, source simulations.Source, n uint64) {
	t.Helper()
	failed, err := simulations.Sweep(t.Context(), source, 1, n)
	if err != nil {
		t.Fatal(err)
	}
	if failed == nil {
		return
	}
	if shrunk, _ := simulations.Shrink(t.Context(), failed); shrunk != nil {
		t.Fatalf("seed %d: %s\nKeep this in testdata:\n%s\n%s", failed.Seed, run(t, failed).Violation, shrunk, run(t, shrunk))
	}
	t.Fatal(run(t, failed))
}

func TestBuiltinsPass(t *testing.T) {
	for _, name := range simulations.Builtins() {
		t.Run(name, func(t *testing.T) {
			n := map[string]uint64{"chaos": *seeds, "disputes": *seeds / 5, "upheaval": *seeds / 5, "bookings": *seeds / 5, "approvals": *seeds / 8, "hundred-agents": 1}[name]
			if n == 0 {
				n = 10
			}
			if testing.Short() {
				n = max(1, n/10)
			}
			sweep(t, builtin(t, name), n)
		})
	}
}

// The files in testdata are histories that once failed.
func TestKeptFailures(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.yaml")
	if len(files) == 0 {
		t.Fatal("testdata has no histories")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if result := run(t, parse(t, string(text))); result.Violation != nil {
				t.Fatal(result)
			}
		})
	}
}

// The whole result is compared, so the bytes sent and what each peer read at
// every moment are too. The second run is of the scenario as a file.
func TestASeedFixesTheRun(t *testing.T) {
	chaos := builtin(t, "chaos")
	var last string
	for seed := range uint64(12) {
		first, second := run(t, chaos(seed)), run(t, parse(t, chaos(seed).String()))
		if !reflect.DeepEqual(first, second) {
			t.Fatalf("seed %d ran in two ways:\n%s\n%s", seed, first, second)
		}
		if first.Timeline[0].Text+first.Converged.String() == last {
			t.Fatalf("seed %d ran like the one before", seed)
		}
		last = first.Timeline[0].Text + first.Converged.String()
	}
}
