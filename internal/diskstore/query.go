package diskstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/dgraph-io/badger"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/factmesh/factmesh/internal/limits"
)

// Query streams the entries that match q, in bounded memory unless q asks for
// an order other than by key. It is not a snapshot: it may see later writes.
// The results end after the first error.
//
// It reads a page at a time and holds nothing in between, so results that are
// left open block neither a write nor Close. The query of go-ds-badger would,
// and reads a hundred values ahead whatever their size.
func (s *Store) Query(ctx context.Context, q query.Query) (query.Results, error) {
	c := &cursor{prefix: keyPrefix(q), from: keyPrefix(q), keysOnly: q.KeysOnly}
	return finishQuery(q, func() (query.Result, bool) { return c.next(ctx, s) }), nil
}

func keyPrefix(q query.Query) string {
	return strings.TrimSuffix(datastore.NewKey(q.Prefix).String(), "/") + "/"
}

// finishQuery applies the rest of q to the entries under its prefix, which next
// yields in order.
func finishQuery(q query.Query, next func() (query.Result, bool)) query.Results {
	rest := q
	rest.Prefix = ""
	if len(q.Orders) > 0 {
		if _, byKey := q.Orders[0].(query.OrderByKey); byKey {
			rest.Orders = nil
		}
	}
	return query.NaiveQueryApply(rest, query.ResultsFromIterator(q, query.Iterator{Next: next}))
}

// A cursor walks the keys under a prefix in order.
type cursor struct {
	prefix   string
	keysOnly bool
	from     string // the key at which the next page starts; empty at the end
	page     []query.Entry
	taken    int   // how many entries of page have been returned
	err      error // what to return when page runs out
}

func (c *cursor) next(ctx context.Context, s *Store) (query.Result, bool) {
	if c.taken == len(c.page) && c.from != "" {
		from := c.from
		c.page, c.taken, c.from = c.page[:0], 0, ""
		if c.err = ctx.Err(); c.err == nil {
			c.from, c.err = read(s, func(e *engine) (string, error) { return c.fill(e, from) })
		}
	}
	if c.taken < len(c.page) {
		c.taken++
		return query.Result{Entry: c.page[c.taken-1]}, true
	}
	err := c.err
	c.err = nil
	return query.Result{Error: err}, err != nil
}

// fill reads one page, and returns the key that starts the next, if any.
func (c *cursor) fill(e *engine, from string) (next string, err error) {
	txn := e.store.DB.NewTransaction(false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(c.prefix)})
	defer it.Close()
	size := 0
	for it.Seek([]byte(from)); it.Valid(); it.Next() {
		item := it.Item()
		entry := query.Entry{Key: string(item.Key()), Size: int(item.ValueSize())}
		if size >= limits.StoreReadBytes {
			return entry.Key, nil
		}
		if !c.keysOnly {
			if entry.Value, err = item.ValueCopy(nil); err != nil {
				return "", fmt.Errorf("read %s: %w", entry.Key, err)
			}
		}
		c.page = append(c.page, entry)
		size += len(entry.Key) + len(entry.Value)
	}
	return "", nil
}
