package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/namespace"

	"github.com/factmesh/factmesh/internal/diskstore"
	"github.com/factmesh/factmesh/internal/durable"
	"github.com/factmesh/factmesh/internal/replica"
)

// What a peer's directory holds.
const (
	lockFile     = "lock"
	keysFile     = "keys.json"
	founderFile  = "founder.key"
	addrsFile    = "addresses.json"
	refusalsFile = "refusals.json"
	logDir       = "log"
)

// home is where a peer keeps its log, and a few small files beside it.
type home struct {
	// dir is empty if the files are kept in store.
	dir   string
	store datastore.Batching
	lock  *flock.Flock
	disk  *diskstore.Store // nil if the store is the program's
}

// lockHome takes the directory for this process. The caller then opens the store.
func lockHome(dir string, o *options) (*home, error) {
	h := &home{dir: dir}
	if o.store != nil {
		h.store = namespace.Wrap(o.store, datastore.NewKey("factmesh"))
	}
	if dir == "" {
		if o.store == nil {
			return nil, errors.New("no directory was given: name one, or pass WithDatastore")
		}
		return h, nil
	}
	if _, err := os.Stat(filepath.Join(dir, keysFile)); errors.Is(err, fs.ErrNotExist) && o.mustExist {
		return nil, noPeer(dir)
	}
	if err := durable.MakeDir(dir); err != nil {
		return nil, err
	}
	h.lock = flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o600))
	switch ok, err := h.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	case !ok:
		return nil, fmt.Errorf("%w: %s; stop that one, or use another directory", ErrLocked, dir)
	}
	return h, nil
}

func noPeer(dir string) error {
	return fmt.Errorf("%w %s: found a network there, or join one with a ticket", ErrNoPeer, dir)
}

func (h *home) openStore(o *options) (err error) {
	if h.store != nil {
		return nil
	}
	if h.disk, err = diskstore.Open(filepath.Join(h.dir, logDir), o.logger, replica.SeatKey); err != nil {
		return fmt.Errorf("open the log in %s: %w", h.dir, err)
	}
	h.store = h.disk
	return nil
}

func (h *home) damage() []diskstore.Damage {
	if h.disk == nil {
		return nil
	}
	return h.disk.Damage()
}

// logBytes leaves out a file that goes while it counts.
func (h *home) logBytes() (total int64) {
	files, _ := os.ReadDir(filepath.Join(h.dir, logDir))
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}

// Dir returns the directory given to Open.
func (p *Peer) Dir() string { return p.home.dir }

// load reads the named JSON file into v, and reports whether it exists.
func (h *home) load(name string, v any) (found bool, err error) {
	var data []byte
	if h.dir == "" {
		data, err = h.store.Get(context.Background(), datastore.NewKey(name))
	} else {
		data, err = os.ReadFile(filepath.Join(h.dir, name))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, datastore.ErrNotFound) {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return true, fmt.Errorf("read %s: %w", filepath.Join(h.dir, name), err)
	}
	return true, nil
}

// save replaces the named file, and returns once that is on disk.
func (h *home) save(name string, v any) error {
	data, err := json.Marshal(v)
	switch {
	case err != nil:
	case h.dir != "":
		err = durable.WriteFile(filepath.Join(h.dir, name), append(data, '\n'))
	default:
		ctx, key := context.Background(), datastore.NewKey(name)
		err = errors.Join(h.store.Put(ctx, key, data), h.store.Sync(ctx, key))
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", name, diskstore.MarkFull(err))
	}
	return nil
}

func (h *home) close() (err error) {
	if h.disk != nil {
		err = h.disk.Close()
	}
	if h.lock != nil {
		err = errors.Join(err, h.lock.Close())
	}
	return err
}
