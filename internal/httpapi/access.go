package httpapi

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) accessRoutes() {
	get(a, "/api/access", "List who may do what in a namespace", listHolders)
	post(a, "/api/access/grant", "Give an agent rights or roles", grant)
	post(a, "/api/access/revoke", "Take rights or roles from an agent", revoke)
	post(a, "/api/access/expel", "Remove an agent from the network for good", expel)
	get(a, "/api/roles", "List the roles", listRoles)
	post(a, "/api/roles", "Define a role", setRole)
	post(a, "/api/roles/delete", "Delete a role, and the rights that came with it", deleteRole)
	get(a, "/api/admins", "List the admins", listAdmins)
	post(a, "/api/admins", "Appoint an admin", appoint)
	post(a, "/api/admins/remove", "End an admin's appointment", dismiss)
}

type holderQuery struct {
	Namespace string `query:"namespace" required:"true"`
	Paging
}

// HolderPage is part of the list of those with rights in a namespace.
type HolderPage struct {
	Agents []acl.Holder `json:"agents"`
	Next   string       `json:"next,omitempty"`
}

func listHolders(ctx context.Context, as *peer.Agent, in *holderQuery) (out HolderPage, err error) {
	if out.Agents, err = as.Holders(ctx, in.Namespace); err == nil {
		out.Agents, out.Next, err = page(in.Paging, out.Agents, func(h acl.Holder) string { return h.Name + "\x00" + h.Key.String() })
	}
	return out, err
}

// Naming is part of a body that is about an agent of the network.
type Naming struct {
	Acting
	Agent string `json:"agent" minLength:"1" doc:"A name, a key, or the first twelve or more digits of a key."`
}

// RightsRequest gives or takes rights.
type RightsRequest struct {
	Naming
	Permissions acl.Permissions `json:"permissions"`
}

func grant(ctx context.Context, as *peer.Agent, in *RightsRequest) (none, error) {
	return none{}, as.Grant(ctx, in.Agent, in.Permissions)
}

func revoke(ctx context.Context, as *peer.Agent, in *RightsRequest) (none, error) {
	return none{}, as.Revoke(ctx, in.Agent, in.Permissions)
}

func expel(ctx context.Context, as *peer.Agent, in *Naming) (none, error) {
	return none{}, as.Expel(ctx, in.Agent)
}

// RolePage is part of the list of roles.
type RolePage struct {
	Roles []acl.Role `json:"roles"`
	Next  string     `json:"next,omitempty"`
}

func listRoles(ctx context.Context, as *peer.Agent, in *Paging) (out RolePage, err error) {
	if out.Roles, err = as.Roles(ctx); err == nil {
		out.Roles, out.Next, err = page(*in, out.Roles, func(r acl.Role) string { return r.Name })
	}
	return out, err
}

// RoleName is the body of POST /api/roles/delete.
type RoleName struct {
	Acting
	Name string `json:"name" minLength:"1"`
}

// RoleRequest is the body of POST /api/roles.
type RoleRequest struct {
	RoleName
	Permissions acl.Permissions `json:"permissions"`
}

func setRole(ctx context.Context, as *peer.Agent, in *RoleRequest) (none, error) {
	return none{}, as.SetRole(ctx, in.Name, in.Permissions)
}

func deleteRole(ctx context.Context, as *peer.Agent, in *RoleName) (none, error) {
	return none{}, as.DeleteRole(ctx, in.Name)
}

func listAdmins(ctx context.Context, as *peer.Agent, in *Paging) (out AgentPage, err error) {
	if out.Agents, err = as.Members(ctx); err == nil {
		out.Agents, out.Next, err = page(*in, slices.DeleteFunc(out.Agents, func(m peer.Member) bool { return !m.Permissions.Admin }), memberKey)
	}
	return out, err
}

// AdminRequest appoints or removes an admin.
type AdminRequest struct {
	Naming
	FounderKey json.RawMessage `json:"founder_key,omitempty" doc:"The object in founder.key, if that file is not in this peer's directory. It is not kept."`
}

func (in *AdminRequest) key() []byte {
	if string(in.FounderKey) == "null" {
		return nil
	}
	return in.FounderKey
}

func appoint(ctx context.Context, as *peer.Agent, in *AdminRequest) (none, error) {
	return none{}, as.Appoint(ctx, in.Agent, in.key())
}

func dismiss(ctx context.Context, as *peer.Agent, in *AdminRequest) (none, error) {
	return none{}, as.Dismiss(ctx, in.Agent, in.key())
}
