package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
)

// Read shows what peers make of a slot.
type Read struct {
	// On lists the peers. Without it, all that are running and may read are asked.
	On        []string `yaml:"on"`
	Namespace string   `yaml:"namespace"`
	Subject   string   `yaml:"subject"`
	Predicate string   `yaml:"predicate"`
}

func (s Read) address() address {
	ns, _ := namespace(s.Namespace)
	return address{ns, crdt.SlotKey(s.Subject, s.Predicate)}
}

func (s Read) check(c *cast) error {
	_, err := namespace(s.Namespace)
	a := s.address()
	err = cmp.Or(err, crdt.CheckText("subject", a.Subject, limits.TermBytes), crdt.CheckText("predicate", a.Predicate, limits.TermBytes))
	if err != nil || len(s.On) == 0 {
		return err
	}
	if err := c.checkPeers("on", s.On...); err != nil {
		return err
	}
	for _, name := range s.On {
		reads := func(agent *cluster.Agent) bool { return promised(agent, acl.Read, a.namespace) }
		if !c.governed && !slices.ContainsFunc(c.hosted[c.peers[name]], reads) {
			return fmt.Errorf("no agent on %s may read %s", name, a.namespace)
		}
	}
	return nil
}

func (s Read) apply(r *run) { s.ask(r, func(string, []crdt.Row, error) {}) }

// ask gives each peer's answer to visit, and says who read what.
func (s Read) ask(r *run, visit func(peer string, rows []crdt.Row, err error)) (asked int) {
	a := s.address()
	var answers []string
	who := map[string][]string{}
	for p, name := range r.Peers {
		reader, reads := r.reader(p, a.namespace)
		if !slices.Contains(s.On, name) && (len(s.On) > 0 || !reads || !r.seen[p].Up()) {
			continue
		}
		rows, err := r.rows(reader, a)
		visit(name, rows, err)
		answer := describeRows(rows)
		if err != nil {
			answer = "an error (" + err.Error() + ")"
		}
		if who[answer] == nil {
			answers = append(answers, answer)
		}
		who[answer], asked = append(who[answer], name), asked+1
	}
	for i, answer := range answers {
		answers[i] = answer + " on " + list(who[answer])
	}
	r.say("%s reads %s", a, cmp.Or(strings.Join(answers, "; "), "nowhere"))
	return asked
}

// Expect is a Read that fails the run unless every peer asked gives this answer.
type Expect struct {
	On        []string `yaml:"on"`
	Namespace string   `yaml:"namespace"`
	Subject   string   `yaml:"subject"`
	Predicate string   `yaml:"predicate"`
	// Values are the current ones, in any order. An empty slot has an empty
	// list, which is not nil.
	Values []string `yaml:"values"`
	// Rivals, unless nil, are the values that are still claimed and lost. A disputed
	// slot has rivals only.
	Rivals []string `yaml:"rivals"`
}

func (s Expect) read() Read { return Read{s.On, s.Namespace, s.Subject, s.Predicate} }

func (s Expect) check(c *cast) error {
	if s.Values == nil {
		return errors.New("values is missing: list what the slot must read as, or [] for nothing")
	}
	return s.read().check(c)
}

func (s Expect) apply(r *run) {
	var wrong error
	a := s.read().address()
	asked := s.read().ask(r, func(peer string, rows []crdt.Row, err error) {
		values, rivals := objects(rows)
		switch {
		case wrong != nil:
		case err != nil:
			wrong = fmt.Errorf("%s cannot read %s: %w", peer, a, err)
		case !sameSet(values, s.Values):
			wrong = fmt.Errorf("%s reads %s as %s, not %s", peer, a, quoteAll(values), quoteAll(s.Values))
		case s.Rivals != nil && !sameSet(rivals, s.Rivals):
			wrong = fmt.Errorf("on %s the rivals in %s are %s, not %s", peer, a, quoteAll(rivals), quoteAll(s.Rivals))
		}
	})
	if asked == 0 {
		wrong = fmt.Errorf("no peer that may read %s is running", a)
	}
	r.fail(expectation, wrong)
}

func objects(rows []crdt.Row) (values, rivals []string) {
	for _, row := range rows {
		if row.Dispute == "" {
			values = append(values, row.Object)
		}
		for _, rival := range row.Rivals {
			if !slices.Contains(rivals, rival.Object) {
				rivals = append(rivals, rival.Object)
			}
		}
	}
	return values, rivals
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Compact(slices.Sorted(slices.Values(b))))
}

func describeRows(rows []crdt.Row) string {
	values, rivals := objects(rows)
	if len(rivals) > 0 {
		return quoteAll(values) + " (over " + quoteAll(rivals) + ")"
	}
	return quoteAll(values)
}
