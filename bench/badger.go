package main

import (
	"bytes"
	"context"

	"github.com/ipfs/go-datastore"
	badger "github.com/ipfs/go-ds-badger"
)

// bareBadger is the store under Factmesh, with nothing on top.
type bareBadger struct{}

func (bareBadger) String() string { return "go-ds-badger: the defaults, which sync each put" }

func (bareBadger) start(_ context.Context, dir string, _ shape) (cluster, error) {
	store, err := badger.NewDatastore(dir, nil)
	return badgerStore{store}, err
}

// badgerStore is a cluster of one.
type badgerStore struct{ store *badger.Datastore }

func (b badgerStore) write(ctx context.Context, _, _ int, facts []fact) error {
	return putAll(ctx, b.store, facts)
}

func (b badgerStore) has(ctx context.Context, _ int, f fact) (bool, error) {
	value, err := b.store.Get(ctx, datastore.RawKey(f.path))
	return bytes.Equal(value, f.bytes), err
}

// holds has nothing to wait for: a put is readable once it returns.
func (badgerStore) holds(context.Context, int, int) (bool, error) { return true, nil }

func (b badgerStore) close() error { return b.store.Close() }

// putAll writes one fact as a put, and more as a batch.
func putAll(ctx context.Context, store datastore.Batching, facts []fact) error {
	if len(facts) == 1 {
		return store.Put(ctx, datastore.RawKey(facts[0].path), facts[0].bytes)
	}
	batch, err := store.Batch(ctx)
	if err != nil {
		return err
	}
	for _, f := range facts {
		if err := batch.Put(ctx, datastore.RawKey(f.path), f.bytes); err != nil {
			return err
		}
	}
	return batch.Commit(ctx)
}
