package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/simulations/internal/model"
)

// Rules has the admin change the rules of a namespace, or of a predicate in it.
type Rules struct {
	Strategy  string        `yaml:"strategy"`
	HalfLife  time.Duration `yaml:"half_life"`
	Sources   []string      `yaml:"sources"`
	Authority []string      `yaml:"authority"`
	Owner     string        `yaml:"owner"`
	// AppendOnly false leaves that rule as it is.
	AppendOnly bool `yaml:"append_only"`
	// Lift takes away strategy, owner or append_only.
	Lift      []string `yaml:"lift"`
	Namespace string   `yaml:"namespace"`
	Predicate string   `yaml:"predicate"`
}

// rules returns the change. What is lifted has its zero value there.
func (s Rules) rules() (rules acl.Rules) {
	if s.Strategy != "" || slices.Contains(s.Lift, model.StrategyRule) {
		rules.Strategy = s.strategy()
	}
	if s.Owner != "" || slices.Contains(s.Lift, model.OwnerRule) {
		rules.Owner = &s.Owner
	}
	if s.AppendOnly || slices.Contains(s.Lift, model.AppendOnlyRule) {
		rules.AppendOnly = &s.AppendOnly
	}
	return rules
}

func (s Rules) strategy() *crdt.Strategy {
	return &crdt.Strategy{Name: s.Strategy, HalfLife: crdt.Duration(s.HalfLife), Sources: s.Sources, Authority: s.Authority}
}

func (s Rules) check(c *cast) error {
	_, err := namespace(s.Namespace)
	err = cmp.Or(err, s.strategy().Check(), c.checkAgents("authority", s.Authority...))
	if s.Owner != "" {
		err = cmp.Or(err, c.checkAgents("owner", s.Owner))
	}
	if s.Predicate != "" {
		err = cmp.Or(err, crdt.CheckText("predicate", crdt.Normalize(s.Predicate), limits.TermBytes))
	}
	unset := map[string]bool{model.StrategyRule: s.Strategy == "", model.OwnerRule: s.Owner == "", model.AppendOnlyRule: !s.AppendOnly}
	if slices.ContainsFunc(s.Lift, func(rule string) bool { return !unset[rule] }) {
		return errors.New("lift takes strategy, owner or append_only, and none that the step also sets")
	}
	if err == nil && s.rules() == (acl.Rules{}) {
		return errors.New("it changes nothing: give strategy, owner, append_only or lift")
	}
	return err
}

func (c *cast) checkAgents(field string, names ...string) error {
	for _, name := range names {
		if c.agents[name] == nil {
			return fmt.Errorf("%s names %.60q, which is not an agent", field, name)
		}
	}
	return nil
}

func (s Rules) apply(r *run) {
	ns, _ := namespace(s.Namespace)
	predicate, before := crdt.Normalize(s.Predicate), r.seen[0]
	err := r.cluster.Peer(0).SetRules(adminName, ns, predicate, s.rules())
	r.say("%s changes the rules (%s)%s", r.describe(r.admin()), strings.Join(formatFields(s), ", "), but(err))
	if r.restricted = r.restricted || s.Owner != "" || s.AppendOnly; r.world == nil {
		return
	}
	values := map[string]any{}
	for _, rule := range s.Lift {
		values[rule] = nil
	}
	if s.Strategy != "" {
		strategy := model.Strategy{Name: s.Strategy, HalfLife: s.HalfLife, Sources: s.Sources}
		for _, name := range s.Authority {
			strategy.Authority = append(strategy.Authority, r.world.Key(name))
		}
		values[model.StrategyRule] = strategy
	}
	if s.Owner != "" {
		values[model.OwnerRule] = r.world.Key(s.Owner)
	}
	if s.AppendOnly {
		values[model.AppendOnlyRule] = true
	}
	r.recordSettings(before, ns, predicate, values)
}

// Trust has the admin weigh an agent's claims.
type Trust struct {
	Agent string `yaml:"agent"`
	// Weight, if nil, takes the setting back.
	Weight *float64 `yaml:"weight"`
	// Namespace, if empty, means wherever no other weight is set.
	Namespace string `yaml:"namespace"`
}

func (s Trust) check(c *cast) error {
	_, badNamespace := namespace(s.Namespace)
	_, badWeight := crdt.NewWeight(*cmp.Or(s.Weight, new(1.0)))
	return cmp.Or(c.checkAgents("agent", s.Agent), badNamespace, badWeight)
}

func (s Trust) apply(r *run) {
	ns, before := "", r.seen[0]
	if s.Namespace != "" {
		ns, _ = namespace(s.Namespace)
	}
	err := r.cluster.Peer(0).SetTrust(adminName, ns, s.Agent, s.Weight)
	var weight any
	if s.Weight != nil {
		weight = *s.Weight
	}
	r.say("%s sets the trust in %s to %v%s", r.describe(r.admin()), strings.TrimSuffix(s.Agent+" in "+ns, " in "), cmp.Or(weight, any("the default")), but(err))
	if r.world != nil {
		r.recordSettings(before, ns, r.world.Key(s.Agent).String(), map[string]any{model.TrustRule: weight})
	}
}

func (r *run) admin() seat { return seat{r.agents[adminName], 0} }

// recordSettings enters the change that has just reached the admin's disk, if
// one has. before is what its peer held.
func (r *run) recordSettings(before holding, ns, of string, values map[string]any) {
	saw := func(id crdt.ID) bool {
		if w := r.byID[id]; w != nil {
			return before.deltas.has(w)
		}
		return slices.ContainsFunc(before.rules, func(s *model.Setting) bool { return s.ID == id })
	}
	for _, change := range r.world.TakeChanges() {
		for rule, value := range values {
			r.settings = append(r.settings, &model.Setting{
				ID: change.ID, Stamp: change.Stamp, At: change.At, Rule: rule, Namespace: ns, Of: of, Value: value, Saw: saw,
			})
		}
	}
}
