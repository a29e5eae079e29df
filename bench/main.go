package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
)

// subcommands are what runs in place of the comparison when named first.
var subcommands = map[string]func(ctx context.Context, args []string, out io.Writer) error{
	"crowd":    crowd,
	"triples":  triples,
	"recall":   recall,
	"learn":    learn,
	"days":     days,
	"latency":  latency,
	"closure":  closure,
	"features": features,
	"growth":   growth,
	"swarm":    manyPeers,
	"soak":     soak,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string, out, progress io.Writer) error {
	if len(args) > 0 && subcommands[args[0]] != nil {
		return subcommands[args[0]](ctx, args[1:], out)
	}
	return compare(ctx, args, out, progress)
}

// compare runs the rows. The report goes to out, and all else to progress.
func compare(ctx context.Context, args []string, out, progress io.Writer) (err error) {
	r := runner{settle: settleTime, timeout: runTimeout, progress: progress}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	asJSON := flags.Bool("json", false, "print the results as a JSON list")
	only := flags.String("only", "", "run just these comma-separated `rows`: "+rowNames())
	profile := flags.String("cpuprofile", "", "write a CPU profile, set-up and checks included, to `file`")
	flags.IntVar(&r.runs, "runs", 3, "runs of each row on each side")
	flags.BoolVar(&r.rival, "rival", true, "run the rival too")
	flags.BoolVar(&r.floor, "floor", false, "also run just the cryptography and the syncs that a row needs")
	flags.Float64Var(&r.scale, "scale", 1, "multiply the number of facts in each row by this")
	_ = flags.Parse(args) // It exits on an error.
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected %q: a subcommand (%s) comes first, and -only picks rows",
			flags.Arg(0), strings.Join(slices.Sorted(maps.Keys(subcommands)), ", "))
	case r.runs < 1:
		return fmt.Errorf("-runs is %d, and must be at least 1", r.runs)
	case !(r.scale > 0 && r.scale <= maxScale):
		return fmt.Errorf("-scale is %v, and must be above 0 and at most %d", r.scale, maxScale)
	}
	chosen, err := selectRows(*only)
	if err != nil {
		return err
	}
	if *profile != "" {
		file, createErr := os.Create(*profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	// A row that fails does not cost the figures of the others.
	results := []result{}
	for _, row := range chosen {
		res, rowErr := r.measure(ctx, row)
		if rowErr == nil {
			results = append(results, res)
		}
		if err = errors.Join(err, rowErr); ctx.Err() != nil {
			break
		}
	}
	if *asJSON {
		printConditions(progress, results)
		return errors.Join(err, printJSON(out, results))
	}
	defer printConditions(out, results)
	return errors.Join(err, printTable(out, results))
}
