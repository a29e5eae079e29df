package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestARecordsLifeOnTheCommandLine(t *testing.T) {
	s := newShell(t)
	s.ok("namespace", "set", "decisions", "--governed", "--audit-reads")
	s.daemon()
	s.ok("agent", "add", "scout", "--propose", "decisions")
	id := printed[crdt.Result](s, "put", "decisions", "db", "engine", "postgres\x1b[2J", "--as", "scout", "--kind", "decision",
		"--source", "adr", "--revision", "1", "--task", "move", "--owner", "platform", "--review-at", "2001-01-01").ID.String()
	holds(t, s.ok("review", "--owner", "platform"), "proposed", `postgres\x1b[2J`, "it awaits approval", id)
	s.fails("no approve right", "approve", id, "--as", "scout")
	s.fails("not an ID", "approve", "7")
	holds(t, s.ok("approve", id), "under_review", "due at 2001-01-01")
	holds(t, s.ok("approve", id, "--review-at", "2999-01-01"), "validated until 2999-01-01")
	holds(t, s.ok("get", "decisions", "--as", "scout", "--read-reason", "50% sure?"), "validated", "approved by admin", "source adr@1")
	holds(t, s.ok("reads", "decisions", "--agent", "scout", "--record", id, "--since", "2001-01-01"), "engine", "50% sure?")

	holds(t, s.ok("source", "revise", "adr", "2", "--as", "scout"), "under_review", id)
	s.fails("revision is needed", "approve", id)
	holds(t, s.ok("approve", id, "--revision", "2"), "validated")
	s.fails("--namespace is empty", "task", "close", "move", "--namespace", "")
	holds(t, s.ok("task", "close", "move", "--reason", "done"), "withdrawn", id)
	holds(t, s.ok("get", "decisions", "--state", "withdrawn"), `admin closed its task: "done"`)

	file := filepath.Join(t.TempDir(), "facts.csv")
	if err := os.WriteFile(file, []byte("subject,predicate,object\napi,limit,100\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.ok("import", file, "--namespace", "decisions", "--single")
	s.ok("import", file, "--namespace", "decisions", "--single")
	imported := printed[peer.FactPage](s, "get", "decisions", "api", "--state", "all").Facts
	if len(imported) != 1 {
		t.Fatalf("two imports made %d records", len(imported))
	}
	holds(t, s.ok("withdraw", imported[0].ID.String()), "withdrawn")
}
