package diskstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/dgraph-io/badger"
	"github.com/dgraph-io/badger/options"
	"github.com/ipfs/go-datastore"
	dsbadger "github.com/ipfs/go-ds-badger"

	"github.com/factmesh/factmesh/internal/limits"
)

// indexEntryBytes bounds what a memtable spends on an entry besides its key
// and its node: a version, a value under Badger's 32-byte threshold or else a
// pointer, flags and padding.
const indexEntryBytes = 64

// An engine is one run of Badger, from its opening to its first failure.
type engine struct {
	// store is built by hand, as NewDatastore replaces the logger with one
	// that prints. It must therefore be closed through its DB.
	store  dsbadger.Datastore
	logger *slog.Logger
	runway runway
	// failed is set once any write has failed. Badger then no longer knows
	// where its files end: it can still be read, but must not be written.
	failed atomic.Bool
}

// startEngine opens a store that the survey found sound. It takes no room on
// disk, unless the store is new.
func startEngine(found *survey, logger *slog.Logger) (*engine, error) {
	if found.crashed {
		if err := cutTail(filepath.Join(found.dir, logName(found.end.log)), found.end.offset); err != nil {
			return nil, err
		}
	}
	e := &engine{logger: logger, runway: runway{dir: found.dir}}
	opt := badger.DefaultOptions(found.dir)
	opt.Logger, opt.EventLogging = e, false
	opt.BypassLockGuard = true // its lock file needs room, and comes too late for the survey
	// On macOS only DB.Sync reaches past the drive's cache.
	opt.SyncWrites = runtime.GOOS != "darwin"

	// Nothing is mapped, so that a file damaged under a running store can give
	// an error but no fault. Tables are checked only as they are loaded.
	opt.TableLoadingMode, opt.ValueLogLoadingMode = options.LoadToRAM, options.FileIO
	opt.VerifyValueChecksum = true
	opt.ValueLogFileSize, opt.ValueLogMaxEntries = limits.StoreLogBytes, math.MaxUint32

	// The replay has to fit one memtable. Otherwise Badger writes a table in
	// mid-commit and records the whole commit as indexed, and a second crash
	// loses the rest of it.
	opt.MaxTableSize = max(limits.StoreMemtableBytes, found.replayBytes)
	opt.NumMemtables, opt.LogRotatesToFlush = limits.StoreFlushQueue, limits.StoreLogsPerTable

	// Keys that only grow gain nothing from compaction in the background, and
	// a short run would never reach it. See mergeTables.
	opt.NumCompactors, opt.CompactL0OnClose = 0, false
	opt.NumLevelZeroTables, opt.NumLevelZeroTablesStall = 1, math.MaxInt
	opt.MaxLevels, opt.LevelOneSize = 2, math.MaxInt64

	var err error
	if e.store.DB, err = badger.Open(opt); err != nil {
		return nil, err
	}
	return e, nil
}

// cutTail drops a torn tail, and syncs what stays: it may have reached only
// the page cache, and is about to be read as stored.
func cutTail(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Sync(), file.Close())
}

// mergeTables rewrites the index as few tables. The store works without it, so
// a failure only marks the engine.
func (e *engine) mergeTables() {
	if err := e.store.DB.Flatten(1); err != nil {
		e.Errorf("merge tables: %v", err)
	}
}

// A change is one put or delete.
type change struct {
	key    datastore.Key
	value  []byte
	delete bool
}

// commit makes as many of the changes durable as fit one fsync, in order, and
// returns the others.
func (e *engine) commit(ctx context.Context, changes []change) ([]change, error) {
	txn, err := e.store.NewTransaction(ctx, false)
	if err != nil {
		return nil, err
	}
	defer txn.Discard(ctx)
	size := endRecordBytes(math.MaxUint32)
	for ; len(changes) > 0 && size < limits.StoreCommitBytes; changes = changes[1:] {
		c := changes[0]
		if c.delete {
			err = txn.Delete(ctx, c.key)
		} else {
			err = txn.Put(ctx, c.key, c.value)
		}
		if errors.Is(err, badger.ErrTxnTooBig) {
			break
		} else if err != nil {
			return nil, err
		}
		size += recordBytes(len(c.key.String()), len(c.value))
	}
	if err = txn.Commit(ctx); err == nil {
		err = e.store.DB.Sync()
	}
	if err != nil {
		e.failed.Store(true)
	} else if err := e.runway.spend(size); err != nil {
		e.logger.Debug("laying zeros after the value log", "error", err) // Writes are only slower.
	}
	return changes, err
}

func (e *engine) close() error { return e.store.DB.Close() }

// Errorf is the only place where Badger tells of a failure in the background.
//
// When it cannot write a table, its flusher reports here and tries again for
// ever, leaving a new file behind each second and blocking Close. Ending that
// goroutine is safe: it holds no lock at this point, its deferred call releases
// Close, and the next run rebuilds the table from the value log.
func (e *engine) Errorf(format string, args ...any) {
	e.failed.Store(true)
	e.Debugf(format, args...)
	if strings.HasPrefix(format, "Failure while flushing memtable") {
		runtime.Goexit()
	}
}

func (e *engine) Warningf(format string, args ...any) { e.Debugf(format, args...) }
func (e *engine) Infof(format string, args ...any)    { e.Debugf(format, args...) }

func (e *engine) Debugf(format string, args ...any) {
	e.logger.Debug("badger", "says", strings.TrimSpace(fmt.Sprintf(format, args...)))
}
