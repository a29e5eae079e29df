package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
)

const (
	// DefaultDeadline is how long peers may take to converge.
	DefaultDeadline = 30 * time.Second
	// DefaultNamespace is that of a step that names none.
	DefaultNamespace = "facts"

	adminName = "admin"
	relayName = "relay"
)

// Scenario is a cast and what happens to it.
type Scenario struct {
	Name  string `yaml:"name"`
	About string `yaml:"about"`
	// Seed fixes every random choice of a virtual run.
	Seed uint64 `yaml:"seed"`
	// Peers are names. The first founds the network, and also hosts "admin".
	Peers []string `yaml:"peers"`
	// Without Agents, each peer hosts one of its own name that may write
	// anywhere. With them, a peer that hosts none relays what it cannot read.
	Agents []Agent `yaml:"agents"`
	// Governed lists the namespaces that are governed from the start.
	Governed []string `yaml:"governed"`
	// Deadline, unless zero, takes the place of DefaultDeadline.
	Deadline time.Duration `yaml:"deadline"`
	Steps    []Step        `yaml:"steps"`

	lines map[any]int // where in its file each field, agent and step begins
}

// Agent is a key, its rights, and the peers that hold it.
type Agent struct {
	Name    string   `yaml:"name"`
	On      []string `yaml:"on"`
	Read    []string `yaml:"read"`
	Append  []string `yaml:"append"`
	Write   []string `yaml:"write"`
	Propose []string `yaml:"propose"`
	Approve []string `yaml:"approve"`
}

// cast is a scenario's peers and agents, checked and indexed.
type cast struct {
	cluster.Layout
	peers     map[string]int
	agents    map[string]*cluster.Agent
	hosted    [][]*cluster.Agent // by peer
	deadline  time.Duration
	registers []string // the governed namespaces

	// What the steps checked so far have done.
	backedUp map[string]bool
	elapsed  time.Duration
	governed bool // by changing rights or erasing
}

// Validate reports the first thing that is wrong with the scenario.
func (s *Scenario) Validate() error {
	_, err := s.cast()
	return err
}

