package cli

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
)

func TestFlagsComeFromTheEnvironment(t *testing.T) {
	s := newShell(t)
	s.env["PEERD_WRITE"] = "facts,notes/*"
	s.ok("agent", "add", "research")
	holds(t, s.ok("agent", "list"), "write facts, write notes/*")

	s.env["PEERD_AS"], s.env["PEERD_CONFIDENCE"], s.env["PEERD_SOURCE"] = "research", "0.5", "environment"
	c := printed[crdt.Result](s, "put", "facts", "s", "p", "o", "--source", "flag").Current
	if c.Agent != "research" || c.Confidence != 0.5 || c.Source != "flag" {
		t.Errorf("claim = %+v", c)
	}
	s.env["PEERD_LOCK_WAIT"] = "soon"
	s.fails("PEERD_LOCK_WAIT", "status")
}

func TestTheDefaultDirectoryIsInTheDataFolder(t *testing.T) {
	s := newShell(t)
	s.env = map[string]string{"XDG_DATA_HOME": s.dir}
	s.fails(s.dir+string(os.PathSeparator)+"factmesh", "status")
}

func TestEveryCommandHasAnExample(t *testing.T) {
	s := newShell(t)
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		holds(t, s.ok(append(strings.Fields(cmd.CommandPath())[1:], "--help")...), "Examples:\n")
		holds(t, cmd.Example, cmd.CommandPath())
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(new(app).root())
}

func TestLostOutputIsAFailure(t *testing.T) {
	s := newShell(t)
	s.ok("put", "facts", "s", "p", "o")
	r, w := io.Pipe()
	r.CloseWithError(errors.New("no room"))
	for _, line := range []string{"get facts", "watch --cursor start"} {
		var stderr strings.Builder
		if s.exec(t.Context(), w, &stderr, strings.Fields(line)) == 0 {
			t.Errorf("%s succeeded", line)
		}
		holds(t, stderr.String(), "no room")
	}
}
