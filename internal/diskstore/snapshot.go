package diskstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/factmesh/factmesh/internal/limits"
)

var errReplaced = errors.New("its files keep being replaced, as by an erasure: try again when that is done")

// A Snapshot is a store as it was at one moment, with every write that had
// returned by then. It takes no lock and changes no file, so the store may be
// open in any process. It keeps the value logs open, which lets it outlive a
// Scrub, and holds the keys in memory.
type Snapshot struct {
	// Err is the first damage in the store's files: it is ErrDamaged, and names
	// the file and, in a value log, the offset. The snapshot then has the intact
	// values. A torn tail is not damage.
	Err error
	// Earlier is what [Store.Damage] returns.
	Earlier []Damage

	logs   map[int]*os.File
	values map[string]extent
}

var _ datastore.Batching = (*Snapshot)(nil)

// An extent is where a record lies.
type extent struct {
	position
	size int64
}

// OpenSnapshot reads and checks every file of the store in dir. If there is no
// store the error is fs.ErrNotExist.
func OpenSnapshot(ctx context.Context, dir string) (*Snapshot, error) {
	// To a reader, a store that is merging its tables or cutting a torn tail can
	// look broken for a moment. Only what is found twice running is believed.
	var last error
	for range limits.StoreSnapshotTries {
		s := &Snapshot{logs: map[int]*os.File{}, values: map[string]extent{}}
		err := s.load(ctx, filepath.Clean(dir))
		found := errors.Join(err, s.Err)
		believed := found == nil || last != nil && last.Error() == found.Error() && !errors.Is(err, errReplaced)
		if believed && err == nil {
			return s, nil
		}
		_ = s.Close() // The files were only read.
		if last = found; believed {
			break
		}
	}
	return nil, fmt.Errorf("read store %s: %w", dir, last)
}

func (s *Snapshot) load(ctx context.Context, dir string) (err error) {
	if s.Earlier, err = listDamage(dir); err != nil {
		return err
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(dir + copySuffix); err == nil {
			dir += copySuffix // in mid-swap, so the copy is complete
		}
	}
	found := &survey{dir: dir}
	logs, err := s.openLogs(found)
	if err != nil {
		return err
	}
	err = found.readLogs(logs, everyLog, func(log int, from int64, visit func(record) error) (logScan, error) {
		if err := ctx.Err(); err != nil {
			return logScan{}, err
		}
		return s.index(log, from, visit)
	})
	s.Err = found.err()
	return err
}

// openLogs opens the value logs, and makes sure that they and the index that
// the survey has read are of one store.
func (s *Snapshot) openLogs(found *survey) (logs []int, err error) {
	folder, err := os.Open(found.dir) // While it is open, no other can take its identity.
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	before, err := folder.Stat()
	if err != nil {
		return nil, err
	}
	logs, err = found.list()
	for i := 0; i < len(logs) && err == nil; i++ {
		s.logs[logs[i]], err = os.Open(filepath.Join(found.dir, logName(logs[i])))
	}
	if after, err := os.Stat(found.dir); err != nil || !os.SameFile(before, after) {
		return nil, errReplaced
	}
	return logs, err
}

// index scans a value log and applies its whole commits.
func (s *Snapshot) index(log int, from int64, visit func(record) error) (logScan, error) {
	type write struct {
		extent
		key    string
		delete bool
	}
	var writes []write
	found, err := scanOpenFile(s.logs[log], from, func(rec record) error {
		writes = append(writes, write{extent{position{log, rec.offset}, rec.size}, string(rec.key), rec.meta&metaDelete != 0})
		return visit(rec)
	})
	for _, w := range writes {
		switch {
		case w.offset >= found.committed:
		case w.delete:
			delete(s.values, w.key)
		default:
			s.values[w.key] = w.extent
		}
	}
	return found, err
}

// Close releases the files.
func (s *Snapshot) Close() (err error) {
	for _, file := range s.logs {
		err = errors.Join(err, file.Close())
	}
	return err
}

// Get returns the value of key, or datastore.ErrNotFound.
func (s *Snapshot) Get(_ context.Context, key datastore.Key) ([]byte, error) {
	at, ok := s.values[key.String()]
	if !ok {
		return nil, datastore.ErrNotFound
	}
	reader := &scanner{file: s.logs[at.log], size: at.offset + at.size}
	rec, ok := reader.recordAt(at.offset)
	switch {
	case reader.err != nil:
		return nil, reader.err
	case !ok || string(rec.key) != key.String():
		return nil, fmt.Errorf("%w: %s changed at offset %d while it was being read", ErrDamaged, logName(at.log), at.offset)
	}
	return rec.value, nil
}

// Has reports whether key has a value.
func (s *Snapshot) Has(_ context.Context, key datastore.Key) (bool, error) {
	_, ok := s.values[key.String()]
	return ok, nil
}

// GetSize returns the length of the value of key, or datastore.ErrNotFound.
func (s *Snapshot) GetSize(ctx context.Context, key datastore.Key) (int, error) {
	return datastore.GetBackedSize(ctx, s, key)
}

// Query streams the entries that match q, as [Store.Query] does.
func (s *Snapshot) Query(ctx context.Context, q query.Query) (query.Results, error) {
	prefix := keyPrefix(q)
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(s.values)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	return finishQuery(q, func() (query.Result, bool) {
		if len(keys) == 0 {
			return query.Result{}, false
		}
		key := keys[0]
		value, err := s.Get(ctx, datastore.RawKey(key))
		if keys, err = keys[1:], errors.Join(err, ctx.Err()); err != nil {
			keys = nil
		}
		return query.Result{Key: key, Value: value, Size: len(value), Error: err}, true
	}), nil
}

// Put fails with ErrReadOnly.
func (*Snapshot) Put(context.Context, datastore.Key, []byte) error { return ErrReadOnly }

// Delete fails with ErrReadOnly.
func (*Snapshot) Delete(context.Context, datastore.Key) error { return ErrReadOnly }

// Batch fails with ErrReadOnly.
func (*Snapshot) Batch(context.Context) (datastore.Batch, error) { return nil, ErrReadOnly }

// Sync has nothing to do.
func (*Snapshot) Sync(context.Context, datastore.Key) error { return nil }
