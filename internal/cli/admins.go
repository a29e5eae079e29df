package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/httpapi"
)

func adminCommand(a *app) *cobra.Command {
	add := a.founderCommand("/api/admins", "%s is an admin", &cobra.Command{
		Use:   "add NAME",
		Short: "Make an agent of the network an admin",
		Example: `  peerd admin add standby
  peerd admin add standby --founder-key /media/safe/founder.key`,
	})
	remove := a.founderCommand("/api/admins/remove", "%s is an admin no longer", &cobra.Command{
		Use:     "remove NAME",
		Short:   "End an appointment; an admin with no other grant is expelled",
		Example: `  peerd admin remove admin --founder-key /media/safe/founder.key`,
	})
	cmd := parent("admin", "Appoint, remove and list admins", add, remove, adminListCommand(a))
	cmd.Example = `  peerd admin add standby
  peerd admin list`
	return cmd
}

// founderCommand completes cmd as one that the founder key signs for.
func (a *app) founderCommand(path, done string, cmd *cobra.Command) *cobra.Command {
	founderKey := a.founderKeyFlag(cmd)
	cmd.Args = arguments(1, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		in := httpapi.AdminRequest{Agent: args[0]}
		if in.FounderKey, err = founderKey(); err != nil {
			return err
		}
		return show(cmd.Context(), a, post(path, in), func(struct{}) { a.printf(done, in.Agent) })
	}
	return cmd
}

// founderKeyFlag adds --founder-key. The function reads the file, if one was named.
func (a *app) founderKeyFlag(cmd *cobra.Command) func() (json.RawMessage, error) {
	file := cmd.Flags().String("founder-key", "", "`path` of founder.key, or - for standard input; with it any agent on any peer may do this")
	return func() (json.RawMessage, error) {
		if !cmd.Flags().Changed("founder-key") {
			return nil, nil
		}
		text, err := a.readObject(cmd.Context(), *file)
		if err != nil {
			return nil, fmt.Errorf("--founder-key: %w", err)
		} else if !json.Valid([]byte(text)) {
			return nil, usage(cmd, "%s is not a founder.key file", *file)
		}
		return json.RawMessage(text), nil
	}
}

func adminListCommand(a *app) *cobra.Command {
	var pages paging
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the admins, to one of them",
		Example: `  peerd admin list`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return list(cmd.Context(), a, get("/api/admins"), pages, "agents", a.printAgents)
		},
	}
	pages.flags(cmd)
	return cmd
}
