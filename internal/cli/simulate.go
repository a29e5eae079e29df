package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/simulations"
)

// simulation is what peerd simulate was asked for.
type simulation struct {
	*app
	target      string
	source      simulations.Source
	seed, seeds uint64
	real, print bool
	report      string
}

// simulated is the run that is shown: the first that failed, or else the first.
type simulated struct {
	*simulations.Result
	// Passed counts the seeds that had no violation.
	Passed uint64 `json:"seeds_passed"`
	Repeat string `json:"repeat"`
	Shrunk string `json:"shrunk,omitempty"`
}

func simulateCommand(a *app) *cobra.Command {
	s := &simulation{app: a}
	cmd := &cobra.Command{
		Use:   "simulate SCENARIO",
		Short: "See what agents read during a partition, and after it",
		Long: `See what agents read during a partition, and after it.

SCENARIO is a YAML file or one of these:

  ` + strings.Join(simulations.Builtins(), "\n  ") + `

The same seed prints the same output. A violation exits non-zero. No peer's
directory is touched.`,
		Example: `  peerd simulate split-brain --report split.html
  peerd simulate chaos --seeds 100
  peerd simulate split-brain --print > mine.yaml
  peerd simulate mine.yaml --real`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s.target = args[0]
			if err := s.load(cmd); err != nil {
				return err
			}
			if s.print {
				s.printLines(s.source(s.seed).String())
				return nil
			}
			out, err := s.play(cmd.Context())
			if err != nil {
				return err
			}
			return s.conclude(out)
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var(&s.seed, "seed", 0, "the `number` that fixes the run (default: the file's, or 1)")
	flags.Uint64Var(&s.seeds, "seeds", 1, "run this `number` of seeds, from --seed on, and show the first that fails")
	flags.StringVar(&s.report, "report", "", "draw the run in this `FILE.html`")
	flags.BoolVar(&s.real, "real", false, "run on real peers on loopback, in real time")
	flags.BoolVar(&s.print, "print", false, "print the scenario as YAML instead of running it")
	return cmd
}

func (s *simulation) load(cmd *cobra.Command) error {
	first := uint64(1)
	if source, ok := simulations.Builtin(s.target); ok {
		s.source = source
	} else {
		scenario, err := readScenario(s.target)
		if err != nil {
			return err
		}
		s.source, first = scenario.WithSeed, scenario.Seed
	}
	if !cmd.Flags().Changed("seed") {
		s.seed = first
	}
	switch {
	case s.seeds == 0 || s.seeds-1 > math.MaxUint64-s.seed:
		return usage(cmd, "--seeds must be 1 or more, and the last seed must fit in 64 bits")
	case s.real && s.seeds > 1:
		return usage(cmd, "--seeds needs virtual peers: leave out --real")
	case s.print && (s.real || s.json || s.seeds > 1 || s.report != ""):
		return usage(cmd, "--print runs nothing, and goes only with --seed")
	case s.report != "" && !strings.EqualFold(filepath.Ext(s.report), ".html"): // It must not overwrite a scenario.
		return usage(cmd, "--report takes a file name that ends in .html, not %q", s.report)
	}
	return nil
}

func readScenario(path string) (*simulations.Scenario, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither a file nor a built-in scenario (%s)", path, strings.Join(simulations.Builtins(), ", "))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	scenario, err := simulations.Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	scenario.Name = cmp.Or(scenario.Name, filepath.Base(path))
	return scenario, nil
}

func (s *simulation) play(ctx context.Context) (out simulated, err error) {
	var failed *simulations.Scenario
	if s.seeds > 1 {
		if failed, err = simulations.Sweep(ctx, s.source, s.seed, s.seeds); err != nil {
			return out, err
		}
	}
	scenario := cmp.Or(failed, s.source(s.seed))
	run := simulations.Run
	out.Repeat = fmt.Sprintf("peerd simulate %s --seed %d", shellWord(s.target), scenario.Seed)
	if s.real {
		run, out.Repeat = simulations.RunReal, out.Repeat+" --real"
	}
	if out.Result, err = run(ctx, scenario); err != nil {
		return out, err
	}
	if failed != nil && out.Violation == nil {
		return out, fmt.Errorf("seed %d failed and then passed, so the simulator is not deterministic", failed.Seed)
	}
	if out.Passed = s.seeds; out.Violation == nil {
		return out, nil
	}
	if out.Passed = scenario.Seed - s.seed; s.real {
		return out, nil
	}
	shrunk, err := simulations.Shrink(ctx, scenario)
	if shrunk != nil {
		out.Shrunk = shrunk.String()
	}
	return out, err
}

// conclude prints the outcome, writes the report, and returns any violation.
func (s *simulation) conclude(out simulated) (err error) {
	switch {
	case s.json:
		var data []byte
		data, err = json.Marshal(out)
		s.printJSON(data)
	case s.seeds > 1 && out.Violation == nil:
		s.printf("%s: seeds %d to %d pass; checked %s", out.Scenario, s.seed, s.seed+s.seeds-1, strings.Join(out.Checks, ", "))
	case out.Shrunk != "":
		s.printLines(out.String() + "\nThe same check fails with only these steps:\n\n" + out.Shrunk)
	default:
		s.printLines(out.String())
	}
	if s.report != "" {
		var page bytes.Buffer
		err = cmp.Or(err, out.WriteHTML(&page), os.WriteFile(s.report, page.Bytes(), 0o666))
	}
	if out.Violation != nil {
		err = errors.Join(fmt.Errorf("the %s check failed; repeat it with: %s", out.Violation.Check, out.Repeat), err)
	}
	return err
}

func (s *simulation) printLines(text string) {
	for line := range strings.Lines(text) {
		s.printf("%s", strings.TrimSuffix(line, "\n"))
	}
}

var bareWord = regexp.MustCompile(`^[\w./][\w./-]*$`)

// shellWord returns a path as one argument for a POSIX shell.
func shellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if bareWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
