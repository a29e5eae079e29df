package peer_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/factmesh/factmesh/internal/archive"
	"github.com/factmesh/factmesh/peer"
)

func backUp(t testing.TB, dir string) []byte {
	var b bytes.Buffer
	must(peer.Backup(t.Context(), dir, &b))
	return b.Bytes()
}

// restored returns a new directory that holds the backup's peer.
func restored(t testing.TB, backup []byte) string {
	dir := filepath.Join(t.TempDir(), "restored")
	must(peer.Restore(t.Context(), dir, bytes.NewReader(backup)))
	return dir
}

func TestARestoredPeerWritesOfflineAndConverges(t *testing.T) {
	t.Parallel()
	ctx, dir := within(t), t.TempDir()
	p := open(t, dir)
	other, _ := join(t, p, "other", everything)
	token := must(must(p.Agent("")).NewToken(ctx, "admin", peer.TokenOptions{}))
	writeRows(t, p, 0, 10)
	converge(t, p, other)
	before, backup := must(p.Status(ctx)), backUp(t, dir)
	writeRows(t, p, 10, 15) // which the restored peer does not know that it wrote
	converge(t, p, other)
	check(p.Close())

	copied := restored(t, backup)
	p = open(t, copied, peer.Offline())
	if s := must(must(p.Authenticate(token)).Status(ctx)); s.Digest != before.Digest || s.PeerID != before.PeerID {
		t.Fatalf("backed up %+v, and restored %+v", before, s)
	}
	expectRows(t, p, 10)
	if !bytes.Equal(must(os.ReadFile(filepath.Join(copied, "founder.key"))), must(os.ReadFile(filepath.Join(dir, "founder.key")))) {
		t.Error("the founder key changed")
	}
	writeRows(t, p, 15, 20)
	check(p.Close())

	p = open(t, copied)
	converge(t, p, other)
	expectRows(t, p, 20)
	expectRows(t, other, 20)
}

func TestABackupBesideAWriterHasEveryAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	const rows = 300
	dir := t.TempDir()
	p := open(t, dir, peer.Offline())
	var acknowledged atomic.Int64
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range rows {
			writeRows(t, p, i, i+1)
			acknowledged.Add(1)
		}
	})
	for n := 0; n < rows; {
		n = int(acknowledged.Load())
		q := open(t, restored(t, backUp(t, dir)), peer.Offline())
		expectRows(t, q, max(n, must(q.Status(t.Context())).Facts))
		check(q.Close())
	}
}

// repack passes each entry through edit, which may drop it, and gives the
// result a good checksum.
func repack(backup []byte, edit func(n int, kind archive.Kind, data []byte) []byte) []byte {
	var b bytes.Buffer
	in, out := must(archive.NewReader(bytes.NewReader(backup))), archive.NewWriter(&b)
	for n := 0; ; n++ {
		kind, data, err := in.Next()
		if errors.Is(err, io.EOF) {
			check(out.Finish())
			return b.Bytes()
		}
		check(err)
		if data = edit(n, kind, data); data != nil {
			check(out.Add(kind, data))
		}
	}
}

func TestABadBackupIsNamedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	good := backUp(t, stoppedPeer(t, 10))
	flip := func(at int) []byte { b := bytes.Clone(good); b[at] ^= 2; return b }
	entry := func(at int, edit func([]byte) []byte) []byte {
		return repack(good, func(n int, _ archive.Kind, data []byte) []byte {
			if n == at {
				return edit(data)
			}
			return data
		})
	}
	drop := func([]byte) []byte { return nil }
	newerKeys := func(b []byte) []byte { return bytes.Replace(b, []byte(`"format":1`), []byte(`"format":2`), 1) }
	for name, c := range map[string]struct {
		backup []byte
		want   error
	}{
		"empty":             {nil, peer.ErrNotBackup},
		"another file":      {[]byte(`{"facts": []}`), peer.ErrNotBackup},
		"cut in the keys":   {good[:40], peer.ErrBackupTruncated},
		"cut in the log":    {good[:len(good)-1000], peer.ErrBackupTruncated},
		"one byte short":    {good[:len(good)-1], peer.ErrBackupTruncated},
		"a bit of the keys": {flip(40), peer.ErrBackupAltered},
		"a bit of the log":  {flip(len(good) - 1000), peer.ErrBackupAltered},
		"a newer backup":    {flip(19), peer.ErrBackupNewer},
		"newer keys":        {entry(0, newerKeys), peer.ErrNewerFormat},
		"no keys":           {entry(0, drop), peer.ErrBackupAltered},
		"a missing delta":   {entry(9, drop), peer.ErrDamaged},
		"a changed delta":   {entry(9, func(b []byte) []byte { b[len(b)-1] ^= 1; return b }), peer.ErrDamaged},
	} {
		parent := t.TempDir()
		for _, dir := range []string{parent, filepath.Join(parent, "new")} {
			if _, err := peer.Restore(t.Context(), dir, bytes.NewReader(c.backup)); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
			if left := must(os.ReadDir(parent)); len(left) > 0 {
				t.Errorf("%s left %v", name, left)
			}
		}
	}
}

func TestRestoreRefusesADirectoryInUse(t *testing.T) {
	t.Parallel()
	own, notes := stoppedPeer(t, 3), t.TempDir()
	backup := backUp(t, stoppedPeer(t, 1))
	check(os.WriteFile(filepath.Join(notes, "log"), []byte("mine"), 0o600))
	for _, dir := range []string{own, notes} {
		before := len(must(os.ReadDir(dir)))
		if _, err := peer.Restore(t.Context(), dir, bytes.NewReader(backup)); !errors.Is(err, peer.ErrNotEmpty) || len(must(os.ReadDir(dir))) != before {
			t.Errorf("got %v, and the directory holds %v", err, must(os.ReadDir(dir)))
		}
	}
	expectRows(t, open(t, own, peer.Offline()), 3)
}

// crashAtEnd copies a directory at the moment when its reader runs dry.
type crashAtEnd struct{ from, to string }

func (c crashAtEnd) Read([]byte) (int, error) {
	check(os.CopyFS(c.to, os.DirFS(c.from)))
	return 0, fs.ErrClosed
}

func TestACrashedRestoreDoesNotOpenAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	ctx, backup, crash := t.Context(), backUp(t, stoppedPeer(t, 10)), crashAtEnd{t.TempDir(), t.TempDir()}
	if _, err := peer.Restore(ctx, crash.from, io.MultiReader(bytes.NewReader(backup[:len(backup)-500]), crash)); !errors.Is(err, fs.ErrClosed) {
		t.Fatalf("a failed read gave %v", err)
	}
	if p, err := peer.Open(ctx, crash.to, peer.Offline()); err == nil {
		t.Fatal("half a restore opened", p.Close())
	}
	must(peer.Restore(ctx, crash.to, bytes.NewReader(backup)))
	expectRows(t, open(t, crash.to, peer.Offline()), 10)
}
