package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// govern makes the scenario's namespaces governed, before its first step.
func (r *run) govern() {
	for _, ns := range r.registers {
		if r.going() {
			r.fail(convergence, r.cluster.Peer(0).SetRules(adminName, ns, "", acl.Rules{Governed: new(true)}))
			r.namespaces = append(r.namespaces, ns)
		}
	}
	if len(r.registers) > 0 && r.going() {
		if r.world != nil {
			r.world.TakeChanges() // The model knows of them from the scenario.
		}
		r.observe()
		r.convergeWithin(DefaultDeadline, 0)
	}
}

func (c *cast) isGoverned(ns string) bool { return slices.Contains(c.registers, ns) }

// checkGoverned requires a seat, and a namespace that the scenario governs.
func (c *cast) checkGoverned(by, on, name string) error {
	_, badSeat := c.seat(by, on)
	ns, err := namespace(name)
	if err == nil && !c.isGoverned(ns) {
		err = fmt.Errorf("%s is not governed: add `governed: [%s]` to the scenario", ns, ns)
	}
	return cmp.Or(badSeat, err)
}

// Propose is a write in a governed namespace, with what a record can rest on.
type Propose struct {
	By        string `yaml:"by"`
	On        string `yaml:"on"`
	Namespace string `yaml:"namespace"`
	Subject   string `yaml:"subject"`
	Predicate string `yaml:"predicate"`
	Object    string `yaml:"object"`
	// Source, if empty, makes it a hypothesis.
	Source   string `yaml:"source"`
	Revision string `yaml:"revision"`
	Task     string `yaml:"task"`
	// DerivedFrom names subjects. It derives from the records that its peer shows of them.
	DerivedFrom []string `yaml:"derived_from"`
}

func (s Propose) fact() crdt.Fact {
	return crdt.Fact{Subject: s.Subject, Predicate: s.Predicate, Object: s.Object, Source: s.Source, Revision: s.Revision, Task: s.Task}
}

func (s Propose) check(c *cast) error {
	_, err := crdt.Prepare([]crdt.Op{crdt.Write(s.fact())})
	return cmp.Or(c.checkGoverned(s.By, s.On, s.Namespace), err)
}

func (s Propose) apply(r *run) {
	session, fact := r.session(s.By, s.On), s.fact()
	for _, subject := range s.DerivedFrom {
		rows, _ := session.Get(s.Namespace, subject, "") // If the read fails, the write fails too and says why.
		for _, row := range rows {
			fact.DerivedFrom = append(fact.DerivedFrom, row.ID)
		}
	}
	_, _ = session.Do(s.Namespace, crdt.Write(fact)) // The timeline has the outcome.
}

// Approve approves the latest record in a slot that has not ended on the agent's peer.
type Approve struct {
	By        string `yaml:"by"`
	On        string `yaml:"on"`
	Namespace string `yaml:"namespace"`
	Subject   string `yaml:"subject"`
	Predicate string `yaml:"predicate"`
	// Object, if set, picks among the records by their text.
	Object string `yaml:"object"`
	// Revision is that of the source which it was checked against.
	Revision string `yaml:"revision"`
}

// Withdraw withdraws the record that Approve would name.
type Withdraw Approve

func (s Approve) slot() Read {
	return Read{Namespace: s.Namespace, Subject: s.Subject, Predicate: s.Predicate}
}

func (s Approve) check(c *cast) error {
	return cmp.Or(c.checkGoverned(s.By, s.On, s.Namespace), s.slot().check(c))
}

func (s Withdraw) check(c *cast) error {
	if s.Revision != "" {
		return errors.New("it takes no revision")
	}
	return Approve(s).check(c)
}

func (s Approve) apply(r *run) {
	s.perform(r, delta.Approve, func(by seat, ns string, id crdt.ID) (crdt.Result, error) {
		return r.cluster.Peer(by.peer).Approve(by.agent.Name, ns, id, crdt.Approval{Revision: s.Revision})
	})
}

func (s Withdraw) apply(r *run) {
	Approve(s).perform(r, delta.Withdraw, func(by seat, ns string, id crdt.ID) (crdt.Result, error) {
		return r.cluster.Peer(by.peer).Withdraw(by.agent.Name, ns, id)
	})
}

func (s Approve) perform(r *run, kind delta.Kind, do func(seat, string, crdt.ID) (crdt.Result, error)) {
	by, a := r.session(s.By, s.On).seat, s.slot().address()
	r.observe()
	records, err := r.cluster.Peer(by.peer).Records(by.agent.Name, a.namespace)
	for _, row := range slices.Backward(records) {
		ended := row.Record.State == crdt.StateSuperseded || row.Record.State == crdt.StateWithdrawn
		if ended || crdt.SlotKey(row.Subject, row.Predicate) != a.Slot || s.Object != "" && s.Object != row.Object {
			continue
		}
		res, err := do(by, a.namespace, row.ID)
		outcome := but(err)
		if err == nil && !res.Won {
			outcome = ": " + res.Resolution.Rationale
		}
		r.say("%s %ss %s = %s, which was %s%s", r.describe(by), kind, a, quote(row.Object), row.Record.State, outcome)
		r.recordResult(by, a.namespace, kind, res, err)
		return
	}
	r.say("%s finds nothing to %s in %s%s", r.describe(by), kind, a, but(err))
}

// Report tells of a source's new revision, or closes a source or a task.
type Report struct {
	By        string `yaml:"by"`
	On        string `yaml:"on"`
	Namespace string `yaml:"namespace"`
	Source    string `yaml:"source"`
	Task      string `yaml:"task"`
	Revision  string `yaml:"revision"`
	Close     bool   `yaml:"close"`
}

func (s Report) report() *crdt.Report {
	return &crdt.Report{Source: s.Source, Task: s.Task, Revision: s.Revision, Close: s.Close}
}

func (s Report) check(c *cast) error {
	return cmp.Or(c.checkGoverned(s.By, s.On, s.Namespace), s.report().Check())
}

func (s Report) apply(r *run) {
	by := r.session(s.By, s.On).seat
	ns, _ := namespace(s.Namespace)
	r.observe()
	err := r.cluster.Peer(by.peer).Report(by.agent.Name, ns, *s.report())
	news := "closed"
	if !s.Close {
		news = "at revision " + quote(s.Revision)
	}
	r.say("%s reports that %s is %s%s", r.describe(by), quote(s.Source+s.Task), news, but(err))
	r.record(by, ns, nil, nil)
}
