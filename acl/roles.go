package acl

import (
	"maps"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/wire"
)

// A role is a named set of grants. Whoever has it holds a marker, and an ordinary
// grant labelled with the role for each of its rights. So no verdict depends on
// what a role means, and narrowing one revokes only what is lost.

// builtInRoles exist until an admin defines them otherwise.
var builtInRoles = map[string][]Access{
	"reader":   {{Right: Read, Pattern: "*"}},
	"writer":   {{Right: Write, Pattern: "*"}},
	"reviewer": {{Right: Append, Pattern: "*"}, {Right: Approve, Pattern: "*"}},
}

func marker(role string) Access { return Access{Right: Member, Role: role} }

func (a Access) isMarker() bool { return a.Right == Member && a.Role != "" }

// definable reports whether a role may hold a.
func (a Access) definable() bool {
	return a.valid() && a.Role == "" && a.Pattern != "" && a.Right != Admin
}

// Role returns the rights of a role. One that has none does not exist.
func (p *Policy) Role(name string) ([]Access, error) {
	rights, defined := p.roles[name].latest(counting)
	if !defined {
		rights = builtInRoles[name]
	}
	if len(rights) == 0 {
		return nil, crdt.Invalid("role", "%.80q does not exist; `peerd role list` shows those that do", name)
	}
	return rights, nil
}

// Role is a named set of rights.
type Role struct {
	Name        string      `json:"name"`
	Permissions Permissions `json:"permissions"`
}

// Roles lists the roles by name.
func (p *Policy) Roles() (roles []Role) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(builtInRoles)), maps.Keys(p.roles))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if rights, err := p.Role(name); err == nil {
			roles = append(roles, Role{name, PermissionsOf(rights)})
		}
	}
	return roles
}

// RoleOp returns the operation that defines a role, or with no rights deletes it.
// Drift then says what follows for those who have it.
func (p *Policy) RoleOp(name string, rights []Access, now hlc.Timestamp) (delta.Op, error) {
	if slices.ContainsFunc(rights, func(a Access) bool { return !a.definable() }) {
		return delta.Op{}, crdt.Invalid("permissions", "of a role cannot hold admin or another role")
	}
	op := delta.Op{Kind: delta.SetRole, Content: wire.Marshal(p.roles[name].next(name, rights, now))}
	return op, crdt.CheckLabel("role", name)
}

// Expand returns access with the rights of each role in it.
func (p *Policy) Expand(access []Access) ([]Access, error) {
	all := slices.Clone(access)
	for _, a := range access {
		if !a.isMarker() {
			continue
		}
		rights, err := p.Role(a.Role)
		if err != nil {
			return nil, err
		}
		for _, right := range rights {
			right.Role = a.Role
			all = append(all, right)
		}
	}
	return all, nil
}

// Drift is how one agent's grants differ from what its roles mean. It arises when
// a role is redefined, or given or taken by two admins at once.
type Drift struct {
	Key     delta.Author
	Missing []Access
	Excess  []delta.OpID
}

// Drift lists what an admin has to grant and revoke, by key.
func (p *Policy) Drift() (drifts []Drift) {
	for key, m := range p.members {
		var held []*grant
		var due []Access
		for _, g := range m.grants {
			if g.Role == "" || !g.live() {
				continue
			}
			if held = append(held, g); g.isMarker() && !slices.Contains(due, g.Access) {
				rights, _ := p.Expand([]Access{g.Access}) // Nothing is due for a deleted role.
				due = append(due, rights...)
			}
		}
		d := Drift{Key: key, Missing: slices.Clone(due)}
		for _, g := range held {
			if !slices.ContainsFunc(due, func(a Access) bool { return a.Includes(g.Access) }) {
				d.Excess = append(d.Excess, g.id)
			} else {
				d.Missing = slices.DeleteFunc(d.Missing, g.Includes)
			}
		}
		if len(d.Missing)+len(d.Excess) > 0 {
			drifts = append(drifts, d)
		}
	}
	slices.SortFunc(drifts, func(a, b Drift) int { return a.Key.Compare(b.Key) })
	return drifts
}
