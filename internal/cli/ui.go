package cli

import (
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/dashboard"
	"github.com/factmesh/factmesh/internal/httpapi"
)

func uiCommand(a *app) *cobra.Command {
	life := 12 * time.Hour
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Print a link that signs in to the dashboard",
		Long: `Print a link that signs in to the dashboard. Whoever has it acts as the agent until
it expires. With no daemon running, the command serves the dashboard until interrupted.`,
		Example: `  peerd ui
  peerd ui --as reviewer --expires 1h`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.lingers = true
			made, _, err := call[httpapi.NewToken](cmd.Context(), a, post("/api/tokens", httpapi.TokenRequest{Expires: new(httpapi.Duration(life))}))
			if err != nil {
				return err
			}
			link := dashboard.Link(a.link.url, made.Token)
			raw, _ := json.Marshal(map[string]string{"url": link}) // A string has a JSON form.
			if err := render(a, raw, func(any) { a.printf("%s", link) }); err != nil || a.link.serving == nil {
				return err
			}
			a.warn("no daemon is running, so this command serves the dashboard until it is interrupted")
			select {
			case <-a.link.serving:
				a.warn("a daemon has taken over: run `peerd ui` again for a link to it")
			case <-cmd.Context().Done():
			}
			return nil
		},
	}
	cmd.Flags().DurationVar(&life, "expires", life, "how long the link works")
	return cmd
}
