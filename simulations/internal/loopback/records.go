package loopback

import (
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (h *host) Records(agent, ns string) ([]crdt.Row, error) {
	a, err := h.agent(agent)
	if err != nil {
		return nil, err
	}
	page, err := a.List(h.cluster.ctx, peer.Query{Namespace: ns, States: crdt.RecordStates()})
	return page.Facts, err
}

func (h *host) Approve(agent, _ string, id crdt.ID, approval crdt.Approval) (crdt.Result, error) {
	a, err := h.agent(agent)
	if err != nil {
		return crdt.Result{}, err
	}
	return a.Approve(h.cluster.ctx, id, approval)
}

func (h *host) Withdraw(agent, _ string, id crdt.ID) (crdt.Result, error) {
	a, err := h.agent(agent)
	if err != nil {
		return crdt.Result{}, err
	}
	return a.Withdraw(h.cluster.ctx, id, "")
}

func (h *host) Report(agent, ns string, report crdt.Report) error {
	a, err := h.agent(agent)
	if err == nil {
		_, err = a.Report(h.cluster.ctx, ns, report)
	}
	return err
}
