package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/peer"
)

// mustFail runs a command that must exit with status 1 and one line that holds
// reason, and returns its stdout.
func mustFail(n *node, reason string, args ...string) string {
	n.t.Helper()
	p := n.spawn(args...)
	if status, line := p.wait(), p.stderr.String(); status != 1 || !strings.Contains(line, reason) || strings.Count(line, "\n") != 1 {
		n.t.Errorf("peerd %q: exit status %d and %q, want 1 and %q", args, status, line, reason)
	}
	return p.stdout.String()
}

func editFile(t *testing.T, path string, edit func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, edit(data), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestABackupOfARunningDaemonRestoresAndCatchesUp(t *testing.T) {
	t.Parallel()
	a, file := newNode(t).start(), filepath.Join(t.TempDir(), "memory.backup")
	b := a.invite("b")
	a.peerd("put", "facts", "written", "before", "backup")
	var report peer.LogReport
	if err := json.Unmarshal([]byte(a.peerd("backup", file, "--json")), &report); err != nil || report.Deltas != a.status().Deltas {
		t.Errorf("the report is %+v, %v", report, err)
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the backup is %v, %v", info, err)
	}
	a.peerd("put", "facts", "written", "later", "lost")
	converge(t, a, b)
	a.kill()

	restored := newNode(t)
	restored.peerd("restore", file)
	restored.peerd("put", "facts", "written", "offline", "restored")
	wantFacts(t, restored, "written before backup", "written offline restored")
	converge(t, restored.start("--peer", b.status().Addrs[0]), b)
	for _, n := range []*node{restored, b} {
		wantFacts(t, n, "written before backup", "written later lost", "written offline restored")
	}
}

func TestBackupAndRestoreDestroyNothing(t *testing.T) {
	t.Parallel()
	n, empty, folder := newNode(t), newNode(t), t.TempDir()
	file := filepath.Join(folder, "memory.backup")
	n.peerd("put", "facts", "s", "p", "old")
	n.peerd("backup", file)
	n.peerd("put", "facts", "s", "p", "new")

	mustFail(n, "--force", "backup", file)
	mustFail(n, "not a regular file", "backup", folder, "--force")
	mustFail(n, "own directory", "backup", filepath.Join(n.dir, "keys.json"), "--force")
	mustFail(n, "own directory", "backup", filepath.Join(n.dir, "log", "MANIFEST"), "--force")
	mustFail(n, "not empty", "restore", file)
	mustFail(empty, "no peer", "backup", file, "--force")
	mustFail(empty, "not a Factmesh backup", "restore", filepath.Join(n.dir, "keys.json"))
	if left, err := os.ReadDir(folder); err != nil || len(left) != 1 {
		t.Errorf("beside the backup are %v, %v", left, err)
	}
	empty.peerd("restore", file)
	wantFacts(t, empty, "s p old")

	n.peerd("backup", file, "--force")
	piped := n.spawn("backup", "-")
	piped.wait()
	editFile(t, file, func(data []byte) []byte {
		if string(data) != piped.stdout.String() {
			t.Error("the piped backup is not the one in the file")
		}
		return data[:len(data)-1]
	})
	mustFail(newNode(t), "cut short", "restore", file)
}

func TestDamageIsReportedAndRepairedFromAPeer(t *testing.T) {
	t.Parallel()
	a := newNode(t).start()
	b := a.invite("b")
	var want []string
	for subject := range strings.SplitSeq("abcdefghijklmnopqrst", "") {
		if err := writeBatch(b, "facts", []triple{{subject, "p", "o"}}); err != nil {
			t.Fatal(err)
		}
		want = append(want, subject+" p o")
	}
	converge(t, a, b)
	b.peerd("verify")
	b.stop()
	editFile(t, filepath.Join(b.dir, "log", "000000.vlog"), func(data []byte) []byte { data[len(data)/2] ^= 1; return data })

	if report := mustFail(b, "the store is damaged", "verify"); !strings.Contains(report, "bad bytes at offset") {
		t.Errorf("verify printed %s", report)
	}
	mustFail(b, "the store is damaged", "backup", filepath.Join(t.TempDir(), "memory.backup"))
	converge(t, a, b.start())
	wantFacts(t, b, want...)
	for _, command := range []string{"status", "verify"} {
		if out := b.peerd(command); !strings.Contains(out, "log.damaged-1") {
			t.Errorf("%s does not say where the damaged store is:\n%s", command, out)
		}
	}
}
