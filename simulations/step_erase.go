package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

// TakeBack voids all that an agent has written, as far as the acting peer holds it.
type TakeBack Expel

func (s TakeBack) check(c *cast) error { return Expel(s).check(c) }

func (s TakeBack) apply(r *run) {
	r.administer(s.By, s.On, "takes back what "+s.Agent+" wrote", func(to *replica.Replica, by replica.Actor, _ *acl.Identity) error {
		_, err := to.TakeBack(replica.TakingBack{By: by, Agent: s.Agent, Scope: "*"})
		return err
	}, func(before, after holding) bool {
		return !slices.ContainsFunc(r.writes, func(w *write) bool {
			return w.by.agent.Name == s.Agent && before.deltas.has(w) && after.log.Counts(w.id.Delta)
		})
	})
}

// Erase destroys the history of a slot, of a subject, or with neither of a namespace.
type Erase struct {
	Subject   string `yaml:"subject"`
	Predicate string `yaml:"predicate"`
	Namespace string `yaml:"namespace"`
	By        string `yaml:"by"`
	On        string `yaml:"on"`
}

func (s Erase) check(c *cast) error {
	_, badNamespace := namespace(s.Namespace)
	_, badSlot := crdt.NewFilter(s.Subject, s.Predicate)
	if s.Subject == "" && s.Predicate != "" {
		badSlot = errors.New("a predicate needs a subject")
	}
	return cmp.Or(badNamespace, badSlot, c.checkAdmin(s.By, s.On))
}

func (s Erase) apply(r *run) {
	ns, _ := namespace(s.Namespace)
	filter, _ := crdt.NewFilter(s.Subject, s.Predicate)
	r.erasedByStep = append(r.erasedByStep, ns)
	what := fmt.Sprintf("erases %s in %s", cmp.Or(brief(s.Subject), "everything"), ns)
	r.administer(s.By, s.On, what, func(to *replica.Replica, by replica.Actor, _ *acl.Identity) error {
		_, err := to.Erase(replica.Erasing{By: by, Namespace: ns, Filter: filter})
		return err
	}, func(before, after holding) bool {
		return !slices.ContainsFunc(r.writes, func(w *write) bool {
			named := w.namespace == ns && cmp.Or(filter.Subject, w.Subject) == w.Subject && cmp.Or(filter.Predicate, w.Predicate) == w.Predicate
			// A void write may be under a key that never came, and so on no known slot.
			return named && before.deltas.has(w) && before.log.Counts(w.id.Delta) && !after.log.Erased(w.id)
		})
	})
}

// Retain has the admin set how long superseded content is kept. Zero keeps it all.
type Retain struct {
	For       time.Duration `yaml:"for"`
	Namespace string        `yaml:"namespace"`
}

func (s Retain) check(c *cast) error {
	_, err := namespace(s.Namespace)
	if s.For != 0 && s.For < time.Second {
		err = errors.New("the time must be at least 1s, or 0s to keep everything")
	}
	return cmp.Or(err, c.checkAdmin("", ""))
}

func (s Retain) apply(r *run) {
	ns, _ := namespace(s.Namespace)
	r.retains = true
	err := r.world.Peers[0].Administer(adminName, func(to *replica.Replica, by replica.Actor, _ *acl.Identity) error {
		return to.SetRules(by, ns, "", acl.Rules{Retention: new(crdt.Duration(s.For))})
	})
	r.say("%s sets the retention in %s to %v%s", r.describe(r.admin()), ns, s.For, but(err))
}
