package virtual

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
)

// What a faulty disk returns.
var (
	ErrFull = errors.New("the disk is full")
	ErrIO   = errors.New("input/output error")
	ErrOff  = errors.New("the power failed")
)

// Disk is a datastore that keeps only what was synced, and whose batches are not
// atomic: the least that the log may assume.
type Disk struct {
	// Full fails every write.
	Full bool
	// Errors is the chance that a read, a write or a sync fails.
	Errors float64
	// Doomed cuts the power during the next sync.
	Doomed bool

	dice     *rand.Rand
	off      bool
	visible  files
	synced   files
	unsynced []change
	// tap, if set, gets a copy of every value written.
	tap files
}

type files map[string][]byte

// change is a put, or with no value a delete.
type change struct {
	key   string
	value []byte
}

func (f files) apply(c change) {
	if c.value == nil {
		delete(f, c.key)
	} else {
		f[c.key] = c.value
	}
}

func newDisk(dice *rand.Rand) *Disk { return &Disk{dice: dice, visible: files{}, synced: files{}} }

// load replaces all that the disk holds.
func (d *Disk) load(f files) {
	d.visible, d.synced, d.unsynced = files{}, files{}, nil
	maps.Copy(d.visible, f)
	maps.Copy(d.synced, f)
}

// crash keeps a random part of what was not synced.
func (d *Disk) crash() {
	for _, c := range d.unsynced {
		if d.dice.IntN(2) == 0 {
			d.synced.apply(c)
		}
	}
	d.load(d.synced)
	d.off, d.Doomed = false, false
}

func (d *Disk) fault() error {
	switch {
	case d.off:
		return ErrOff
	case d.Errors > 0 && d.dice.Float64() < d.Errors:
		return ErrIO
	}
	return nil
}

func (d *Disk) write(c change) error {
	if err := d.fault(); err != nil {
		return err
	}
	if d.Full {
		return ErrFull
	}
	d.visible.apply(c)
	d.unsynced = append(d.unsynced, c)
	if d.tap != nil {
		d.tap.apply(c)
	}
	return nil
}

// Put implements datastore.Batching.
func (d *Disk) Put(_ context.Context, key datastore.Key, value []byte) error {
	return d.write(change{key.String(), append([]byte{}, value...)})
}

// Delete implements datastore.Batching.
func (d *Disk) Delete(_ context.Context, key datastore.Key) error {
	return d.write(change{key: key.String()})
}

// Sync implements datastore.Batching.
func (d *Disk) Sync(context.Context, datastore.Key) error {
	d.off = d.off || d.Doomed
	if err := d.fault(); err != nil {
		return err
	}
	for _, c := range d.unsynced {
		d.synced.apply(c)
	}
	d.unsynced = nil
	return nil
}

// Get implements datastore.Batching.
func (d *Disk) Get(_ context.Context, key datastore.Key) ([]byte, error) {
	if err := d.fault(); err != nil {
		return nil, err
	}
	if value, ok := d.visible[key.String()]; ok {
		return value, nil
	}
	return nil, datastore.ErrNotFound
}

// Has implements datastore.Batching.
func (d *Disk) Has(ctx context.Context, key datastore.Key) (bool, error) {
	return datastore.GetBackedHas(ctx, d, key)
}

// GetSize implements datastore.Batching.
func (d *Disk) GetSize(ctx context.Context, key datastore.Key) (int, error) {
	return datastore.GetBackedSize(ctx, d, key)
}

// Query implements datastore.Batching. With no order asked for it orders by key.
func (d *Disk) Query(_ context.Context, q query.Query) (query.Results, error) {
	if err := d.fault(); err != nil {
		return nil, err
	}
	entries := make([]query.Entry, 0, len(d.visible))
	for key, value := range d.visible {
		entries = append(entries, query.Entry{Key: key, Value: value, Size: len(value)})
	}
	query.Sort(q.Orders, entries)
	q.Orders = nil // The library would sort in a goroutine.
	return query.NaiveQueryApply(q, query.ResultsWithEntries(q, entries)), nil
}

// Batch implements datastore.Batching.
func (d *Disk) Batch(context.Context) (datastore.Batch, error) { return batch{d}, nil }

// Close implements datastore.Batching.
func (d *Disk) Close() error { return nil }

// batch writes straight through.
type batch struct{ *Disk }

func (batch) Commit(context.Context) error { return nil }
