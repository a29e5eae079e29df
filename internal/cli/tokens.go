package cli

import (
	"cmp"
	"net/http"
	"net/url"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/internal/httpapi"
)

func agentTokenCommand(a *app) *cobra.Command {
	var within acl.Permissions
	var life time.Duration
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Print a new token that acts as a hosted agent on this peer's API",
		Long: `Print a new token that acts as a hosted agent on this peer's API.

It has all of the agent's rights, unless flags narrow it to some of them.`,
		Example: `  peerd agent token research
  peerd agent token support --write 'customers/acme/*' --expires 1h`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return usage(cmd, "NAME is empty")
			}
			a.as = cmp.Or(a.as, args[0]) // The first agent may be no admin.
			in := httpapi.TokenRequest{Agent: args[0]}
			if cmd.Flags().Changed("expires") {
				in.Expires = new(httpapi.Duration(life))
			}
			if !reflect.ValueOf(within).IsZero() {
				in.Within = &within
			}
			return show(cmd.Context(), a, post("/api/tokens", in), func(out httpapi.NewToken) { a.printf("%s", out.Token) })
		},
	}
	patternFlags(cmd, &within)
	cmd.Flags().DurationVar(&life, "expires", 0, "how long the token lasts (default: until revoked)")
	return cmd
}

func tokenCommand(a *app) *cobra.Command {
	cmd := parent("token", "List and revoke tokens", tokenListCommand(a), tokenRevokeCommand(a))
	cmd.Example = `  peerd token list
  peerd token revoke 4fq2k7m3xw5d`
	return cmd
}

func tokenListCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List tokens by ID, without revealing them",
		Example: `  peerd token list`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return list(cmd.Context(), a, get("/api/tokens"), pages, "tokens", func(page httpapi.TokenPage) {
				rows := [][]string{{"ID", "AGENT", "CREATED", "EXPIRES", "RIGHTS"}}
				for _, t := range page.Tokens {
					rights := "the agent's"
					if t.Within != nil {
						rights = describeRights(*t.Within)
					}
					rows = append(rows, []string{t.ID, t.Agent, timeOr(t.Created, "(local)"), timeOr(t.Expires, "never"), rights})
				}
				a.table(rows)
			})
		},
	}
	pages.flags(cmd)
	return cmd
}

func timeOr(t time.Time, zero string) string {
	if t.IsZero() {
		return zero
	}
	return t.UTC().Format(time.RFC3339)
}

func tokenRevokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a token at once; a local one is replaced",
		Example: `  peerd token revoke 4fq2k7m3xw5d`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r := request{method: http.MethodDelete, path: "/api/tokens/" + url.PathEscape(args[0])}
			return show(cmd.Context(), a, r, func(struct{}) { a.printf("revoked %s", args[0]) })
		},
	}
}
