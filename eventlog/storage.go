package eventlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// FormatVersion numbers the layout of keys and values in the datastore.
const FormatVersion = 1

// Why a store cannot be used.
var (
	ErrNewerFormat  = errors.New("the store was written by a newer Factmesh")
	ErrOtherNetwork = errors.New("the store belongs to another network")
	ErrDamaged      = errors.New("a stored delta is damaged")
)

var (
	formatKey  = datastore.RawKey("/format")
	recordsKey = datastore.RawKey("/d")
)

// Seq is the place of a record in the store.
type Seq uint64

func (s Seq) key() datastore.Key { return datastore.RawKey(fmt.Sprintf("/d/%010x", uint64(s))) }

// Storage keeps deltas durably. Read may be called at any time; the other
// methods need one caller at a time.
type Storage struct {
	store   datastore.Batching
	network delta.ID
	next    Seq
	// litter is past every record that a failed append may have left.
	litter Seq
}

// OpenStorage claims an empty store for network, or checks that a used one is
// that network's and in a format it knows. Scan it before the first Append.
func OpenStorage(ctx context.Context, store datastore.Batching, network delta.ID) (*Storage, error) {
	want := fmt.Sprintf("%d %s", FormatVersion, network)
	found, err := store.Get(ctx, formatKey)
	if errors.Is(err, datastore.ErrNotFound) {
		found = []byte(want)
		if err = store.Put(ctx, formatKey, found); err == nil {
			err = store.Sync(ctx, formatKey)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	var version int
	if _, err := fmt.Sscanf(string(found), "%d", &version); err == nil && version > FormatVersion {
		return nil, fmt.Errorf("%w (format %d; this one reads %d): upgrade to open it", ErrNewerFormat, version, FormatVersion)
	}
	if string(found) != want {
		return nil, fmt.Errorf("%w than these keys: put the matching keys back, or use an empty store", ErrOtherNetwork)
	}
	return &Storage{store: store, network: network}, nil
}

// Claimed reports whether a log was ever opened in store.
func Claimed(ctx context.Context, store datastore.Batching) (bool, error) {
	return store.Has(ctx, formatKey)
}

// Release lets another network claim a store that holds no delta.
func Release(ctx context.Context, store datastore.Batching) error {
	return store.Delete(ctx, formatKey)
}

// Scan yields every record in the order it was stored. It goes on after an
// ErrDamaged, which comes with the record's Seq, and stops at any other error.
func (s *Storage) Scan(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		all := query.Query{Prefix: recordsKey.String(), Orders: []query.Order{query.OrderByKey{}}}
		for entry, err := range datastore.QueryIter(ctx, s.store, all) {
			if err != nil {
				yield(Record{}, fmt.Errorf("read the log: %w", err))
				return
			}
			n, err := strconv.ParseUint(entry.Key[len("/d/"):], 16, 40)
			if err != nil {
				yield(Record{}, fmt.Errorf("read the log: unexpected key %q", entry.Key))
				return
			}
			s.next = max(s.next, Seq(n)+1)
			if !yield(decodeRecord(Seq(n), entry.Value, s.network)) {
				return
			}
		}
	}
}

// Append stores deltas with one sync, and returns once all are on disk. After
// an error any of them may be there: later appends write over those, and one
// that is left turns up in Scan.
func (s *Storage) Append(ctx context.Context, deltas []delta.Verified, now time.Time) ([]Record, error) {
	records := make([]Record, len(deltas))
	for i, v := range deltas {
		records[i] = Record{v.Delta(), s.next + Seq(i), now.UTC().Truncate(time.Millisecond)}
	}
	if err := s.put(ctx, records); err != nil {
		s.litter = max(s.litter, s.next+Seq(len(deltas)))
		return nil, fmt.Errorf("write to the log: %w", err)
	}
	s.next += Seq(len(deltas))
	return records, nil
}

// Replace writes other copies of deltas over their records. After an error each
// record holds one copy or the other. It also deletes what failed appends have
// left, which may be further copies.
func (s *Storage) Replace(ctx context.Context, records []Record) error {
	for seq := s.next; seq < s.litter; seq++ {
		if err := s.Discard(ctx, seq); err != nil {
			return fmt.Errorf("delete a record that a failed write left: %w", err)
		}
	}
	if err := s.put(ctx, records); err != nil {
		return fmt.Errorf("write over records of the log: %w", err)
	}
	return nil
}

func (s *Storage) put(ctx context.Context, records []Record) error {
	if len(records) == 1 { // A batch would only add latency.
		if err := s.store.Put(ctx, records[0].Seq.key(), records[0].encode(s.network)); err != nil {
			return err
		}
		return s.store.Sync(ctx, recordsKey)
	}
	batch, err := s.store.Batch(ctx)
	if err != nil {
		return err
	}
	for _, r := range records {
		if err := batch.Put(ctx, r.Seq.key(), r.encode(s.network)); err != nil {
			return err
		}
	}
	if err := batch.Commit(ctx); err != nil {
		return err
	}
	return s.store.Sync(ctx, recordsKey)
}

// Read returns the record at seq.
func (s *Storage) Read(ctx context.Context, seq Seq) (Record, error) {
	value, err := s.store.Get(ctx, seq.key())
	if err != nil {
		return Record{}, fmt.Errorf("read record %d of the log: %w", seq, err)
	}
	return decodeRecord(seq, value, s.network)
}

// NoteKey returns where the note of that name is kept.
func NoteKey(name string) datastore.Key { return datastore.RawKey("/n/" + name) }

// Note returns what SetNote kept under name, or nil.
func (s *Storage) Note(ctx context.Context, name string) ([]byte, error) {
	value, err := s.store.Get(ctx, NoteKey(name))
	if errors.Is(err, datastore.ErrNotFound) {
		return nil, nil
	}
	return value, err
}

// SetNote durably keeps a small value of this peer's own beside the log. A nil
// value deletes it.
func (s *Storage) SetNote(ctx context.Context, name string, value []byte) (err error) {
	if value == nil {
		err = s.store.Delete(ctx, NoteKey(name))
	} else {
		err = s.store.Put(ctx, NoteKey(name), value)
	}
	return errors.Join(err, s.store.Sync(ctx, NoteKey(name)))
}

// Discard deletes a record that the graph does not use.
func (s *Storage) Discard(ctx context.Context, seq Seq) error {
	return s.store.Delete(ctx, seq.key())
}
