package replica

import (
	"errors"
	"fmt"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/parallel"
)

// Why an operation cannot be read for now.
var (
	errNoKey = errors.New("its content key has not arrived")
	errHole  = errors.New("its content has not arrived")
)

// opener reads and judges the operations of one delta.
type opener struct {
	d        *delta.Delta
	received time.Time
	pos      int
	policy   *acl.Policy
	key      *acl.ContentKey
	right    acl.Right
	void     error // why the whole delta is
	erased   []bool
	scratch  []byte
	ahead    []opened // what contents gave, if it has been called for the whole delta
}

// opened is what content returns.
type opened struct {
	crdt.Content
	err error
}

func (r *Replica) opener(e *eventlog.Entry, record eventlog.Record) *opener {
	return &opener{
		d: record.Delta, received: record.Received, pos: e.Pos, policy: r.policy, key: r.keyring.Get(e.Namespace, e.Key),
		right: r.policy.Right(e.Grant), void: r.verdict(e), erased: r.policy.Erased(record.Delta),
	}
}

// open reads e's delta back from the store.
func (r *Replica) open(e *eventlog.Entry) (*opener, error) {
	record, err := r.read(e)
	if err != nil {
		return nil, err
	}
	return r.opener(e, record), nil
}

// verdict returns why a whole delta is void, or nil.
func (r *Replica) verdict(e *eventlog.Entry) error {
	switch {
	case r.policy.NeedsCommit(e.ID, e.Namespace, !e.Key.IsZero()):
		if !r.policy.Committed(e.ID) {
			return acl.ErrUncommitted
		}
	case !r.policy.Counts(e.Grant, e.Pos):
		return acl.ErrRevoked
	case !e.Key.IsZero() && r.policy.TakenBack(e.ID):
		return acl.ErrTakenBack
	}
	return nil
}

func (o *opener) isErased(i int) bool { return o.erased != nil && o.erased[i] }

func (o *opener) content(i int) (crdt.Content, error) {
	op := &o.d.Ops[i]
	switch {
	case o.isErased(i):
		return crdt.Content{}, acl.ErrErased
	case op.Hole != nil:
		return crdt.Content{}, errHole
	case o.key == nil:
		return crdt.Content{}, errNoKey
	}
	var err error
	if o.scratch, err = o.key.Open(o.scratch[:0], op.Content, &o.d.Author); err != nil {
		return crdt.Content{}, err
	}
	c, err := crdt.Decode(op.Kind, o.scratch)
	if err != nil {
		return c, fmt.Errorf("its content is not valid: %w", err)
	}
	return c, nil
}

// contents fills into with those of the operations from first on.
func (o *opener) contents(loop parallel.Loop, first int, into []opened) {
	loop.InParts(len(into), func(from, to int) {
		own := *o
		own.scratch = nil
		for i := from; i < to; i++ {
			into[i].Content, into[i].err = own.content(first + i)
		}
	})
}

// verdict returns why the operation with content c is void, or nil.
func (o *opener) verdict(c *crdt.Content) error {
	switch {
	case !o.right.Implies(acl.Needed(c.Kind)):
		return acl.ErrBeyondRight
	case o.void != nil:
		return o.void
	}
	return o.policy.Governing(o.d.ID, o.d.Namespace, c.Predicate, o.pos).Permit(o.d.Author, c.Kind)
}

// shelf keeps the deltas that one task has lately read.
type shelf struct {
	r     *Replica
	kept  map[delta.ID]*opener
	bytes int
}

func (r *Replica) shelf() *shelf { return &shelf{r: r} }

func (s *shelf) open(id delta.ID) (*opener, error) {
	const keepBytes = 64 << 20
	if o := s.kept[id]; o != nil {
		return o, nil
	}
	e := s.r.graph.Get(id)
	o, err := s.r.open(e)
	if err != nil {
		return nil, err
	}
	if s.bytes += e.Size; s.kept == nil || s.bytes > keepBytes {
		s.kept, s.bytes = map[delta.ID]*opener{}, e.Size
	}
	s.kept[id] = o
	return o, nil
}

// load is a crdt.Loader.
func (s *shelf) load(id crdt.ID) (crdt.Content, error) {
	o, err := s.open(id.Delta)
	if err != nil {
		return crdt.Content{}, err
	}
	return o.content(int(id.Index))
}
