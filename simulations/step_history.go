package simulations

import (
	"cmp"
	"errors"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Resolve settles a slot by a value, or by a strategy that takes no settings.
type Resolve struct {
	By        string `yaml:"by"`
	On        string `yaml:"on"`
	Namespace string `yaml:"namespace"`
	Subject   string `yaml:"subject"`
	Predicate string `yaml:"predicate"`
	Value     string `yaml:"value"`
	Strategy  string `yaml:"strategy"`
}

func (s Resolve) check(c *cast) error {
	if (s.Value == "") == (s.Strategy == "") {
		return errors.New("it needs value or strategy, and not both")
	}
	w := Write{By: s.By, On: s.On, Namespace: s.Namespace, Subject: s.Subject, Predicate: s.Predicate, Object: cmp.Or(s.Value, s.Strategy)}
	return cmp.Or(w.check(c), (&crdt.Strategy{Name: s.Strategy}).Check())
}

func (s Resolve) apply(r *run) {
	by, a := r.session(s.By, s.On).seat, Read{Namespace: s.Namespace, Subject: s.Subject, Predicate: s.Predicate}.address()
	choice, how := crdt.Choice{Value: s.Value}, "as "+quote(s.Value)
	if s.Strategy != "" {
		choice.Strategy, how = &crdt.Strategy{Name: s.Strategy}, "by "+s.Strategy
	}
	res, err := r.cluster.Peer(by.peer).Resolve(by.agent.Name, a.namespace, a.Slot, choice)
	r.say("%s resolves %s %s%s", r.describe(by), a, how, but(err))
	r.recordResult(by, a.namespace, delta.Correct, res, err)
}

// Undo cancels the agent's latest operation in a namespace.
type Undo struct {
	By        string `yaml:"by"`
	On        string `yaml:"on"`
	Namespace string `yaml:"namespace"`
}

// Redo brings back the latest that it has undone there.
type Redo Undo

func (s Redo) check(c *cast) error { return Undo(s).check(c) }

func (s Undo) check(c *cast) error {
	_, badSeat := c.seat(s.By, s.On)
	_, badNamespace := namespace(s.Namespace)
	return cmp.Or(badSeat, badNamespace)
}

func (s Undo) apply(r *run) { s.perform(r, "undoes its latest operation", false) }
func (s Redo) apply(r *run) { Undo(s).perform(r, "redoes what it last undid", true) }

func (s Undo) perform(r *run, what string, redo bool) {
	by := r.session(s.By, s.On).seat
	ns, _ := namespace(s.Namespace)
	res, err := r.cluster.Peer(by.peer).Undo(by.agent.Name, ns, redo)
	r.say("%s %s in %s%s", r.describe(by), what, ns, but(err))
	r.recordResult(by, ns, delta.Undo, res, err)
}

// recordResult is record for a call whose operations the peer chose. A virtual
// disk shows what they were, and a real peer's audit trail does.
func (r *run) recordResult(by seat, ns string, kind delta.Kind, res crdt.Result, err error) {
	if err != nil {
		r.record(by, ns, nil, nil)
		return
	}
	c := crdt.Content{Kind: kind}
	if r.world == nil {
		events, _ := r.cluster.Peer(by.peer).Events(by.agent.Name, ns) // The durability check misses what is not there.
		if i := slices.IndexFunc(events, func(e crdt.Event) bool { return e.ID == res.ID }); i >= 0 {
			c.Subject, c.Predicate, c.Object = events[i].Subject, events[i].Predicate, events[i].Object
		}
	}
	r.record(by, ns, []crdt.Intent{{Content: c}}, []crdt.Result{res})
}
