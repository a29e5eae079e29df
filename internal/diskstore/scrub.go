package diskstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/factmesh/factmesh/internal/durable"
	"github.com/factmesh/factmesh/internal/limits"
)

// Scrub rewrites the store. When it returns nil, no file of the store holds a
// value that was overwritten or deleted before the call. Stores that were set
// aside as damaged are not touched; see [Store.Damage].
//
// It needs room for a second copy of the live values. Writers wait only while
// the last changes are copied and the folders are swapped, and readers only for
// the swap. After a failure or a crash the store is whole but may still hold
// the old values, so the caller must remember to scrub again.
func (s *Store) Scrub(ctx context.Context) error {
	s.scrubbing.Lock()
	defer s.scrubbing.Unlock()
	if err := s.scrub(ctx); err != nil {
		return fmt.Errorf("scrub store %s: %w", s.dir, MarkFull(err))
	}
	return nil
}

func (s *Store) scrub(ctx context.Context) (err error) {
	// This comes first: the folders of a closed store may be another's by now.
	if _, err := s.takeChanged(); err != nil {
		return err
	}
	defer func() {
		s.writing.Lock()
		s.changed = nil
		s.writing.Unlock()
		err = errors.Join(err, settle(s.dir))
	}()
	if info, err := os.Lstat(s.dir); err != nil {
		return err
	} else if info.Mode()&fs.ModeSymlink != 0 {
		return errors.New("it is a symbolic link, so its files cannot be swapped: link the folder above it instead")
	}
	if err := settle(s.dir); err != nil {
		return err
	}
	to, err := newCopy(s.dir, s.logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.store.stop()) }()

	if err := s.copyLive(ctx, to); err != nil {
		return err
	}
	s.logger.Debug("scrub", "step", "copied")
	for range limits.StoreScrubPasses {
		keys, err := s.takeChanged()
		if err == nil {
			err = s.copyKeys(ctx, to, keys)
		}
		if err != nil {
			return err
		}
	}
	return s.switchTo(ctx, to)
}

// takeChanged returns the keys written since the last call, and has writers go
// on noting them. Whether a failed write to one of them took effect is settled
// by then.
func (s *Store) takeChanged() (map[datastore.Key]struct{}, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.ready(); err != nil {
		return nil, err
	}
	keys := s.changed
	s.changed = map[datastore.Key]struct{}{}
	return keys, nil
}

func (s *Store) copyLive(ctx context.Context, to *storeCopy) error {
	for entry, err := range datastore.QueryIter(ctx, s, query.Query{}) {
		if err == nil {
			err = to.add(ctx, change{key: datastore.RawKey(entry.Key), value: entry.Value})
		}
		if err != nil {
			return err
		}
	}
	return to.flush(ctx)
}

// copyKeys gives the keys in the copy the state that they now have here.
func (s *Store) copyKeys(ctx context.Context, to *storeCopy, keys map[datastore.Key]struct{}) error {
	for key := range keys {
		value, err := s.Get(ctx, key)
		if gone := errors.Is(err, datastore.ErrNotFound); err == nil || gone {
			err = to.add(ctx, change{key: key, value: value, delete: gone})
		}
		if err != nil {
			return err
		}
	}
	return to.flush(ctx)
}

// switchTo completes the copy and puts it in the place of the store.
func (s *Store) switchTo(ctx context.Context, to *storeCopy) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.ready(); err != nil {
		return err
	}
	if err := errors.Join(s.copyKeys(ctx, to, s.changed), to.store.stop()); err != nil {
		return err
	}
	s.logger.Debug("scrub", "step", "complete")

	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropEngine()
	err := durable.Rename(s.dir, s.dir+retiredSuffix)
	s.logger.Debug("scrub", "step", "retired")
	err = errors.Join(err, s.resume())
	s.logger.Debug("scrub", "step", "swapped")
	return err
}
