package acl

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// Rules govern a namespace, or one predicate in it. A predicate has its
// namespace's rules wherever it has none of its own.
//
// Each field is a last-writer-wins register of its own, and must be a pointer.
// In a change, nil leaves the rule as it is, and a zero value lifts it.
type Rules struct {
	Strategy *crdt.Strategy `json:"strategy,omitempty" cbor:"1,keyasint,omitzero"`
	// Owner is the only agent that may change the facts. In the log it is a key.
	Owner *string `json:"owner,omitempty" cbor:"2,keyasint,omitzero"`
	// AppendOnly makes every write an entry that stands, equal texts too, and
	// refuses whatever would replace or remove one.
	AppendOnly *bool `json:"append_only,omitempty" cbor:"3,keyasint,omitzero"`
	// Retention, for a namespace, erases content that long after it was
	// superseded or expired. A running peer that hosts an admin does the erasing.
	Retention *crdt.Duration `json:"retention,omitempty" cbor:"4,keyasint,omitzero"`
	// Governed, for a namespace, makes every claim a proposal that reads show only
	// once it is approved. Strategies and AppendOnly then have no effect.
	Governed *bool `json:"governed,omitempty" cbor:"10,keyasint,omitzero"`
	// AuditReads, for a namespace, has peers note in the log who read what.
	AuditReads *bool `json:"audit_reads,omitempty" cbor:"11,keyasint,omitzero"`
	// AllowCredentials lets writes hold private keys and tokens.
	AllowCredentials *bool `json:"allow_credentials,omitempty" cbor:"12,keyasint,omitzero"`
	// Transitive, for a predicate p, lets the graph infer a p c from a p b and b p c.
	Transitive *bool `json:"transitive,omitempty" cbor:"20,keyasint,omitzero"`
	// Symmetric lets it infer b p a from a p b.
	Symmetric *bool `json:"symmetric,omitempty" cbor:"21,keyasint,omitzero"`
	// Inverse names a predicate q, and lets it infer b q a from a p b and back.
	Inverse *string `json:"inverse,omitempty" cbor:"22,keyasint,omitzero"`
}

// Why an operation is refused, or void, whatever its author's grants.
var (
	ErrOwned      = fmt.Errorf("%w: only the owner may change it", ErrDenied)
	ErrAppendOnly = fmt.Errorf("%w: it is append-only, so nothing there can be replaced or removed", ErrDenied)
	ErrGoverned   = fmt.Errorf("%w: the namespace is governed, so a slot has one record: write to propose one, and withdraw it by its ID", ErrDenied)
	ErrUngoverned = fmt.Errorf("%w: it is not governed, so it has no records", ErrDenied)
)

func (r *Rules) check(predicate string) (err error) {
	if predicate != "" {
		err = crdt.CheckText("predicate", predicate, limits.TermBytes)
	}
	if r.Strategy != nil {
		err = cmp.Or(err, r.Strategy.Check())
	}
	if r.Owner != nil && *r.Owner != "" && new(delta.Author).UnmarshalText([]byte(*r.Owner)) != nil {
		return crdt.Invalid("owner", "must be one agent")
	}
	if predicate == "" && (r.Transitive != nil || r.Symmetric != nil || r.Inverse != nil) {
		return crdt.Invalid("predicate", "is needed: transitive, symmetric and inverse are said of one predicate")
	}
	if r.Inverse != nil && *r.Inverse != "" {
		err = cmp.Or(err, crdt.CheckText("inverse", *r.Inverse, limits.TermBytes))
	}
	switch {
	case predicate != "" && (r.Governed != nil || r.AuditReads != nil):
		return crdt.Invalid("predicate", "does not go with governed or audit_reads, which are for a whole namespace")
	case r.Retention == nil:
	case predicate != "":
		return crdt.Invalid("retention", "is for a whole namespace: leave the predicate out")
	case *r.Retention != 0 && time.Duration(*r.Retention) < time.Second:
		return crdt.Invalid("retention", "is %v, and must be at least 1s, or 0 to keep everything", *r.Retention)
	}
	return err
}

// restricts reports whether the change can alter which operations count.
func (r *Rules) restricts() bool { return r.Owner != nil || r.AppendOnly != nil || r.Governed != nil }

// Permit returns why the rules forbid author an operation of this kind, or nil.
func (r *Rules) Permit(author delta.Author, kind delta.Kind) error {
	switch {
	case kind == delta.Consult:
	case r.Governed != nil && !crdt.Governing(kind):
		return ErrGoverned
	case r.Governed == nil && crdt.Governing(kind):
		return ErrUngoverned
	case r.Governed != nil && kind != delta.Propose: // An owner has the only say in what is proposed, and no more.
	case r.Owner != nil && *r.Owner != author.String():
		return ErrOwned
	case r.AppendOnly != nil && r.Governed == nil && kind != delta.Append:
		return ErrAppendOnly
	}
	return nil
}

