package virtual

import (
	"bytes"
	"context"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
)

// Administration is a change of policy. The founder key is at hand on every peer.
type Administration func(r *replica.Replica, by replica.Actor, founder *acl.Identity) error

// Administer makes one as a hosted agent.
func (p *Peer) Administer(agent string, do Administration) error {
	by, err := p.actor(agent)
	if err != nil {
		return err
	}
	defer p.reap()
	defer p.node.Advance()
	return do(p.replica, by, p.world.founder)
}

// Arrived returns the deltas that a running peer has gained since it was last
// asked, or since it started. It passes those that known does not pick to learn.
func (p *Peer) Arrived(known func(delta.ID) bool, learn func(*delta.Delta) error) (ids []delta.ID, _ error) {
	p.told = p.replica.Since(p.told, func(e *eventlog.Entry) { ids = append(ids, e.ID) })
	defer func(chance float64) { p.Disk.Errors = chance }(p.Disk.Errors)
	p.Disk.Errors = 0
	for _, id := range ids {
		if known(id) {
			continue
		}
		raws, err := p.replica.Bytes([]delta.ID{id})
		if err != nil {
			return nil, err
		}
		d, err := delta.Decode(raws[0])
		if err == nil {
			err = learn(d)
		}
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// purge has no files to scrub: a value that is written over and synced is gone.
func (p *Peer) purge() {
	if p.replica.Exposed() {
		_ = p.replica.Purge(context.Background(), func(context.Context) error { return nil }) // It stays due.
	}
}

// Contains reports whether any value holds these bytes, now or after a crash.
func (d *Disk) Contains(data []byte) bool {
	for _, values := range []files{d.visible, d.synced} {
		for _, value := range values {
			if bytes.Contains(value, data) {
				return true
			}
		}
	}
	return false
}
