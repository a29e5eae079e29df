package replica

import (
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// ErrNoFounder refuses to appoint or remove an admin without the founder key.
var ErrNoFounder = errors.New("only the founder key appoints and removes admins: pass it, or act on the peer that holds it")

// Granting asks for rights to be given to a key.
type Granting struct {
	// By must be an admin, unless Access is only Admin.
	By Actor
	// Founder is needed if Access holds Admin.
	Founder *acl.Identity
	Key     delta.Author
	Name    string
	Access  []acl.Access
	// Again also grants what the key once had and lost. Without it a repeat of
	// the same request can never undo a revocation.
	Again bool
}

// Grant makes the key a member, gives it the rights that it lacks, and shares
// the content keys that they open. It writes nothing if nothing is lacking.
func (r *Replica) Grant(req Granting) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	held, member := r.policy.Grants(req.Key), r.policy.May(acl.Caller{Key: req.Key}, acl.Member, "")
	switch banned := r.policy.Banned(req.Key); {
	case banned && req.Again:
		return crdt.Invalid("agent", "%s was expelled, which is for good: invite it again, so that it makes a new key", req.Name)
	case banned, !req.Again && len(held) > 0 && !member:
		return acl.ErrRemoved
	}
	wanted, byAdmin := acl.Lacking(held, req.Access, req.Again), r.policy.May(req.By.Caller(), acl.Admin, "")
	if byAdmin || req.Founder == nil { // A member whose home was revoked gets it back only by name.
		basics := acl.Lacking(held, []acl.Access{{Right: acl.Member}, acl.HomeAccess(req.Key)}, !member)
		wanted = append(basics, slices.DeleteFunc(wanted, func(a acl.Access) bool { return slices.Contains(basics, a) })...)
	}
	lacking, err := r.policy.Expand(wanted)
	if err != nil {
		return err
	}
	grants, appointment := acl.Errand{By: req.By.Identity}, acl.Errand{By: req.Founder}
	for _, access := range lacking {
		errand := &grants
		if access.Right == acl.Admin {
			errand = &appointment
		}
		errand.Ops = append(errand.Ops, acl.Grant{Access: access, Key: req.Key, Name: req.Name}.Op())
	}
	if err := r.empower(req.By, &grants, &appointment); err != nil {
		return err
	}
	// Keys go in a delta of their own, to keep the credential small. With no
	// admin here to share them, the new one asks for them.
	keys := acl.Errand{By: grants.By, Grant: grants.Grant}
	if byAdmin {
		keys.Ops = r.keyring.Share(req.Key, lacking)
	}
	return r.enact(grants, appointment, keys)
}

// empower finds the grants for an admin's errand and a founder's. by need not be
// an admin if a founder key is at hand and that is enough.
func (r *Replica) empower(by Actor, admins, founders *acl.Errand) (err error) {
	admins.Grant, err = r.policy.Authorize(by.Caller(), acl.Admin, "")
	switch {
	case err != nil && (len(admins.Ops) > 0 || founders.By == nil):
		return err
	case err == nil && len(founders.Ops) == 0:
		return nil
	case founders.By == nil:
		return ErrNoFounder
	}
	if founders.Grant, err = r.policy.Authorize(acl.Caller{Key: founders.By.Key()}, acl.Founder, ""); err != nil {
		return fmt.Errorf("%w (the key at hand is another network's)", ErrNoFounder)
	}
	return nil
}

// Find returns the key and the name of the agent that who means.
func (r *Replica) Find(who string) (delta.Author, string, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	key, err := r.policy.Find(who)
	return key, r.policy.Name(key), err
}

// Grantable returns why c could not give access, or nil.
func (r *Replica) Grantable(c acl.Caller, access []acl.Access) error {
	return r.consult(c, acl.Admin, "", func() error {
		_, err := r.policy.Expand(access)
		return err
	})
}

// Holders lists who may do what in ns: everyone to an admin, else c alone.
func (r *Replica) Holders(c acl.Caller, ns string) (holders []acl.Holder, err error) {
	err = r.consult(c, acl.Read, ns, func() error {
		admin := r.policy.May(c, acl.Admin, "")
		holders = slices.DeleteFunc(r.policy.Holders(ns), func(h acl.Holder) bool { return !admin && (h.Key != c.Key || c.Within != nil) })
		return nil
	})
	return holders, err
}

// Authorize returns why c lacks right on ns, or nil. ns is empty for a right on
// the network.
func (r *Replica) Authorize(c acl.Caller, right acl.Right, ns string) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, err := r.policy.Authorize(c, right, ns)
	return err
}

// Grants returns every grant ever made to key.
func (r *Replica) Grants(key delta.Author) []acl.Held {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Grants(key)
}

// Agents lists the agents that c may know of: all to an admin, else itself.
func (r *Replica) Agents(c acl.Caller) []acl.Agent {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.policy.May(c, acl.Admin, "") {
		return r.policy.Agents()
	}
	return r.policy.Self(c)
}

// Credential returns what shows other peers that key is a member.
func (r *Replica) Credential(key delta.Author) (acl.Credential, error) {
	r.mu.RLock()
	chain := r.policy.Chain(key)
	r.mu.RUnlock()
	if len(chain) == 0 {
		return nil, acl.ErrStranger
	}
	return r.Bytes(chain)
}

// Recognize returns the name of key, or why it is not a member.
func (r *Replica) Recognize(key delta.Author, c acl.Credential) (string, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Recognize(r.cfg.Network, key, c)
}

// Adopt admits what it can of a hosted agent's credential. For the agent that
// founded the network that is the beginning of the log.
func (r *Replica) Adopt(c acl.Credential) error {
	for _, raw := range c {
		v, err := r.Inspect(raw)
		if errors.Is(err, ErrHeld) {
			continue
		}
		if err != nil {
			return err
		}
		r.mu.RLock()
		_, orphan := r.missing(v.Delta(), nil)
		r.mu.RUnlock()
		if orphan {
			return nil
		}
		offer := &Offer{Deltas: []delta.Verified{v}}
		if r.Commit(nil, []*Offer{offer}); offer.Err != nil {
			return offer.Err
		}
	}
	return nil
}
