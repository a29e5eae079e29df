package replica

import (
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// administer enacts the policy operations that draft returns, if by is an admin.
// ns is empty for those on the whole network.
func (r *Replica) administer(by Actor, ns string, draft func() ([]delta.Op, error)) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	under, err := r.policy.Authorize(by.Caller(), acl.Admin, "")
	if err != nil {
		return err
	}
	ops, err := draft()
	if err != nil {
		return err
	}
	return r.enact(acl.Errand{By: by.Identity, Grant: under, Namespace: ns, Ops: ops})
}

// SetRules changes the rules of ns, or of one predicate in it.
func (r *Replica) SetRules(by Actor, ns, predicate string, rules acl.Rules) error {
	return r.administer(by, ns, func() ([]delta.Op, error) {
		op, err := r.policy.RulesOp(ns, predicate, rules, r.clock.Now())
		return []delta.Op{op}, err
	})
}

// SetTrust weighs an agent's claims in ns, or everywhere if ns is empty. A nil
// weight takes the setting back.
func (r *Replica) SetTrust(by Actor, ns, who string, weight *crdt.Weight) error {
	return r.administer(by, ns, func() ([]delta.Op, error) {
		key, err := r.policy.Find(who)
		return []delta.Op{r.policy.TrustOp(ns, key, weight, r.clock.Now())}, err
	})
}

// Trusts lists the weights that apply where c may read.
func (r *Replica) Trusts(c acl.Caller) (list []acl.Trusted, err error) {
	err = r.consult(c, acl.Member, "", func() error {
		list = slices.DeleteFunc(r.policy.Trusts(), func(t acl.Trusted) bool { return !r.policy.May(c, acl.Read, t.Namespace) })
		return nil
	})
	return list, err
}

// Namespace is one namespace and its rules.
type Namespace struct {
	Name string `json:"name"`
	// Facts counts its current values.
	Facts int       `json:"facts"`
	Rules acl.Rules `json:"rules"`
	// Predicates has those whose rules differ from the namespace's.
	Predicates  map[string]acl.Rules `json:"predicates,omitempty"`
	Consistency acl.Consistency      `json:"consistency"`
}

// Namespaces lists by name those within scope that c may read, and that have
// been written to or have rules. One that scope names exactly is always listed.
func (r *Replica) Namespaces(c acl.Caller, scope acl.Pattern) (list []Namespace, _ error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if err := r.authorizeScope(c, scope); err != nil {
		return nil, err
	}
	names := []string{string(scope)}
	if !scope.Exact() {
		names = append(r.policy.Ruled(), r.policy.Ordered()...)
		for ns := range r.spaces {
			names = append(names, ns)
		}
		slices.Sort(names)
	}
	for _, ns := range slices.Compact(names) {
		if ns == "" || !scope.Covers(ns) || !r.policy.May(c, acl.Read, ns) {
			continue
		}
		facts, err := r.facts(ns)
		if err != nil {
			return nil, err
		}
		n := Namespace{ns, facts.Count(r.view()), r.policy.ByName(*r.policy.Rules(ns, "")), map[string]acl.Rules{}, r.policy.Consistency(ns)}
		for _, predicate := range r.policy.RuledPredicates(ns) {
			n.Predicates[predicate] = r.policy.ByName(*r.policy.Rules(ns, predicate))
		}
		list = append(list, n)
	}
	return list, nil
}
