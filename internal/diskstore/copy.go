package diskstore

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"github.com/factmesh/factmesh/internal/durable"
	"github.com/factmesh/factmesh/internal/limits"
)

// Salvage and Scrub both replace a store with a copy. The store leaves its
// place only when the copy is complete, so after a crash at any step the
// folders themselves say which of the two to keep.
const (
	copySuffix    = ".copy"
	retiredSuffix = ".retired" // a scrubbed store on its way out
)

// A storeCopy is a fresh store that is being filled.
type storeCopy struct {
	store   *Store
	pending []change
	size    int
}

// newCopy begins a copy beside the store in dir. The caller stops its store.
func newCopy(dir string, logger *slog.Logger) (*storeCopy, error) {
	to := &Store{dir: dir + copySuffix, logger: logger}
	if err := durable.MakeDir(to.dir); err != nil {
		return nil, err
	}
	return &storeCopy{store: to}, to.restart()
}

// add queues a change, and keeps its value until the next flush.
func (c *storeCopy) add(ctx context.Context, ch change) error {
	c.pending = append(c.pending, ch)
	if c.size += indexEntryBytes + len(ch.value); c.size < limits.StoreCopyBytes {
		return nil
	}
	return c.flush(ctx)
}

func (c *storeCopy) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	changes := c.pending
	c.pending, c.size = nil, 0
	return c.store.write(ctx, changes)
}

// settle leaves one store in dir, and neither a copy nor a retired one beside it.
func settle(dir string) error {
	if err := adoptCopy(dir); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(dir+copySuffix), os.RemoveAll(dir+retiredSuffix))
}

// adoptCopy moves the copy to dir if the store has left that place.
func adoptCopy(dir string) error {
	if _, err := os.Stat(dir + copySuffix); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return nil
	}
	if err == nil {
		err = os.Remove(dir) // made anew by the caller since the crash
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.Rename(dir+copySuffix, dir)
}
