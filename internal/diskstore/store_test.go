package diskstore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/factmesh/factmesh/internal/limits"
)

func key(i int) datastore.Key { return datastore.RawKey(fmt.Sprintf("/d/%08x", i)) }

// value returns bytes that depend only on i and size.
func value(i, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16)}).Read(b)
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDir(t testing.TB) string { return filepath.Join(t.TempDir(), "log") }

func mustOpen(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir, nil)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// putRange stores the values from up to to in one batch.
func putRange(t testing.TB, s *Store, from, to, size int) {
	t.Helper()
	b, err := s.Batch(t.Context())
	must(t, err)
	for i := from; i < to; i++ {
		must(t, b.Put(t.Context(), key(i), value(i, size)))
	}
	must(t, b.Commit(t.Context()))
}

// wantValues checks that s holds exactly the values below n but the lost ones.
func wantValues(t *testing.T, s datastore.Read, n, size int, lost ...int) {
	t.Helper()
	results, err := s.Query(t.Context(), query.Query{Prefix: "/d", Orders: []query.Order{query.OrderByKey{}}})
	must(t, err)
	for i := range n {
		if slices.Contains(lost, i) {
			continue
		}
		r, _ := results.NextSync()
		if r.Key != key(i).String() || !bytes.Equal(r.Value, value(i, size)) {
			t.Fatalf("got %q with %d bytes and error %v, want the value of %s", r.Key, len(r.Value), r.Error, key(i))
		}
	}
	if r, more := results.NextSync(); more {
		t.Fatalf("got %q and error %v after the last value", r.Key, r.Error)
	}
}

func wantNoDamage(t *testing.T, s *Store) {
	t.Helper()
	if d := s.Damage(); len(d) > 0 {
		t.Fatal(d)
	}
	must(t, check(t, s.dir))
}

func TestAgreesWithAMap(t *testing.T) {
	ctx, dir, random := t.Context(), newDir(t), rand.New(rand.NewPCG(1, 2))
	model := map[string][]byte{}
	for range 4 {
		s := mustOpen(t, dir)
		for i := range 50 {
			k := key(random.IntN(30))
			if random.IntN(4) == 0 {
				must(t, s.Delete(ctx, k))
				delete(model, k.String())
				if _, err := s.Get(ctx, k); !errors.Is(err, datastore.ErrNotFound) {
					t.Fatalf("Get after Delete: %v", err)
				}
				continue
			}
			v := value(i, []int{0, 5, 300, 100_000}[random.IntN(4)])
			must(t, s.Put(ctx, k, v))
			model[k.String()] = v
			if size, err := s.GetSize(ctx, k); size != len(v) {
				t.Fatalf("GetSize = %d, %v, want %d", size, err, len(v))
			}
		}
		must(t, s.Put(ctx, datastore.NewKey("/dx"), []byte("outside the prefix")))
		got := map[string][]byte{}
		for entry, err := range datastore.QueryIter(ctx, s, query.Query{Prefix: "/d"}) {
			must(t, err)
			got[entry.Key] = entry.Value
		}
		if !maps.EqualFunc(got, model, bytes.Equal) {
			t.Fatalf("got keys %v, or wrong values; want %v", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(model)))
		}
		must(t, s.Close())
	}
}

