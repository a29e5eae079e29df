package replica

import (
	"encoding/base64"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// Page bounds a list. The zero value takes all of it.
type Page struct {
	Limit int
	// Cursor is what the previous page returned as next.
	Cursor string
	// At, for Rows, is the moment to read.
	At Moment
	// Strict, for Rows, refuses with what Readable says of that actor.
	Strict *Actor
}

// budget tells when a page is full.
type budget struct{ items, bytes int }

// start decodes the cursor, if there is one, into after.
func (p Page) start(after any) (budget, error) {
	switch {
	case p.Cursor != "" && decodeCursor(p.Cursor, after) != nil:
		return budget{}, errBadCursor
	case p.Limit == 0:
		return budget{-1, -1}, nil
	case p.Limit < 0 || p.Limit > limits.PageItems:
		return budget{}, crdt.Invalid("limit", "is %d, and must be from 1 to %d", p.Limit, limits.PageItems)
	}
	return budget{p.Limit, limits.PageBytes}, nil
}

func (b *budget) full() bool { return b.items == 0 }

func (b *budget) spend(bytes int) {
	if b.items > 0 {
		if b.items, b.bytes = b.items-1, b.bytes-bytes; b.bytes <= 0 {
			b.items = 0
		}
	}
}

func encodeCursor(v any) string { return base64.RawURLEncoding.EncodeToString(wire.Marshal(v)) }

func decodeCursor(cursor string, v any) error {
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || wire.Unmarshal(raw, v) != nil {
		return errBadCursor
	}
	return nil
}

var errBadCursor = crdt.Invalid("cursor", "is not one that this call returned: copy it whole, or leave it out to start again")

// Keyed returns the operation that by has made in ns under an idempotency key, or
// the zero ID.
func (r *Replica) Keyed(by Actor, ns, key string) (id crdt.ID, err error) {
	tag := by.Tag(ns, key, 0, nil)
	err = r.reading(by.Caller(), ns, func(facts *crdt.Store) error {
		id, _ = facts.Keyed(by.Key(), tag)
		return nil
	})
	return id, err
}

// Rows is one page of current values.
type Rows struct {
	Rows []crdt.Row
	// Next is the cursor of the next page, or empty after the last.
	Next string
	// Incomplete is true if some writes cannot be read yet.
	Incomplete bool
}

// Lone calls read if the slot has one claim, in a namespace that has no rules. It
// reports false for any other read, and for one that Rows refuses.
func (r *Replica) Lone(c acl.Caller, ns string, slot crdt.Slot, read func(crdt.Lone)) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	sp := r.spaces[ns]
	if sp == nil || sp.facts == nil || sp.err != nil || !r.policy.Plain(ns) || !r.policy.May(c, acl.Read, ns) {
		return false
	}
	l, ok := sp.facts.Lone(slot, &r.baseView)
	if ok {
		read(l)
	}
	return ok
}

// Rows returns the values in ns that f selects, as they are or were at a moment.
func (r *Replica) Rows(c acl.Caller, ns string, f crdt.Filter, page Page) (out Rows, _ error) {
	left, err := page.start(&f.After)
	if err != nil {
		return out, err
	}
	err = r.reading(c, ns, func(facts *crdt.Store) error {
		view, err := r.viewAt(page.At)
		if err == nil && page.Strict != nil {
			err = r.readable(*page.Strict, ns, f.Subject)
		}
		if err != nil {
			return err
		}
		if len(f.States) > 0 && !view.Rules.Governed(ns) {
			return crdt.Invalid("state", "is for governed namespaces, and %q is not one", ns)
		}
		out.Incomplete = r.incomplete(ns)
		for row := range facts.Rows(view, f) {
			if left.full() {
				out.Next = encodeCursor(out.Rows[len(out.Rows)-1].Position())
				break
			}
			left.spend(row.Size())
			out.Rows = append(out.Rows, row)
		}
		if view.Past != nil {
			return view.Past.Err
		}
		return nil
	})
	if err != nil {
		return Rows{}, err
	}
	return out, nil
}
