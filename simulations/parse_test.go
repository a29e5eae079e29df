package simulations_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/simulations"
)

func TestErrorsNameTheLine(t *testing.T) {
	const head = "peers: [a, b]\nsteps:\n  - heal\n"
	for _, c := range []struct{ text, want string }{
		{"", "has 0 YAML documents"},
		{head + "---\n" + head, "has 2 YAML documents"},
		{"steps: [heal]", "peers: there are none"},
		{"name: x\npeers: [a, a]", `line 2: peers: the name "a" is used twice`},
		{"peers: [admin]", "the simulator's own"},
		{"peers: 1001", "line 1: peers must be a list"},
		{"peers: [a]\npeer: b", `line 2: unknown key "peer"`},
		{"peers: [a]\npeers: [b]", "line 2: peers is given twice"},
		{"peers: [a]\nagents:\n  - {name: x, on: a}\n  - {name: y, on: z}", `line 4: agent 2: there is no peer "z"`},
		{"peers: [a]\nagents:\n  - {name: x, on: a, write: [*]}", `line 3: not YAML`},
		{"peers: &p [a]\nagents:\n  - {name: x, on: *p}", "line 3: aliases are not supported"},
		{head + "\t- heal", "line 4: not YAML"},
		{"steps:\n\t- heal", `indent with spaces, and put odd text in quotes), in "steps:\n\t- heal"`},
		{"name:\u00a0x\npeers: [a]", `in "name:\u00a0x\npeers: [a]"`},
		{head + "  - explode", `line 4: unknown step "explode"`},
		{head + "  - heal: now", "line 4: heal takes no value"},
		{head + "  - crash: a\n    wait: 1s", "line 4: a step is one word"},
		{head + "  - crash", "line 4: step 2 (crash): peer is missing"},
		{head + "  - wait: 2", `line 4: "2" is not a time`},
		{head + "  - wait: -1s", "line 4: step 2 (wait): the time must be more than zero"},
		{head + "  - wait: 5y", "may add up to 27h46m40s"},
		{head + "  - clock: {peer: a, skew: 999y}", `"999y" is not a time`},
		{head + "  - partition: [a, b]", "line 4: put each group in brackets"},
		{head + "  - network: {loss: NaN}", "loss is NaN"},
		{head + "  - restore: a", "a has no backup"},
		{head + "  - join: a", "a is in the network already"},
		{head + "  - lie: {peer: a, how: shout}", "forge, omit, truncate, withhold"},
		{head + "  - do: {by: a}", "cannot be used in a file"},
		{head + "  - expect: {subject: s, predicate: p}", "values is missing"},
		{head + "  - write: {by: z, subject: s, predicate: p, object: o}", "one of the agents: admin, a, b"},
		{head + "  - write: {by: a, on: b, subject: s, predicate: p, object: o}", `a is not on "b"`},
		{head + "  - delete: {by: a, subject: s, predicate: p, object: o}", "use remove"},
		{head + "  - remove: {by: a, subject: s, predicate: p, object: o, confidence: 1}", "takes no confidence"},
		{head + "  - write:\n      by: a\n      confidence: high", `line 6: "high" is not a number`},
		{head + strings.Repeat("  - heal\n", limits.ScenarioSteps), "the limit is 5000"},
		{head + strings.Repeat("#", limits.ScenarioBytes), "over the limit"},
	} {
		if _, err := simulations.Parse(strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestTextStaysAsTyped(t *testing.T) {
	s := parse(t, "\ufeffpeers: 2\r\nsteps:\r\n  - write: {by: p2, subject: null, predicate: no, object: 1.10, confidence: 0}\r\n")
	want := simulations.Write{By: "p2", Subject: "null", Predicate: "no", Object: "1.10", Confidence: new(0.0)}
	if !reflect.DeepEqual(s.Steps, []simulations.Step{want}) {
		t.Fatalf("got %s", s)
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range simulations.Builtins()[:5] {
		f.Add(builtin(f, name)(1).String())
	}
	f.Add(builtin(f, "chaos")(1).String())
	f.Add("peers: [\"a: b\"]\nsteps:\n  - expect: {subject: \"#\\e\", predicate: '\"', values: []}")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := simulations.Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		if again := parse(t, s.String()); again.String() != s.String() {
			t.Fatalf("%s\nreads back as\n%s", s, again)
		}
	})
}
