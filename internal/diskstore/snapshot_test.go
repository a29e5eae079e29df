package diskstore

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
)

// check returns the damage that a snapshot of dir finds.
func check(t testing.TB, dir string) error {
	s, err := OpenSnapshot(t.Context(), dir)
	if err != nil {
		return err
	}
	return errors.Join(s.Err, s.Close())
}

func mustSnapshot(t *testing.T, dir string) *Snapshot {
	t.Helper()
	s, err := OpenSnapshot(t.Context(), dir)
	must(t, err)
	must(t, s.Err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestSnapshotHasTheLastWrites(t *testing.T) {
	s := withSecrets(t, func(string) {})
	snapshot := mustSnapshot(t, s.dir)
	putRange(t, s, 0, 60, 10)
	wantValues(t, snapshot, 50, 300)
	if err := snapshot.Put(t.Context(), key(0), nil); !errors.Is(err, ErrReadOnly) {
		t.Fatalf("Put: %v", err)
	}
}

func TestSnapshotLeavesOutAnUnfinishedCommit(t *testing.T) {
	s := mustOpen(t, newDir(t))
	putRange(t, s, 0, 5, 300)
	putRange(t, s, 5, 10, 300)
	dir := copyDir(t, s.dir, newDir(t))
	fault(func(b []byte) []byte { return b[:len(b)-400] }).apply(t, dir, firstLog)
	wantValues(t, mustSnapshot(t, dir), 5, 300)
}

func TestSnapshotInMidSwap(t *testing.T) {
	s := withSecrets(t, func(string) {})
	must(t, errors.Join(s.Close(), os.Rename(s.dir, s.dir+copySuffix)))
	wantValues(t, mustSnapshot(t, s.dir), 50, 300)
	if err := check(t, filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("with no store: %v", err)
	}
}

func TestSnapshotBesideWritesAndScrubs(t *testing.T) {
	ctx, s := t.Context(), withSecrets(t, func(string) {})
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := 50; i < 80; i++ {
			if err := errors.Join(s.Put(ctx, key(i), value(i, 300)), s.Scrub(ctx)); err != nil {
				t.Error(err)
			}
		}
	})
	for range 300 {
		snapshot, n := mustSnapshot(t, s.dir), 0
		for entry, err := range datastore.QueryIter(ctx, snapshot, query.Query{}) {
			if err != nil || !bytes.Equal(entry.Value, value(n, 300)) {
				t.Fatalf("value %d is wrong: %v", n, err)
			}
			n++
		}
		if n < 50 {
			t.Fatalf("got only %d values", n)
		}
	}
}
