package acl

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/wire"
)

// trustKey has no namespace for a weight that holds wherever none is set.
type trustKey struct {
	namespace string
	agent     delta.Author
}

type trust struct {
	changes settings[*crdt.Weight] // nil takes a weight back
	current *crdt.Weight
}

func (p *Policy) setTrust(ns string, s *setting[*crdt.Weight]) {
	key := trustKey{namespace: ns}
	_ = key.agent.UnmarshalText([]byte(s.Name)) // decode has checked it.
	t := p.trust[key]
	t.changes = append(t.changes, s)
	p.trust[key] = t.refreshed()
}

func (t trust) refreshed() trust {
	t.current, _ = t.changes.latest(counting)
	return t
}

// TrustOp returns the operation that sets an agent's weight in ns, or everywhere
// if ns is empty. A nil weight takes the setting back.
func (p *Policy) TrustOp(ns string, agent delta.Author, w *crdt.Weight, now hlc.Timestamp) delta.Op {
	return delta.Op{Kind: delta.SetTrust, Content: wire.Marshal(p.trust[trustKey{ns, agent}].changes.next(agent.String(), w, now))}
}

// Trusted is a weight that an admin has set.
type Trusted struct {
	Agent string       `json:"agent"`
	Key   delta.Author `json:"key"`
	// Namespace is empty for the weight that holds wherever no other is set.
	Namespace string  `json:"namespace,omitempty"`
	Weight    float64 `json:"weight"`
}

// Trusts lists the weights that are set, by namespace and then agent.
func (p *Policy) Trusts() (list []Trusted) {
	for key, t := range p.trust {
		if t.current != nil {
			list = append(list, Trusted{p.Name(key.agent), key.agent, key.namespace, t.current.Float()})
		}
	}
	slices.SortFunc(list, func(a, b Trusted) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Agent, b.Agent), a.Key.Compare(b.Key))
	})
	return list
}
