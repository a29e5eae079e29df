package replica

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/wire"
)

// Revoking asks for rights to be taken from a key.
type Revoking struct {
	// By must be an admin, unless Founder is enough.
	By Actor
	// Founder is needed to touch an admin.
	Founder *acl.Identity
	Key     delta.Author
	// Access, if empty, removes the agent for good.
	Access []acl.Access
}

// Revoke ends grants. Whatever was made under them and has not reached this peer
// is void, and the namespaces that they opened get new keys.
func (r *Replica) Revoke(req Revoking) (err error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	ended, err := r.policy.Taking(req.Key, req.Access)
	if err != nil || r.policy.Banned(req.Key) {
		return err
	}
	var offices, rights []delta.OpID
	stays := false
	for _, h := range r.policy.Grants(req.Key) {
		switch {
		case !h.Live:
		case len(req.Access) > 0 && !slices.Contains(ended, h.ID):
			stays = true
		case h.Right == acl.Admin:
			offices = append(offices, h.ID)
		default:
			rights = append(rights, h.ID)
		}
	}
	byFounder, byAdmin := acl.Errand{By: req.Founder}, acl.Errand{By: req.By.Identity}
	switch {
	case !stays && len(offices) > 0:
		byFounder.Ops = []delta.Op{acl.BanOp(req.Key)}
	case !stays:
		byAdmin.Ops = []delta.Op{acl.BanOp(req.Key)}
	default:
		byFounder.Ops, byAdmin.Ops = acl.RevokeOps(offices), acl.RevokeOps(rights)
	}
	if err := r.empower(req.By, &byAdmin, &byFounder); err != nil {
		return err
	}
	if len(offices) > 0 && r.policy.Admins() == 1 {
		return crdt.Invalid("agent", "%s is the only admin: appoint another first", r.policy.Name(req.Key))
	}
	return r.enact(byAdmin, byFounder)
}

// Notice returns what shows the peer of key that it was removed, or nothing.
func (r *Replica) Notice(key delta.Author) acl.Credential {
	r.mu.RLock()
	chain := r.policy.NoticeChain(key)
	r.mu.RUnlock()
	notice, err := r.Bytes(chain)
	if err != nil {
		return nil // The refusal goes without it.
	}
	return notice
}

// noticesNote keeps the notices over a restart, when there may be no peer at
// hand to show them again.
const noticesNote = "notices"

// Heed takes a notice that a hosted agent was removed, and refuses its writes
// from then on. A notice that proves nothing is ignored.
func (r *Replica) Heed(key delta.Author, notice acl.Credential) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	heeded := r.keyring.Hosts(key) && !r.policy.Noticed(key) && r.policy.Heed(r.cfg.Network, key, notice) == nil
	r.mu.Unlock()
	if !heeded || slices.EqualFunc(r.notices[key], notice, bytes.Equal) {
		return nil
	}
	r.notices[key] = notice
	return r.storage.SetNote(context.Background(), noticesNote, wire.Marshal(r.notices))
}

func (r *Replica) restoreNotices(ctx context.Context) error {
	note, err := r.storage.Note(ctx, noticesNote)
	if note != nil && wire.Unmarshal(note, &r.notices) == nil {
		maps.DeleteFunc(r.notices, func(key delta.Author, notice acl.Credential) bool {
			return r.policy.Heed(r.cfg.Network, key, notice) != nil
		})
	}
	return err
}

// Noticed reports whether a notice stands against a hosted agent.
func (r *Replica) Noticed(key delta.Author) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Noticed(key)
}