func TestRefusals(t *testing.T) {
	ctx, dir := t.Context(), newDir(t)
	s := mustOpen(t, dir)
	putRange(t, s, 0, 3, 300)
	if _, err := Open(dir, nil); !errors.Is(err, ErrLocked) {
		t.Errorf("second Open: %v", err)
	}
	if err := s.Put(ctx, key(3), make([]byte, limits.StoreLogBytes+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("oversized Put: %v", err)
	}
	results, err := s.Query(ctx, query.Query{})
	must(t, err)
	results.NextSync() // left open, which must not block Close
	must(t, s.Close())
	_, getErr := s.Get(ctx, key(0))
	for _, err := range []error{getErr, s.Put(ctx, key(3), nil), s.Sync(ctx, key(0))} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}

	manifest := filepath.Join(dir, "MANIFEST")
	must(t, errors.Join(os.Rename(manifest, manifest+".away"), os.Mkdir(manifest, 0o700)))
	if _, err := Open(dir, nil); err == nil || errors.Is(check(t, dir), ErrDamaged) {
		t.Errorf("a file that cannot be read passed for damage; Open: %v", err)
	}
	must(t, errors.Join(os.Remove(manifest), os.Rename(manifest+".away", manifest)))
	s = mustOpen(t, dir)
	wantValues(t, s, 3, 300)
	wantNoDamage(t, s)
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no permission bits")
	}
	root := filepath.Join(t.TempDir(), "new")
	s := mustOpen(t, filepath.Join(root, "log"))
	putRange(t, s, 0, 1, 300)
	must(t, s.Close())
	must(t, filepath.Walk(root, func(path string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestShortRunsLeaveFewTables(t *testing.T) {
	const runs = 2*limits.StoreLooseTables + 5
	dir := newDir(t)
	for i := range runs {
		s := mustOpen(t, dir)
		putRange(t, s, i, i+1, 300)
		must(t, s.Close())
	}
	if tables, _ := filepath.Glob(filepath.Join(dir, "*.sst")); len(tables) != 4 {
		t.Errorf("got %d tables, want one merged and three loose", len(tables))
	}
	s := mustOpen(t, dir)
	wantValues(t, s, runs, 300)
	wantNoDamage(t, s)
}

func TestReplayWritesNoTable(t *testing.T) {
	const n = 90_000 // more than one memtable
	dir := newDir(t)
	s := mustOpen(t, dir)
	manifest, err := os.ReadFile(filepath.Join(dir, "MANIFEST"))
	must(t, err)
	putRange(t, s, 0, n, 40)
	must(t, s.Close())
	// As after a crash that came before the first table was recorded.
	must(t, os.WriteFile(filepath.Join(dir, "MANIFEST"), manifest, 0o600))
	s = mustOpen(t, dir)
	wantValues(t, s, n, 40)
	if tables := s.engine.store.DB.Tables(false); len(tables) > 0 {
		t.Errorf("the replay wrote %d tables, which may split a commit", len(tables))
	}
}

func BenchmarkPut(b *testing.B) {
	s, v := mustOpen(b, newDir(b)), value(0, 300)
	for i := 0; b.Loop(); i++ {
		must(b, s.Put(b.Context(), key(i), v))
	}
}

// BenchmarkAppendAndSync is the floor under BenchmarkPut.
func BenchmarkAppendAndSync(b *testing.B) {
	file, err := os.Create(newDir(b))
	must(b, err)
	v := value(0, 300)
	for b.Loop() {
		_, err := file.Write(v)
		must(b, errors.Join(err, file.Sync()))
	}
	must(b, file.Close())
}

func BenchmarkBatchOf1000(b *testing.B) {
	s := mustOpen(b, newDir(b))
	for i := 0; b.Loop(); i += 1000 {
		putRange(b, s, i, i+1000, 300)
	}
}

func BenchmarkOpenPutClose(b *testing.B) {
	dir := newDir(b)
	for i := 0; b.Loop(); i++ {
		s, err := Open(dir, nil)
		must(b, err)
		must(b, errors.Join(s.Put(b.Context(), key(i), value(i, 300)), s.Close()))
	}
}

func BenchmarkMillion(b *testing.B) {
	const n, size = 1_000_000, 300
	dir := newDir(b)
	s := mustOpen(b, dir)
	for i := 0; i < n; i += 1000 {
		putRange(b, s, i, i+1000, size)
	}
	must(b, s.Close())
	b.Run("Open", func(b *testing.B) {
		for b.Loop() {
			s, err := Open(dir, nil)
			must(b, err)
			must(b, s.Close())
		}
		var total int64
		must(b, filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
			if err == nil {
				total += info.Size()
			}
			return err
		}))
		b.ReportMetric(float64(total)/n-size, "overhead-B/value")
	})
	b.Run("Query", func(b *testing.B) {
		s := mustOpen(b, dir)
		for b.Loop() {
			count := 0
			for _, err := range datastore.QueryIter(b.Context(), s, query.Query{Prefix: "/d"}) {
				if err == nil {
					count++
				}
			}
			if count != n {
				b.Fatalf("got %d values", count)
			}
		}
	})
}
