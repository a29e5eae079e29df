//go:build linux || darwin

package peer_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/factmesh/factmesh/peer"
)

var limitedChild = flag.Bool("limited-child", false, "set by the test that runs itself under a limit on file size")

// A limit on file size stands in for the full disk. It binds a whole process,
// so the test runs in one of its own.
func TestAFullDiskFailsWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	if !*limitedChild {
		out, err := exec.CommandContext(within(t), os.Args[0], "-test.run=^"+t.Name()+"$", "-limited-child").CombinedOutput()
		if err != nil || !bytes.HasPrefix(out, []byte("PASS")) {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	ctx, dir := within(t), t.TempDir()
	p := open(t, dir)
	other := open(t, "", peer.WithDatastore(memoryStore()), peer.Join(must(p.Invite(ctx, "other", everything))))
	writeRows(t, p, 0, 10)
	converge(t, p, other)
	backup := backUp(t, dir)

	var before syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	limit := func(size uint64) {
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: before.Max}))
	}
	wantFull := func(_ any, err error) {
		t.Helper()
		if !errors.Is(err, peer.ErrDiskFull) {
			t.Fatalf("got %v, want ErrDiskFull", err)
		}
	}
	admin := must(p.Agent(""))
	limit(uint64(writtenBytes(dir)) + 100) // room for part of a write
	wantFull(admin.Write(ctx, "n", fact("refused", "p", "o")))
	if warnings := must(p.Status(ctx)).Warnings; !mentions(warnings, "free some space") {
		t.Errorf("warnings = %q", warnings)
	}
	limit(0)
	wantFull(admin.Write(ctx, "n", fact("refused", "p", "o")))
	wantFull(admin.NewToken(ctx, "admin", peer.TokenOptions{}))
	wantFull(peer.Restore(ctx, t.TempDir(), bytes.NewReader(backup)))
	writeRows(t, other, 10, 15)
	eventually(t, "Status tells of the full disk", func() bool { return mentions(must(p.Status(ctx)).Warnings, "the disk is full") })
	expectRows(t, p, 10)

	limit(before.Cur)
	writeRows(t, p, 15, 20)
	converge(t, p, other)
	expectRows(t, other, 20)
	eventually(t, "the warning goes", func() bool { return len(must(p.Status(ctx)).Warnings) == 0 })
	check(p.Close())
	must(peer.Verify(ctx, dir))
	expectRows(t, open(t, dir, peer.Offline()), 20)
}
