package cli

import (
	"runtime"
	"testing"
)

func TestVersionAndCompletionNeedNoPeer(t *testing.T) {
	s := newShell(t)
	s.env["PEERD_VERSION"] = "v1.2.3"
	holds(t, s.ok(), "Usage:")
	holds(t, s.ok("version"), "peerd "+version(), runtime.Version())
	holds(t, s.ok("--version"), version())
	holds(t, printed[build](s, "version").Platform, runtime.GOARCH)
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		holds(t, s.ok("completion", shell), "peerd")
	}
	holds(t, s.ok("__complete", "run", "--rel"), "--relay")
	s.wantNoDirectory()
}
