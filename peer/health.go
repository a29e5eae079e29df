package peer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
)

var (
	errStoreFailing = errors.New("the store is failing; `peerd status` says why")
	errNoMember     = errors.New("every agent on this peer has been removed from the network")
)

// Ready returns nil if the peer is fit to serve reads and writes, and otherwise why
// not, in words that anybody may be shown. A peer that is cut off is still ready:
// working alone is what it is for.
func (p *Peer) Ready(ctx context.Context) error {
	if err := p.enter(ctx); err != nil {
		return err
	}
	defer p.leave()
	return p.ready()
}

func (p *Peer) ready() error {
	if p.storeErr.Load() != nil {
		return errStoreFailing
	}
	why := errNoMember
	for _, h := range p.keys.Load().Agents {
		key := h.Key.Key()
		switch err := p.replica.Authorize(acl.Caller{Key: key}, acl.Member, ""); {
		case p.replica.Noticed(key):
		case err == nil:
			return nil
		case errors.Is(err, acl.ErrStranger):
			why = ErrNotCaughtUp
		}
	}
	return why
}

// Absentee is a known member that has no link to this peer.
type Absentee struct {
	ID string `json:"id"`
	// Error is why the last dial failed.
	Error string `json:"error"`
}

// reachability adds to s what the mesh knows of its links.
func (p *Peer) reachability(s *Status) {
	relayed := p.mesh.Relayed()
	for i := range s.Peers {
		s.Peers[i].Relayed = slices.Contains(relayed, s.Peers[i].ID)
	}
	failures := p.mesh.Unreachable()
	for _, id := range slices.Sorted(maps.Keys(failures)) {
		s.Unreachable = append(s.Unreachable, Absentee{id, failures[id].Error()})
	}
	if len(s.Peers) == 0 && len(failures) > 0 {
		s.Advice = append(s.Advice, "no other member can be reached, so writes stay on this disk for now; check that one is running and that its port is open, or give its new address with `peerd run --peer`")
	}
}