// at says where err is: at the line of part if the scenario came from a file,
// and otherwise by name.
func (s *Scenario) at(part any, name string, err error) error {
	if line := s.lines[part]; line > 0 {
		return fmt.Errorf("line %d: %s: %w", line, name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (s *Scenario) cast() (*cast, error) {
	c := &cast{peers: map[string]int{}, agents: map[string]*cluster.Agent{}, backedUp: map[string]bool{}}
	if err := c.addPeers(s.Peers); err != nil {
		return nil, s.at(&s.Peers, "peers", err)
	}
	if err := c.addAgents(s); err != nil {
		return nil, err
	}
	for _, name := range s.Governed {
		ns, err := crdt.Namespace(name)
		if err != nil {
			return nil, s.at(&s.Governed, "governed", err)
		}
		if !c.isGoverned(ns) {
			c.registers = append(c.registers, ns)
		}
	}
	c.deadline = cmp.Or(s.Deadline, DefaultDeadline)
	if err := c.spend(c.deadline); err != nil {
		return nil, s.at(&s.Deadline, "deadline", err)
	}
	if err := crdt.CheckSize("the list", len(s.Steps), limits.ScenarioSteps, "steps"); err != nil {
		return nil, s.at(&s.Steps, "steps", err)
	}
	for i, step := range s.Steps {
		kind := kindOf(step)
		if kind == nil {
			return nil, fmt.Errorf("step %d is a %T: use one of this package's steps, by value", i+1, step)
		}
		if err := step.check(c); err != nil {
			return nil, s.at(&s.Steps[i], fmt.Sprintf("step %d (%s)", i+1, kind.word), err)
		}
	}
	return c, nil
}

func (c *cast) addPeers(names []string) error {
	if len(names) == 0 {
		return errors.New("there are none: name some, as in `peers: [a, b, c]`")
	}
	if err := crdt.CheckSize("the list", len(names), limits.ScenarioPeers, "peers"); err != nil {
		return err
	}
	for i, name := range names {
		_, taken := c.peers[name]
		if err := checkName(name, taken); err != nil {
			return err
		}
		c.peers[name] = i
	}
	c.Peers, c.Late = names, make([]bool, len(names))
	return nil
}

func checkName(name string, taken bool) error {
	normal, err := acl.AgentName(name)
	switch {
	case err != nil:
		return err
	case normal != name:
		return fmt.Errorf("write the name %+.60q as %+.60q", name, normal)
	case name == adminName || name == relayName:
		return fmt.Errorf("the name %q is the simulator's own: choose another", name)
	case taken:
		return fmt.Errorf("the name %q is used twice", name)
	}
	return nil
}

func (c *cast) addAgents(s *Scenario) error {
	agents := s.Agents
	if err := crdt.CheckSize("the list", len(agents), limits.ScenarioAgents, "agents"); err != nil {
		return s.at(&s.Agents, "agents", err)
	}
	if len(agents) == 0 {
		for _, name := range s.Peers {
			agents = append(agents, Agent{Name: name, On: []string{name}, Write: []string{"*"}})
		}
	}
	c.Agents, c.hosted = make([]cluster.Agent, 0, len(agents)+2), make([][]*cluster.Agent, len(c.Peers))
	c.add(cluster.Agent{Name: adminName, Rights: acl.Permissions{Admin: true}, Peers: []int{0}})
	for i, a := range agents {
		rights := acl.Permissions{Read: a.Read, Append: a.Append, Write: a.Write, Propose: a.Propose, Approve: a.Approve}
		_, err := rights.List()
		if err := cmp.Or(checkName(a.Name, c.agents[a.Name] != nil), c.checkPeers("on", a.On...), err); err != nil {
			return s.at(&agents[i], fmt.Sprintf("agent %d", i+1), err)
		}
		c.add(cluster.Agent{Name: a.Name, Rights: rights, Peers: c.indexes(a.On)})
	}
	relay := cluster.Agent{Name: relayName}
	for i := range c.Peers {
		if len(c.hosted[i]) == 0 {
			relay.Peers = append(relay.Peers, i)
		}
	}
	if len(relay.Peers) > 0 {
		c.add(relay)
	}
	return nil
}

func (c *cast) add(a cluster.Agent) {
	c.Agents = append(c.Agents, a)
	c.agents[a.Name] = &c.Agents[len(c.Agents)-1]
	for _, p := range a.Peers {
		c.hosted[p] = append(c.hosted[p], c.agents[a.Name])
	}
}

// checkPeers requires one or more different peers in field.
func (c *cast) checkPeers(field string, names ...string) error {
	if len(names) == 0 || names[0] == "" {
		return fmt.Errorf("%s is missing: name a peer (%s)", field, list(c.Peers))
	}
	for i, name := range names {
		if _, ok := c.peers[name]; !ok {
			return fmt.Errorf("there is no peer %.60q; the peers are %s", name, list(c.Peers))
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("%s names %s twice", field, name)
		}
	}
	return nil
}

func (c *cast) indexes(names []string) []int {
	indexes := make([]int, len(names))
	for i, name := range names {
		indexes[i] = c.peers[name]
	}
	return indexes
}

// seat is an agent on one of its peers.
type seat struct {
	agent *cluster.Agent
	peer  int
}

// seat finds the agent by on the peer on, or on its first peer.
func (c *cast) seat(by, on string) (seat, error) {
	a := c.agents[by]
	if a == nil {
		names := make([]string, len(c.Agents))
		for i := range c.Agents {
			names[i] = c.Agents[i].Name
		}
		return seat{}, fmt.Errorf("by is %.60q, and must be one of the agents: %s", by, list(names))
	}
	if on == "" {
		return seat{a, a.Peers[0]}, nil
	}
	if p, ok := c.peers[on]; ok && slices.Contains(a.Peers, p) {
		return seat{a, p}, nil
	}
	return seat{}, fmt.Errorf("%s is not on %.60q: add that peer to the agent's `on`", by, on)
}

// promised reports whether the scenario begins by giving a the right on ns.
func promised(a *cluster.Agent, right acl.Right, ns string) bool {
	access, _ := a.Rights.List() // It has been checked.
	return slices.ContainsFunc(access, func(x acl.Access) bool { return x.Allows(right, ns) })
}

func (c *cast) describe(s seat) string {
	if s.agent.Name == c.Peers[s.peer] {
		return s.agent.Name
	}
	return s.agent.Name + " on " + c.Peers[s.peer]
}

// spend counts d against the time that a scenario may take.
func (c *cast) spend(d time.Duration) error {
	most := limits.ScenarioPeerSeconds * time.Second / time.Duration(len(c.Peers))
	if d <= 0 {
		return errors.New("the time must be more than zero, as in 2s")
	}
	if d > most-c.elapsed {
		return fmt.Errorf("with %d peers, the waits and the deadline may add up to %v: wait less, or move a clock instead", len(c.Peers), most.Truncate(time.Second))
	}
	c.elapsed += d
	return nil
}
