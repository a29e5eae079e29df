package peer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/quorum"
	"github.com/factmesh/factmesh/internal/replica"
)

// Errors of optimistic and locked namespaces, to test for with errors.Is.
var (
	// ErrNoQuorum means that the voters were out of reach, and nothing was written.
	ErrNoQuorum = quorum.ErrNoQuorum
	// ErrUnknownOutcome means that a write may have been made, as when the voters
	// took it and did not answer. A retry with the same idempotency key makes it at most once.
	ErrUnknownOutcome = replica.ErrOutcome
)

// SetConsistency declares a namespace optimistic or locked, for the whole network
// and for good. It must not have been written to. It needs an admin.
func (a *Agent) SetConsistency(ctx context.Context, ns string, level acl.Consistency) error {
	ns, err := crdt.Namespace(ns)
	if err == nil {
		err = level.Check()
	}
	if err != nil {
		return err
	}
	return a.move(ctx, &replica.Motion{Namespace: ns, Declare: level})
}

func (a *Agent) move(ctx context.Context, m *replica.Motion) error {
	m.By = a.actor
	return change(ctx, a, func(p *Peer) error { return p.order(ctx, &quorum.Call{Motion: m}) })
}

// write makes a batch, through the voters if its namespace is theirs to order. After
// it, the caller must not look into w.Intents.
func (p *Peer) write(ctx context.Context, w *replica.Write) ([]crdt.Result, error) {
	if p.replica.Consistency(w.Namespace) == acl.Eventual {
		if p.commits.submit(w, nil, true); !errors.Is(w.Err, replica.ErrOrdered) {
			spent.give(w.Intents) // Unlike the voters' loop, the queue keeps nothing.
			return w.Results, w.Err
		}
	}
	if err := p.order(ctx, &quorum.Call{Write: w}); err != nil {
		return nil, err
	}
	return w.Results, nil
}

// rows reads a page. In an ordered namespace it first catches up with the voters,
// unless local is set, in which case stale says so.
func (a *Agent) rows(ctx context.Context, ns string, f crdt.Filter, page replica.Page, local bool) (rows replica.Rows, stale bool, err error) {
	p, caller := a.peer, a.actor.Caller()
	ordered := p.replica.Consistency(ns) != acl.Eventual
	if !ordered || local || page.At != (Moment{}) {
		rows, err = p.replica.Rows(caller, ns, f, page)
		return rows, ordered, err
	}
	page.Strict = &a.actor
	err = a.inOrder(ctx, ns, f.Subject, func() (err error) {
		rows, err = p.replica.Rows(caller, ns, f, page)
		return err
	})
	return rows, false, err
}

// inOrder calls read once this peer has all that was committed in ns before, and no
// lease stands in the way. If read finds that one has been given out in between,
// it starts again. An empty subject means all of them.
func (a *Agent) inOrder(ctx context.Context, ns, subject string, read func() error) error {
	if err := a.peer.replica.Authorize(a.actor.Caller(), acl.Read, ns); err != nil {
		return err
	}
	for {
		if err := a.peer.order(ctx, &quorum.Call{Read: &quorum.Read{By: a.actor, Namespace: ns, Subject: subject}}); err != nil {
			return err
		}
		if err := read(); !errors.Is(err, acl.ErrLeased) {
			return err
		}
	}
}

// The pause between tries of Update is random, up to a bound that doubles.
const (
	firstBackoff   = 2 * time.Millisecond
	longestBackoff = 100 * time.Millisecond
)

// Update replaces the value of a slot with what change makes of it. If another
// write gets there first, it reads again and calls change again, until ctx ends.
// current is nil for an empty slot. An error from change ends it with nothing
// written. The updates of one slot on one peer take turns, so change must not
// update that slot. An eventual namespace could lose the update, and refuses it.
func (a *Agent) Update(ctx context.Context, ns, subject, predicate string, change func(current *crdt.Claim) (string, error)) (crdt.Result, error) {
	name, err := crdt.Namespace(ns)
	if err != nil {
		return crdt.Result{}, err
	}
	if a.peer.replica.Consistency(name) == acl.Eventual {
		return crdt.Result{}, crdt.Invalid("namespace", "%q is eventual, where an update can be lost: declare a new one optimistic", name)
	}
	if _, err := crdt.Prepare([]crdt.Op{crdt.Delete(subject, predicate)}); err != nil {
		return crdt.Result{}, err
	}
	leave, err := a.peer.quorum.updates.take(ctx, turn{name, crdt.SlotKey(subject, predicate), a.actor.Lease})
	if err != nil {
		return crdt.Result{}, err
	}
	defer leave()
	for bound := firstBackoff; ; bound = min(2*bound, longestBackoff) {
		rows, err := a.Get(ctx, ns, subject, predicate)
		if err != nil {
			return crdt.Result{}, err
		}
		if len(rows) > 1 {
			return crdt.Result{}, crdt.Invalid("predicate", "has %d added values, and an update is of one", len(rows))
		}
		var current *crdt.Claim
		version := crdt.None
		if len(rows) == 1 {
			current, version = &rows[0].Claim, rows[0].Version
		}
		object, err := change(current)
		if err != nil {
			return crdt.Result{}, err
		}
		res, err := a.Write(ctx, ns, crdt.Fact{Subject: subject, Predicate: predicate, Object: object}, crdt.IfVersion(version))
		if !errors.Is(err, crdt.ErrStale) {
			return res, err
		}
		select {
		case <-time.After(rand.N(bound)):
		case <-ctx.Done():
			return crdt.Result{}, fmt.Errorf("%w, while other writes kept getting there first (%w)", context.Cause(ctx), err)
		}
	}
}

// turns lets updates that could only get in each other's way go one at a time.
type turns struct {
	mu   sync.Mutex
	last map[turn]chan struct{} // closed when the latest to come has left
}

type turn struct {
	namespace string
	slot      crdt.Slot
	lease     uint64
}

// take waits for those that came before. Unless it fails, the caller must leave.
func (t *turns) take(ctx context.Context, key turn) (leave func(), _ error) {
	own := make(chan struct{})
	t.mu.Lock()
	if t.last == nil {
		t.last = map[turn]chan struct{}{}
	}
	before := t.last[key]
	t.last[key] = own
	t.mu.Unlock()
	leave = func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if close(own); t.last[key] == own {
			delete(t.last, key)
		}
	}
	if before == nil {
		return leave, nil
	}
	select {
	case <-before:
		return leave, nil
	case <-ctx.Done():
		go func() {
			<-before
			leave()
		}()
		return nil, context.Cause(ctx)
	}
}
