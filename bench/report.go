package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"
)

// result is the medians of one row. What was not run is zero.
type result struct {
	Name  string  `json:"name"`
	Ours  float64 `json:"ours"`
	Rival float64 `json:"rival,omitzero"`
	// Ratio is above 1 when Factmesh is ahead, whatever the unit.
	Ratio float64 `json:"ratio,omitzero"`
	// LowerBound is true if the rival timed out, and was credited with finishing.
	LowerBound bool `json:"lower_bound,omitzero"`
	// Bare is the figure of the bare store.
	Bare float64 `json:"bare,omitzero"`
	// FloorRatio is the Ratio that Floor has.
	FloorRatio float64 `json:"floor_ratio,omitzero"`
	Floor      float64 `json:"floor,omitzero"`
	Unit       unit    `json:"unit"`
	Facts      int     `json:"facts"`
	Runs       int     `json:"runs"`
	RivalRuns  int     `json:"rival_runs,omitzero"`

	systems []system
}

func printJSON(out io.Writer, results []result) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(results)
}

func printTable(out io.Writer, results []result) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "row\tfacts\truns\tours\trival\tunit\tratio")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t%d\t%d+%d\t%s\t%s\t%s\t%s", r.Name, r.Facts, r.Runs, r.RivalRuns, figure(r.Ours), figure(r.Rival), r.Unit, figure(r.Ratio))
		if r.LowerBound {
			fmt.Fprint(table, " or more: the rival timed out")
		}
		if r.Bare > 0 {
			fmt.Fprintf(table, " (and %.0f%% of a bare synced put, at %s)", 100*r.Ours/r.Bare, figure(r.Bare))
		}
		if r.Floor > 0 {
			fmt.Fprintf(table, " (floor: %s, a ratio of %s)", figure(r.Floor), figure(r.FloorRatio))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// printConditions gives the machine, and each configuration with its rows.
func printConditions(out io.Writer, results []result) {
	fmt.Fprintf(out, "\nMedians, on %s/%s with %d cores and %s. Stores under %s, peers on loopback TCP, %d-byte keys, %d-byte values.\n",
		runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), runtime.Version(), os.TempDir(), keyBytes, valueBytes)
	var systems []system
	used := map[system][]string{}
	for _, r := range results {
		for _, s := range r.systems {
			if used[s] == nil {
				systems = append(systems, s)
			}
			used[s] = append(used[s], r.Name)
		}
	}
	for _, s := range systems {
		fmt.Fprintf(out, "\n%s.\n  Rows: %s.\n", s, strings.Join(used[s], ", "))
	}
}

// figure shows at least three significant digits, and a dash for zero.
func figure(x float64) string {
	if x == 0 {
		return "-"
	}
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(x)))), 64)
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
