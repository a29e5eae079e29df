package diskstore

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/ipfs/go-datastore"
)

// Badger keeps a short value in its tables as well as in its logs.
var secrets = [][]byte{[]byte("short secret"), bytes.Repeat([]byte("long secret "), 20)}

// A stepHook is a log handler that is called at each step of a scrub.
type stepHook struct {
	slog.Handler
	at func(step string)
}

func (stepHook) Enabled(context.Context, slog.Level) bool { return true }

func (h stepHook) Handle(_ context.Context, r slog.Record) error {
	if r.Message == "scrub" {
		r.Attrs(func(a slog.Attr) bool { h.at(a.Value.String()); return false })
	}
	return nil
}

// withSecrets returns a store of 50 values whose files also hold dead secrets.
func withSecrets(t *testing.T, at func(step string)) *Store {
	t.Helper()
	ctx, dir := t.Context(), newDir(t)
	s := mustOpen(t, dir)
	for i, secret := range secrets {
		must(t, errors.Join(s.Put(ctx, key(i), secret), s.Put(ctx, key(1000+i), secret)))
	}
	must(t, s.Close())
	s, err := Open(dir, slog.New(stepHook{slog.DiscardHandler, at}))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	putRange(t, s, 0, 50, 300)
	must(t, errors.Join(s.Delete(ctx, key(1000)), s.Delete(ctx, key(1001))))
	if len(filesWithSecrets(t, s)) < 2 {
		t.Fatal("the secrets are not in a log and a table to begin with")
	}
	return s
}

func filesWithSecrets(t *testing.T, s *Store) (paths []string) {
	t.Helper()
	must(t, filepath.WalkDir(filepath.Dir(s.dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		b, err := os.ReadFile(path)
		if slices.ContainsFunc(secrets, func(secret []byte) bool { return bytes.Contains(b, secret) }) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func wantNoLeftovers(t *testing.T, s *Store) {
	t.Helper()
	if left, _ := filepath.Glob(s.dir + ".*"); !slices.Equal(left, []string{s.dir + ".lock"}) {
		t.Fatalf("beside the store: %v", left)
	}
	wantNoDamage(t, s)
}

func wantScrubbed(t *testing.T, s *Store) {
	t.Helper()
	if paths := filesWithSecrets(t, s); len(paths) > 0 {
		t.Fatalf("secrets are left in %v", paths)
	}
	wantNoLeftovers(t, s)
}

func TestScrubKeepsWhatChangesMeanwhile(t *testing.T) {
	var s *Store
	s = withSecrets(t, func(step string) {
		if step == "copied" {
			must(t, s.Delete(t.Context(), key(7)))
			putRange(t, s, 49, 60, 300)
		}
	})
	must(t, s.Put(t.Context(), key(49), []byte("replaced during the scrub")))
	must(t, s.Scrub(t.Context()))
	wantScrubbed(t, s)
	wantValues(t, s, 60, 300, 7)
	must(t, s.Close())
	wantValues(t, mustOpen(t, s.dir), 60, 300, 7)
}

func TestScrubBesideReadersAndWriters(t *testing.T) {
	ctx, s := t.Context(), withSecrets(t, func(string) {})
	var others sync.WaitGroup
	for w := range 3 {
		others.Go(func() {
			for i := 50 + w; i < 650; i += 3 {
				err := errors.Join(s.Put(ctx, key(i), nil), s.Put(ctx, key(i), value(i, 300)))
				if got, getErr := s.Get(ctx, key(i)); err != nil || !bytes.Equal(got, value(i, 300)) {
					t.Errorf("value %d: %v, %v", i, err, getErr)
					return
				}
			}
		})
	}
	for range 8 {
		must(t, s.Scrub(ctx))
	}
	others.Wait()
	wantValues(t, s, 650, 300)
	wantScrubbed(t, s)
}

func TestScrubSurvivesACrashAtEachStep(t *testing.T) {
	var s *Store
	crashes := map[string]string{}
	s = withSecrets(t, func(step string) {
		crashes[step] = t.TempDir()
		must(t, os.CopyFS(crashes[step], os.DirFS(filepath.Dir(s.dir))))
	})
	must(t, s.Scrub(t.Context()))
	for step, scrubbed := range map[string]bool{"copied": false, "complete": false, "retired": true, "swapped": true} {
		t.Run(step, func(t *testing.T) {
			s := mustOpen(t, filepath.Join(crashes[step], "log"))
			wantValues(t, s, 50, 300)
			wantNoLeftovers(t, s)
			if !scrubbed {
				must(t, s.Scrub(t.Context()))
			}
			wantScrubbed(t, s)
		})
	}
}

func TestScrubIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := withSecrets(t, func(string) { cancel() })
	if err := s.Scrub(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	wantNoLeftovers(t, s)
	putRange(t, s, 50, 51, 300)
	wantValues(t, s, 51, 300)
}

func TestScrubOfAClosedStore(t *testing.T) {
	var s *Store
	s = withSecrets(t, func(string) { must(t, s.stop()) })
	for range 2 {
		if err := s.Scrub(t.Context()); !errors.Is(err, ErrClosed) {
			t.Fatalf("got %v", err)
		}
		wantNoLeftovers(t, s)
	}
}

func TestScrubOfAnEmptiedStore(t *testing.T) {
	ctx, k := t.Context(), datastore.NewKey("/only")
	s := mustOpen(t, newDir(t))
	must(t, errors.Join(s.Put(ctx, k, secrets[0]), s.Delete(ctx, k), s.Scrub(ctx)))
	wantScrubbed(t, s)
	putRange(t, s, 0, 1, 300)
	wantValues(t, s, 1, 300)
}
