package cli

import (
	"encoding/json"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/protocol"
)

// build describes this binary.
type build struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// version is the one that the Go toolchain took from the module or from git.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program, and of the protocol that it speaks",
		Example: `  peerd version
  peerd version --json`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			raw, err := json.Marshal(build{version(), protocol.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH})
			if err != nil {
				return err
			}
			return render(a, raw, func(b build) {
				a.printf("peerd %s, protocol %d, %s %s", b.Version, b.Protocol, b.Go, b.Platform)
			})
		},
	}
}
