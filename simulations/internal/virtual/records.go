package virtual

import (
	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

// Records implements cluster.Peer.
func (p *Peer) Records(agent, ns string) ([]crdt.Row, error) {
	return p.RecordsAt(agent, ns, replica.Moment{})
}

// RecordsAt is Records at a moment.
func (p *Peer) RecordsAt(agent, ns string, at replica.Moment) ([]crdt.Row, error) {
	a, err := p.actor(agent)
	if err != nil {
		return nil, err
	}
	rows, err := p.replica.Rows(a.Caller(), ns, crdt.Filter{States: crdt.RecordStates()}, replica.Page{At: at})
	return rows.Rows, err
}

// Approve implements cluster.Peer.
func (p *Peer) Approve(agent, ns string, id crdt.ID, approval crdt.Approval) (crdt.Result, error) {
	return p.derived(agent, ns, func(c acl.Caller) ([]crdt.Op, error) {
		_, ops, err := p.replica.Approve(c, id, approval)
		return ops, err
	})
}

// Withdraw implements cluster.Peer.
func (p *Peer) Withdraw(agent, ns string, id crdt.ID) (crdt.Result, error) {
	return p.derived(agent, ns, func(c acl.Caller) ([]crdt.Op, error) {
		_, ops, err := p.replica.Withdraw(c, id, "")
		return ops, err
	})
}

// Report implements cluster.Peer.
func (p *Peer) Report(agent, ns string, report crdt.Report) error {
	a, err := p.actor(agent)
	if err != nil {
		return err
	}
	batches, err := p.replica.Report(a.Caller(), acl.Pattern(ns), report)
	if len(batches[ns]) > 0 {
		_, err = p.Batch(agent, ns, batches[ns])
	}
	return err
}
