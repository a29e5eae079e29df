package loopback

import (
	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

func (h *host) SetRules(agent, ns, predicate string, rules acl.Rules) error {
	a, err := h.agent(agent)
	if err != nil {
		return err
	}
	return a.SetRules(h.cluster.ctx, ns, predicate, rules)
}

func (h *host) SetTrust(agent, ns, who string, trust *float64) error {
	a, err := h.agent(agent)
	if err != nil {
		return err
	}
	return a.SetTrust(h.cluster.ctx, ns, who, trust)
}

func (h *host) Resolve(agent, ns string, slot crdt.Slot, choice crdt.Choice) (crdt.Result, error) {
	a, err := h.agent(agent)
	if err != nil {
		return crdt.Result{}, err
	}
	return a.Resolve(h.cluster.ctx, ns, slot.Subject, slot.Predicate, choice)
}

func (h *host) Undo(agent, ns string, redo bool) (crdt.Result, error) {
	a, err := h.agent(agent)
	switch {
	case err != nil:
		return crdt.Result{}, err
	case redo:
		return a.Redo(h.cluster.ctx, ns, crdt.ID{})
	}
	return a.Undo(h.cluster.ctx, ns, crdt.ID{})
}
