package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/internal/cli"
)

func simulate(t *testing.T, args ...string) (stdout, stderr string, status int) {
	var out, errOut strings.Builder
	status = cli.Main(t.Context(), cli.Process{
		Args: append([]string{"simulate"}, args...), Getenv: func(string) string { return "" }, Stdout: &out, Stderr: &errOut,
	})
	return out.String(), errOut.String(), status
}

func saveScenario(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestSimulateRunsAPrintedScenarioLikeTheBuiltIn(t *testing.T) {
	t.Chdir(t.TempDir())
	text, _, _ := simulate(t, "chaos", "--seed", "7", "--print")
	saveScenario(t, "mine.yaml", text)
	want, _, _ := simulate(t, "chaos", "--seed", "7")
	got, stderr, status := simulate(t, "mine.yaml", "--report", "run.html")
	if got != want || status != 0 || !strings.HasPrefix(got, "chaos: 5 virtual peers, seed 7\n") {
		t.Fatalf("status %d, %s\n%s\nwant\n%s", status, stderr, got, want)
	}
	if page, err := os.ReadFile("run.html"); err != nil || !strings.Contains(string(page), "Who believed what") {
		t.Errorf("the report is %.100q: %v", page, err)
	}
	if got, _, status := simulate(t, "flapping", "--seed", "0", "--seeds", "3"); status != 0 || !strings.HasPrefix(got, "flapping: seeds 0 to 2 pass") {
		t.Errorf("status %d: %s", status, got)
	}
}

func TestSimulateShrinksAFailureAndSaysHowToRepeatIt(t *testing.T) {
	t.Chdir(t.TempDir())
	saveScenario(t, "it's deaf.yaml", `
peers: [a, b]
deadline: 2s
steps:
  - clock: {peer: a, skew: 1h}
  - cut: {from: a, to: b}
  - write: {by: a, subject: s, predicate: p, object: v}
  - settle
`)
	const repeat = `peerd simulate 'it'\''s deaf.yaml' --seed 5`
	stdout, stderr, status := simulate(t, "it's deaf.yaml", "--seed", "5", "--seeds", "4")
	if status != 1 || stderr != "peerd: the convergence check failed; repeat it with: "+repeat+"\n" {
		t.Errorf("status %d: %s", status, stderr)
	}
	timeline, shrunk, _ := strings.Cut(stdout, "only these steps:\n\n")
	if !strings.Contains(timeline, "FAILED convergence at line 8") || !strings.Contains(shrunk, "cut:") || strings.Contains(shrunk, "clock:") {
		t.Errorf("it printed\n%s", stdout)
	}

	var out struct {
		Repeat, Shrunk string
		Violation      struct{ Line int }
	}
	stdout, _, status = simulate(t, "it's deaf.yaml", "--seed", "5", "--json")
	if err := json.Unmarshal([]byte(stdout), &out); err != nil || status != 1 || out.Repeat != repeat || out.Shrunk != shrunk || out.Violation.Line != 8 {
		t.Errorf("status %d, %v: %s", status, err, stdout)
	}
}

func TestSimulateRefusesBadInput(t *testing.T) {
	t.Chdir(t.TempDir())
	saveScenario(t, "bad.yaml", "peers: [a]\nsteps:\n  - crash: b\n")
	for args, want := range map[string]string{
		"bad.yaml":                   `bad.yaml: line 3: step 1 (crash): there is no peer "b"`,
		"splitbrain":                 "neither a file nor a built-in scenario (split-brain,",
		"chaos --seeds 0":            "--seeds must be 1 or more",
		"chaos --seeds 2 --real":     "leave out --real",
		"chaos --print --real":       "--print runs nothing",
		"chaos --report bad.yaml":    "ends in .html",
		"chaos --report no/dir.html": "no/dir.html",
	} {
		if _, stderr, status := simulate(t, strings.Fields(args)...); status != 1 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %s", args, status, stderr)
		}
	}
}
