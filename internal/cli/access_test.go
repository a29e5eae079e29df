package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/factmesh/factmesh/peer"
)

func TestATeamSharesAPeer(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.ok("agent", "add", "research", "--write", "research/*")
	s.ok("agent", "add", "writer", "--read", "research/*", "--write", "documents/*")
	s.ok("role", "set", "commenter", "--read", "research/*", "--append", "documents/*")
	s.ok("agent", "add", "review", "--role", "commenter")
	s.ok("put", "documents", "report", "text", "draft", "--as", "writer")
	s.ok("add", "documents", "report", "comment", "too long", "--as", "review")
	s.fails("no write right", "put", "documents", "report", "text", "mine", "--as", "review")
	s.fails("no read right", "get", "documents", "--as", "research")
	holds(t, s.ok("access", "documents"), "append documents/* (by role commenter)", "write documents/*")
	holds(t, s.ok("role", "list"), "commenter", "reviewer")

	s.fails("permissions are empty", "role", "set", "commenter")
	s.fails("permissions are empty", "revoke", "review", "--admin=false")
	s.fails("write is empty", "revoke", "review", "--write", "")
	s.fails("through its grant", "revoke", "review", "--read", "documents/*")
	s.fails("no such agent", "grant", "nobody", "--read", "*")
	s.ok("role", "delete", "commenter")
	s.fails("no read right", "get", "documents", "--as", "review")
	holds(t, s.ok("revoke", "review"), "expelled")
	s.fails("for good", "grant", "review", "--role", "reader")
}

func TestTakingBackAndReissuing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.ok("put", "facts", "s", "p", "true")
	s.ok("agent", "add", "scraper", "--role", "writer")
	s.ok("delete", "facts", "s", "p", "--as", "scraper")
	s.ok("put", "facts", "t", "p", "sound", "--as", "scraper")
	s.fails("namespace is empty", "take-back", "scraper", "--namespace", "")
	holds(t, s.ok("take-back", "scraper", "--dry-run"), "sound", "would be taken back: 2")
	taken := printed[peer.TakenBack](s, "take-back", "scraper")
	holds(t, s.ok("status", "--as", "scraper"), "void", "2 operations by scraper are void")
	s.fails("ids is empty", "reissue")
	s.ok("reissue", taken.Events[1].ID.String())
	holds(t, s.ok("get", "facts"), "true", "sound")
}

func TestNoEmptyArgumentWidensAnErasure(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.ok("put", "crm", "alice", "phone", "555-0100")
	s.ok("put", "crm", "bob", "phone", "555-0111")
	s.fails("give one of", "erase", "crm")
	s.fails("give one of", "erase", "crm", "alice", "--all")
	s.fails("subject is empty", "erase", "crm", "")
	s.fails("predicate is empty", "erase", "crm", "alice", "")
	holds(t, s.ok("erase", "crm", "--missing"), "erased: 0")
	holds(t, s.ok("erase", "crm", "alice", "phone"), "erased: 1")
	holds(t, s.ok("erase", "crm", "--all"), "erased: 1")
}

func TestAFleetOutlivesItsFirstMachine(t *testing.T) {
	t.Parallel()
	first, second := newShell(t), newShell(t)
	daemon := first.daemon()
	first.ok("put", "facts", "s", "p", "kept")
	first.ok("agent", "add", "worker", "--role", "writer")
	holds(t, first.ok("status"), "only one admin")
	first.fails("only admin", "admin", "remove", "admin")

	identity := filepath.Join(t.TempDir(), "worker.json")
	second.fails("--identity", "run", "--identity", identity)
	must(0, os.WriteFile(identity, []byte(first.ok("agent", "export", "worker")), 0o600))
	second.daemon("--identity", identity)
	daemon.stop()
	holds(t, second.ok("get", "facts"), "kept")

	key := filepath.Join(first.dir, "founder.key")
	second.fails("lacks the admin right", "admin", "add", "worker")
	second.fails("is not this network's", "admin", "add", "worker", "--founder-key", identity)
	second.ok("admin", "add", "worker", "--founder-key", key)
	second.ok("admin", "remove", "admin", "--founder-key", key)
	if list := printed[struct{ Agents []peer.Member }](second, "admin", "list").Agents; len(list) != 1 || list[0].Name != "worker" {
		t.Errorf("the admins are %+v", list)
	}
}
