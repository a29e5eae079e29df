package simulations

import (
	"bytes"
	"embed"
	"fmt"
	"slices"
	"time"
)

//go:embed scenarios/*.yaml
var scenarioFiles embed.FS

// Source gives the scenario to run with each seed.
type Source func(seed uint64) *Scenario

// WithSeed returns a copy of s with another seed. It is a Source.
func (s *Scenario) WithSeed(seed uint64) *Scenario {
	c := *s
	c.Seed = seed
	return &c
}

// Builtins returns the names of the built-in scenarios.
func Builtins() []string {
	return []string{"split-brain", "flapping", "clock-skew", "restored-backup", "late-joiner", "hundred-agents", "chaos", "disputes", "upheaval", "approvals", "bookings"}
}

// Builtin returns the built-in scenario of that name, if there is one.
func Builtin(name string) (Source, bool) {
	generated := func(about string, generate Source) (Source, bool) {
		return func(seed uint64) *Scenario {
			s := generate(seed)
			s.Name, s.About, s.Seed = name, about, seed
			return s
		}, true
	}
	switch {
	case name == "chaos":
		return generated("Random writes under every kind of fault; each seed is another history.", newChaos)
	case name == "disputes":
		return generated("Random rival claims under changing rules and trust, with resolutions, undos and redos.", newDisputes)
	case name == "upheaval":
		return generated("Random grants, revocations, dismissals and erasures by three admins, among writes and faults.", newUpheaval)
	case name == "bookings":
		return generated("Random calls on optimistic and locked namespaces, while leaders die and the voters change.", newBookings)
	case name == "approvals":
		return generated("Random proposals, with approvals, withdrawals and revocations of approvers that cross each other.", newApprovals)
	case name == "hundred-agents":
		return generated("A hundred agents on ten peers contest one slot and fill a set, across a split.", hundredAgents)
	case !slices.Contains(Builtins(), name):
		return nil, false
	}
	data, _ := scenarioFiles.ReadFile("scenarios/" + name + ".yaml")
	s, err := Parse(bytes.NewReader(data))
	if err != nil {
		panic(fmt.Sprintf("the built-in scenario %s: %v", name, err))
	}
	return s.WithSeed, true
}

func hundredAgents(uint64) *Scenario {
	s := &Scenario{Peers: numbered("p", 10)}
	s.Steps = []Step{Partition{[][]string{s.Peers[:5]}}}
	names := numbered("agent", 100)
	for i, name := range names {
		s.Agents = append(s.Agents, Agent{Name: name, On: []string{s.Peers[i%len(s.Peers)]}, Write: []string{"facts"}})
		s.Steps = append(s.Steps,
			// 37 and 100 share no factor, so every confidence comes up once.
			Write{By: name, Subject: "team", Predicate: "lead", Object: name, Confidence: new(float64(i*37%100) / 100)},
			Add{By: name, Subject: "team", Predicate: "member", Object: name},
			Wait{20 * time.Millisecond})
	}
	s.Steps = append(s.Steps, Settle{}, Read{Subject: "team", Predicate: "lead"}, Heal{}, Settle{},
		Expect{Subject: "team", Predicate: "lead", Values: []string{"agent28"}},
		Expect{Subject: "team", Predicate: "member", Values: names})
	return s
}
