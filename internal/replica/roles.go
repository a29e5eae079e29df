package replica

import (
	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// driftTicks is how long policy must be still before an admin's peer aligns
// grants with roles unasked. Sooner, another admin's remedy may be on its way.
const driftTicks = 20

// SetRole defines a role, or with no rights deletes it, and changes the grants of
// those who have it to match.
func (r *Replica) SetRole(by Actor, name string, rights []acl.Access) error {
	err := r.administer(by, "", func() ([]delta.Op, error) {
		if _, unknown := r.policy.Role(name); unknown != nil && len(rights) == 0 {
			return nil, unknown
		}
		op, err := r.policy.RoleOp(name, rights, r.clock.Now())
		return []delta.Op{op}, err
	})
	if err != nil {
		return err
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	return r.enact(r.align()...)
}

// align returns what ends the policy's Drift, if an admin is hosted.
func (r *Replica) align() (errands []acl.Errand) {
	admin, ok := r.keyring.Errand(acl.Admin, "")
	if !ok {
		return nil
	}
	for _, d := range r.policy.Drift() {
		grants, keys := admin, admin
		grants.Ops, keys.Ops = acl.RevokeOps(d.Excess), r.keyring.Share(d.Key, d.Missing)
		for _, access := range d.Missing {
			grants.Ops = append(grants.Ops, acl.Grant{Access: access, Key: d.Key, Name: r.policy.Name(d.Key)}.Op())
		}
		errands = append(errands, grants, keys)
	}
	return errands
}

// Roles lists the roles, to an admin.
func (r *Replica) Roles(c acl.Caller) (roles []acl.Role, err error) {
	err = r.consult(c, acl.Admin, "", func() error {
		roles = r.policy.Roles()
		return nil
	})
	return roles, err
}
