package diskstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/internal/durable"
	"github.com/factmesh/factmesh/internal/limits"
)

// A Store is a datastore in one folder. It is safe for concurrent use; writes
// take turns, and reads do not wait for their fsync.
type Store struct {
	dir    string
	logger *slog.Logger
	lock   *flock.Flock

	scrubbing sync.Mutex // held for a Scrub; taken before writing

	writing sync.Mutex                 // held for a write or Close; taken before mu
	changed map[datastore.Key]struct{} // keys that a running Scrub must copy again, or nil

	mu     sync.RWMutex // held to read the engine; changing it takes writing too
	engine *engine
	down   error // why engine is nil
}

var _ datastore.Batching = (*Store)(nil)

// Open opens the store in dir, or creates it. A damaged store is set aside and
// salvaged, which needs room for a second copy; see [Store.Damage]. A nil
// logger discards. The perishable keys, whose earlier values would do harm, are
// not salvaged.
func Open(dir string, logger *slog.Logger, perishable ...datastore.Key) (*Store, error) {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	s, err := open(dir, logger, perishable)
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", dir, MarkFull(err))
	}
	return s, nil
}

func open(dir string, logger *slog.Logger, perishable []datastore.Key) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := durable.MakeDir(filepath.Dir(dir)); err != nil {
		return nil, err
	}
	s := &Store{dir: dir, logger: logger, lock: flock.New(dir + ".lock")}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrLocked
	}
	if err := s.start(perishable); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	return s, nil
}

func (s *Store) start(perishable []datastore.Key) error {
	if err := settle(s.dir); err != nil {
		return err
	}
	if err := durable.MakeDir(s.dir); err != nil {
		return err
	}
	found, err := surveyStore(s.dir, everyLog)
	if err != nil {
		return err
	}
	if found.cause != "" {
		if err := salvage(found, s.logger, perishable); err != nil {
			return fmt.Errorf("%s, and salvage failed: %w", found.cause, err)
		}
		return s.restart()
	}
	if s.engine, err = startEngine(found, s.logger); err != nil {
		return err
	}
	if found.looseTables > limits.StoreLooseTables {
		s.engine.mergeTables()
	}
	return nil
}

// restart replaces the engine, if any, with one that knows the files as they
// now are.
func (s *Store) restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropEngine()
	return s.resume()
}

// dropEngine closes the engine, if any. A failure costs nothing, as the value
// logs hold every write. The caller holds mu, and calls resume before it lets go.
func (s *Store) dropEngine() {
	if s.engine == nil {
		return
	}
	if err := s.engine.close(); err != nil {
		s.logger.Debug("closing the store's engine", "error", err)
	}
	s.engine = nil
}

func (s *Store) resume() error {
	var found *survey
	err := adoptCopy(s.dir)
	if err == nil {
		found, err = surveyStore(s.dir, pastHead)
	}
	if err == nil {
		err = found.err()
	}
	if err == nil {
		s.engine, err = startEngine(found, s.logger)
	}
	s.down = err
	return err
}

// ready makes sure that the engine may be written. The caller holds writing.
func (s *Store) ready() error {
	if errors.Is(s.down, ErrClosed) {
		return ErrClosed
	}
	if s.engine == nil || s.engine.failed.Load() {
		return s.restart()
	}
	return nil
}

// Close releases the store, and ends a running Scrub. It works on a full disk,
// and more than once.
func (s *Store) Close() error {
	err := s.stop()
	s.scrubbing.Lock()
	defer s.scrubbing.Unlock()
	return errors.Join(err, s.lock.Unlock())
}

func (s *Store) stop() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.engine != nil {
		err = s.engine.close()
	}
	s.engine, s.down = nil, ErrClosed
	return err
}

// read runs fn while the engine cannot be replaced or closed.
func read[T any](s *Store, fn func(*engine) (T, error)) (T, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.engine == nil {
		var none T
		return none, s.down
	}
	return fn(s.engine)
}

// Get returns the value of key, or datastore.ErrNotFound. A value that has been
// damaged since Open gives another error.
func (s *Store) Get(ctx context.Context, key datastore.Key) ([]byte, error) {
	return read(s, func(e *engine) ([]byte, error) { return e.store.Get(ctx, key) })
}

// Has reports whether key has a value.
func (s *Store) Has(ctx context.Context, key datastore.Key) (bool, error) {
	return read(s, func(e *engine) (bool, error) { return e.store.Has(ctx, key) })
}

// GetSize returns the length of the value of key, or datastore.ErrNotFound.
func (s *Store) GetSize(ctx context.Context, key datastore.Key) (int, error) {
	return read(s, func(e *engine) (int, error) { return e.store.GetSize(ctx, key) })
}

// Sync has nothing to do, since every write is on disk when it returns.
func (s *Store) Sync(context.Context, datastore.Key) error {
	_, err := read(s, func(*engine) (struct{}, error) { return struct{}{}, nil })
	return err
}

// Put stores value under key, and returns once it is on disk.
func (s *Store) Put(ctx context.Context, key datastore.Key, value []byte) error {
	return s.write(ctx, []change{{key: key, value: value}})
}

// Delete removes key, and returns once that is on disk.
func (s *Store) Delete(ctx context.Context, key datastore.Key) error {
	return s.write(ctx, []change{{key: key, delete: true}})
}

func (s *Store) write(ctx context.Context, changes []change) error {
	for _, c := range changes {
		if n := len(c.key.String()); n > limits.StoreKeyBytes || len(c.value) > limits.StoreLogBytes {
			return fmt.Errorf("a key of %d bytes with a value of %d is %w: the limits are %d and %d",
				n, len(c.value), ErrTooLarge, limits.StoreKeyBytes, limits.StoreLogBytes)
		}
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if errors.Is(s.down, ErrClosed) {
		return ErrClosed
	}
	if s.changed != nil {
		for _, c := range changes {
			s.changed[c.key] = struct{}{}
		}
	}
	var err error
	for len(changes) > 0 && err == nil {
		if err = s.ready(); err == nil {
			changes, err = s.engine.commit(ctx, changes)
		}
	}
	return MarkFull(err)
}

// Batch returns a group of writes that share as few fsyncs as they can. It is
// not atomic: a failed or interrupted Commit may have stored its first writes.
// It keeps the values that it is given, without copying, until Commit.
func (s *Store) Batch(context.Context) (datastore.Batch, error) {
	return &batch{store: s}, nil
}

type batch struct {
	store   *Store
	changes []change
}

func (b *batch) Put(_ context.Context, key datastore.Key, value []byte) error {
	b.changes = append(b.changes, change{key: key, value: value})
	return nil
}

func (b *batch) Delete(_ context.Context, key datastore.Key) error {
	b.changes = append(b.changes, change{key: key, delete: true})
	return nil
}

func (b *batch) Commit(ctx context.Context) error {
	if err := b.store.write(ctx, b.changes); err != nil {
		return err
	}
	b.changes = nil
	return nil
}
