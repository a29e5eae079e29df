package replica

import (
	"errors"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// ErrNoFounder refuses to appoint or remove an admin without the founder key.
var ErrNoFounder = errors.New("only the founder key appoints and removes admins, and this peer does not hold it")

// Granting asks for rights to be given to a key.
type Granting struct {
	// By must be an admin.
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
	under, err := r.policy.Authorize(req.By.Caller(), acl.Admin, "")
	if err != nil {
		return err
	}
	held := r.policy.Grants(req.Key)
	if len(held) > 0 && !r.policy.May(acl.Caller{Key: req.Key}, acl.Member, "") {
		return acl.ErrRemoved
	}
	appointment := acl.Errand{By: req.Founder}
	grants := acl.Errand{By: req.By.Identity, Grant: under}
	lacking := acl.Lacking(held, append([]acl.Access{{Right: acl.Member}}, req.Access...), req.Again)
	for _, access := range lacking {
		errand := &grants
		if access.Right == acl.Admin {
			errand = &appointment
			if appointment.Grant, err = r.founderGrant(req.Founder); err != nil {
				return err
			}
		}
		errand.Ops = append(errand.Ops, acl.Grant{Access: access, Key: req.Key, Name: req.Name}.Op())
	}
	// Keys go in a delta of their own, to keep the credential small.
	keys := acl.Errand{By: req.By.Identity, Grant: under, Ops: r.keyring.Share(req.Key, lacking)}
	return r.enact(grants, appointment, keys)
}

func (r *Replica) founderGrant(founder *acl.Identity) (delta.OpID, error) {
	if founder != nil {
		if id, err := r.policy.Authorize(acl.Caller{Key: founder.Key()}, acl.Founder, ""); err == nil {
			return id, nil
		}
	}
	return delta.OpID{}, ErrNoFounder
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
	agents := r.policy.Agents()
	if r.policy.May(c, acl.Admin, "") {
		return agents
	}
	return slices.DeleteFunc(agents, func(a acl.Agent) bool { return a.Key != c.Key })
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
