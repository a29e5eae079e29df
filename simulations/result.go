package simulations

import (
	"fmt"
	"strings"
	"time"
)

// Result is what happened in one run. Times count from the first step.
type Result struct {
	Scenario string `json:"scenario"`
	About    string `json:"about,omitempty"`
	Seed     uint64 `json:"seed"`
	Real     bool   `json:"real"`
	Peers    int    `json:"peers"`

	Timeline []Moment      `json:"timeline"`
	Elapsed  time.Duration `json:"elapsed_ns"`
	// Acknowledged counts the operations that were reported as written.
	Acknowledged int `json:"acknowledged"`
	// Settled has what each Settle step took, and Converged the final healing.
	Settled   []Convergence `json:"settled,omitempty"`
	Converged *Convergence  `json:"converged,omitempty"`
	// Checks names the checkers that judged the outcome.
	Checks []string `json:"checks"`
	// Skipped lists what real peers could not do.
	Skipped []string `json:"skipped,omitempty"`
	// Violation is nil if the run passed.
	Violation *Violation `json:"violation"`

	trace *trace
}

// Moment is a line of the timeline.
type Moment struct {
	At   time.Duration `json:"at_ns"`
	Text string        `json:"text"`
	// Fault is set if a fault begins or ends.
	Fault bool `json:"fault,omitempty"`
}

// Convergence is the time and the traffic that it took for peers to agree.
type Convergence struct {
	Took  time.Duration `json:"took_ns"`
	Bytes uint64        `json:"bytes"`
}

func (c Convergence) String() string {
	if c.Bytes == 0 {
		return "already"
	}
	return "after " + seconds(c.Took) + " and " + size(c.Bytes)
}

// Violation is the first thing that went wrong. It ends the run.
type Violation struct {
	// Check is a checker's name, "expectation" or "panic".
	Check  string        `json:"check"`
	Detail string        `json:"detail"`
	At     time.Duration `json:"at_ns"`
	// Step counts from 1, and is 0 after the last. Line is its line in a file.
	Step int `json:"step,omitempty"`
	Line int `json:"line,omitempty"`
}

func (v *Violation) String() string {
	where := ""
	switch {
	case v.Line > 0:
		where = fmt.Sprintf(" at line %d", v.Line)
	case v.Step > 0:
		where = fmt.Sprintf(" at step %d", v.Step)
	}
	return printable(fmt.Sprintf("%s%s: %s", v.Check, where, v.Detail))
}

func (r *Result) heading() string {
	if r.Real {
		return count(r.Peers, "real peer") + " on loopback"
	}
	return fmt.Sprintf("%s, seed %d", count(r.Peers, "virtual peer"), r.Seed)
}

func (r *Result) verdict() string {
	if r.Violation != nil {
		return "FAILED " + r.Violation.String()
	}
	return fmt.Sprintf("ok: %s acknowledged; checked %s", count(r.Acknowledged, "write"), strings.Join(r.Checks, ", "))
}

// String is the timeline and the verdict, safe to print on a terminal.
func (r *Result) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n\n", printable(r.Scenario), r.heading())
	for _, m := range r.Timeline {
		mark := " "
		if m.Fault {
			mark = "!"
		}
		fmt.Fprintf(&b, "%8s %s %s\n", seconds(m.At), mark, printable(m.Text))
	}
	if len(r.Skipped) > 0 {
		fmt.Fprintf(&b, "\nskipped, since real peers cannot do it: %s", printable(strings.Join(r.Skipped, ", ")))
	}
	fmt.Fprintf(&b, "\n%s\n", r.verdict())
	return b.String()
}