// Kind returns what the rules make of an operation that a caller asks for.
func (r *Rules) Kind(asked delta.Kind) delta.Kind {
	if r.Governed != nil && (asked == delta.Write || asked == delta.Correct) {
		return delta.Propose
	}
	if r.AppendOnly != nil && (asked == delta.Write || asked == delta.Add) {
		return delta.Append
	}
	return asked
}

// rulebook is the rules of one namespace. Its maps go by predicate, and the
// empty one is the namespace itself.
type rulebook struct {
	changes map[string]settings[Rules]
	current map[string]*Rules
	last    int // where the latest change arrived
}

var noRules = new(Rules)

func (p *Policy) rulebook(ns string) *rulebook {
	if p.rules[ns] == nil {
		p.rules[ns] = &rulebook{changes: map[string]settings[Rules]{}, current: map[string]*Rules{}}
	}
	return p.rules[ns]
}

func (b *rulebook) keep(s *setting[Rules]) { b.changes[s.Name] = append(b.changes[s.Name], s) }

func (p *Policy) setRules(ns string, s *setting[Rules]) {
	b := p.rulebook(ns)
	b.keep(s)
	b.last = s.pos
	if b.current[s.Name] = b.resolve(s.Name, counting); s.Name == "" {
		b.refresh()
	}
}

func (b *rulebook) refresh() {
	for predicate := range b.changes {
		b.current[predicate] = b.resolve(predicate, counting)
	}
}

// resolve returns the rules that the changes picked by keep give a predicate.
// A rule that is not in force is nil in them.
func (b *rulebook) resolve(predicate string, keep func(*setting[Rules]) bool) *Rules {
	rules := new(Rules)
	for i := range reflect.TypeFor[Rules]().NumField() {
		field := func(r *Rules) reflect.Value { return reflect.ValueOf(r).Elem().Field(i) }
		sets := func(s *setting[Rules]) bool { return !field(&s.Value).IsNil() && keep(s) }
		for _, name := range slices.Compact([]string{"", predicate}) {
			if last, ok := b.changes[name].latest(sets); ok && !field(&last).Elem().IsZero() {
				field(rules).Set(field(&last))
			}
		}
	}
	return rules
}

// Rules returns those in force for a predicate, or for the namespace if it is
// empty. The caller must not change them.
func (p *Policy) Rules(ns, predicate string) *Rules {
	if b := p.rules[ns]; b != nil {
		return cmp.Or(b.current[predicate], b.current[""], noRules)
	}
	return noRules
}

// Binding returns the rules that the delta at pos is judged by: those of the
// changes that do not descend from it. So a restriction spares the past, but a
// write cannot escape it by claiming not to have seen it.
func (p *Policy) Binding(ns, predicate string, pos int) *Rules {
	b := p.rules[ns]
	if b == nil || pos > b.last {
		return p.Rules(ns, predicate)
	}
	return b.resolve(predicate, func(s *setting[Rules]) bool { return !s.saw(pos) && s.counts() })
}

// Plain reports whether ns has never had rules, and is eventual.
func (p *Policy) Plain(ns string) bool { return p.rules[ns] == nil && p.Consistency(ns) == Eventual }

// Ruled lists the namespaces whose rules were ever set, in order.
func (p *Policy) Ruled() []string { return slices.Sorted(maps.Keys(p.rules)) }

// RuledPredicates lists the predicates in ns whose rules differ from its own.
func (p *Policy) RuledPredicates(ns string) (predicates []string) {
	if b := p.rules[ns]; b != nil {
		predicates = slices.Sorted(maps.Keys(b.current))
	}
	return slices.DeleteFunc(predicates, func(name string) bool { return *p.Rules(ns, name) == *p.Rules(ns, "") })
}

// RulesOp returns the operation that changes the rules of ns, or of a predicate
// in it. Agents may be given by name.
func (p *Policy) RulesOp(ns, predicate string, rules Rules, now hlc.Timestamp) (delta.Op, error) {
	if rules == (Rules{}) {
		return delta.Op{}, crdt.Invalid("rules", "are empty: name a rule to set")
	}
	rules, err := p.ByKey(rules)
	if err = cmp.Or(err, rules.check(predicate)); err != nil {
		return delta.Op{}, err
	}
	var earlier settings[Rules]
	if b := p.rules[ns]; b != nil {
		earlier = b.changes[predicate]
	}
	return delta.Op{Kind: delta.SetRules, Content: wire.Marshal(earlier.next(predicate, rules, now))}, nil
}
