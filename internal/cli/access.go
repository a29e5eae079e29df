package cli

import (
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/httpapi"
)

func grantCommand(a *app) *cobra.Command {
	var in httpapi.RightsRequest
	cmd := &cobra.Command{
		Use:   "grant NAME",
		Short: "Give an agent rights or roles",
		Long: `Give an agent rights or roles. It takes an admin.

The agent can then read all that was ever written there. NAME may also be the start
of a key, as agent list prints it.`,
		Example: `  peerd grant review --read 'research/*' --append 'documents/*'
  peerd grant auditor --role reader`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Agent = args[0]
			return show(cmd.Context(), a, post("/api/access/grant", in), func(struct{}) {
				a.printf("granted to %s: %s", in.Agent, describeRights(in.Permissions))
			})
		},
	}
	rightsFlags(cmd, &in.Permissions)
	return cmd
}

func revokeCommand(a *app) *cobra.Command {
	var in httpapi.RightsRequest
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Take rights or roles from an agent; with none named, expel it",
		Long: `Take rights or roles from an agent. With none named, expel it from the network for
good. It takes an admin.

What the agent wrote under those rights stays if it has reached this peer, and is void
if it has not. New writes are sealed under new keys.`,
		Example: `  peerd revoke research --write 'facts/*'
  peerd revoke auditor --role reader
  peerd revoke stolen-laptop`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Agent = args[0]
			if reflect.ValueOf(in.Permissions).IsZero() && !cmd.Flags().Changed("admin") {
				return show(cmd.Context(), a, post("/api/access/expel", in.Naming), func(struct{}) { a.printf("expelled %s", in.Agent) })
			}
			return show(cmd.Context(), a, post("/api/access/revoke", in), func(struct{}) {
				a.printf("revoked from %s: %s", in.Agent, describeRights(in.Permissions))
			})
		},
	}
	rightsFlags(cmd, &in.Permissions)
	return cmd
}

func accessCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:     "access NAMESPACE",
		Short:   "List who may do what in a namespace; any but an admin sees only itself",
		Example: `  peerd access documents/drafts`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return list(cmd.Context(), a, get("/api/access", "namespace", args[0]), pages, "agents", func(page httpapi.HolderPage) {
				rows := [][]string{{"NAME", "KEY", "MAY", "THROUGH"}}
				for _, h := range page.Agents {
					var rights, grants []string
					for _, right := range h.Rights {
						rights = append(rights, string(right))
					}
					for _, access := range h.Through {
						grants = append(grants, access.String())
					}
					slices.Sort(grants)
					rows = append(rows, []string{h.Name, h.Key.String()[:12], strings.Join(rights, " "), strings.Join(grants, ", ")})
				}
				a.table(rows)
			})
		},
	}
	pages.flags(cmd)
	return cmd
}

func roleCommand(a *app) *cobra.Command {
	cmd := parent("role", "Define, list and delete named sets of rights", roleSetCommand(a), roleListCommand(a), roleDeleteCommand(a))
	cmd.Example = `  peerd role set editor --read '*' --write 'documents/*'
  peerd role list`
	return cmd
}

func roleSetCommand(a *app) *cobra.Command {
	var in httpapi.RoleRequest
	cmd := &cobra.Command{
		Use:     "set NAME",
		Short:   "Define a role; those who have it gain what is new and lose what is gone",
		Example: `  peerd role set editor --read '*' --write 'documents/*'`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Name = args[0]
			return show(cmd.Context(), a, post("/api/roles", in), func(struct{}) {
				a.printf("role %s is: %s", in.Name, describeRights(in.Permissions))
			})
		},
	}
	patternFlags(cmd, &in.Permissions)
	return cmd
}

func roleListCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the roles and their rights",
		Example: `  peerd role list`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return list(cmd.Context(), a, get("/api/roles"), pages, "roles", func(page httpapi.RolePage) {
				rows := [][]string{{"NAME", "RIGHTS"}}
				for _, role := range page.Roles {
					rows = append(rows, []string{role.Name, describeRights(role.Permissions)})
				}
				a.table(rows)
			})
		},
	}
	pages.flags(cmd)
	return cmd
}

func roleDeleteCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a role, and revoke the rights that came with it",
		Example: `  peerd role delete editor`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd.Context(), a, post("/api/roles/delete", httpapi.RoleName{Name: args[0]}), func(struct{}) { a.printf("deleted role %s", args[0]) })
		},
	}
}
