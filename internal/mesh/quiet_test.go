package mesh

import (
	"bytes"
	"log/slog"
	"os"
	"os/exec"
	"testing"

	"github.com/libp2p/go-libp2p/gologshim"
)

// The switches are thrown as a process starts, so each case needs its own.
func TestLibp2pPrintsOnlyIfAsked(t *testing.T) {
	const child, message = "FACTMESH_TEST_LOG", "error when shutting down connection"
	if os.Getenv(child) != "" {
		gologshim.Logger("swarm2").Log(t.Context(), slog.LevelError, message)
		return
	}
	for level, want := range map[string]bool{"": false, "error": true} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), child+"=1", "GOLOG_LOG_LEVEL="+level, "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		must(t, err)
		if bytes.Contains(out, []byte(message)) != want {
			t.Errorf("with GOLOG_LOG_LEVEL=%q it printed %q", level, out)
		}
	}
}
