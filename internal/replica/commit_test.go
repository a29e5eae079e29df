package replica_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

// Writes that share a commit may be put in any order, but the outcome must be
// that of some order: a correction never supersedes a claim that it did not read.
func TestACorrectionSparesAWriteInTheSameCommit(t *testing.T) {
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		w := newNetwork(t)
		a, b := w.admin, w.join("b", acl.Write)
		a.Host(b.agent)
		read := a.write(crdt.Write(fact("s", "old"))).Version
		writes := []*replica.Write{
			b.batch(crdt.Write(fact("t", "x"))),
			a.batch(crdt.Write(fact("s", "correction"), crdt.IfVersion(read))),
			b.batch(crdt.Write(fact("s", "unread"))),
		}
		a.Commit([]*replica.Write{writes[order[0]], writes[order[1]], writes[order[2]]}, nil)
		if errors.Is(writes[1].Err, crdt.ErrStale) {
			a.expect("s=unread>old t=x")
		} else {
			a.expect("s=unread>correction t=x")
		}
	}
}

func TestOneOfManyCorrectionsInACommitSucceeds(t *testing.T) {
	a := newNetwork(t).admin
	var writes []*replica.Write
	for i := range 5 {
		writes = append(writes, a.batch(crdt.Write(fact("s", fmt.Sprint(i)), crdt.IfVersion(crdt.None))))
	}
	a.Commit(writes, nil)
	for i, w := range writes {
		if errors.Is(w.Err, crdt.ErrStale) != (i > 0) {
			t.Errorf("write %d: %v", i, w.Err)
		}
	}
	a.expect("s=0")
}

func TestARetryInTheSameCommitOrAfterARestartWritesNothing(t *testing.T) {
	a := newNetwork(t).admin
	op := crdt.Add(fact("s", "x"), crdt.IdempotencyKey("k"))
	first, second := a.batch(op), a.batch(op)
	a.Commit([]*replica.Write{first, second}, nil)
	held := a.Frontier().Deltas
	a.restart()
	for _, res := range []crdt.Result{second.Results[0], a.write(op)} {
		if !res.Repeated || res.ID != first.Results[0].ID || a.Frontier().Deltas != held {
			t.Errorf("got %+v", res)
		}
	}
}

var errDisk = errors.New("disk failed")

type unsynced struct {
	datastore.Batching
	err error
}

func (s *unsynced) Sync(context.Context, datastore.Key) error { return s.err }

func TestAWriteThatIsNotSyncedIsNeitherAcknowledgedNorShown(t *testing.T) {
	a := newNetwork(t).admin
	store := &unsynced{Batching: a.cfg.Store}
	a.cfg.Store = store
	a.restart()
	a.write(crdt.Write(fact("s", "before")))
	a.TakeUnsent()

	store.err = errDisk
	if w := a.try(crdt.Write(fact("t", "lost"))); !errors.Is(w.Err, errDisk) || len(a.TakeUnsent()) > 0 {
		t.Errorf("got %+v", w)
	}
	a.expect("s=before")

	store.err = nil
	a.write(crdt.Write(fact("u", "after")))
	a.restart()
	a.expect("s=before u=after")
}

func TestDeltasBehindADamagedRecordReturnWithIt(t *testing.T) {
	w := newNetwork(t)
	a, b := w.admin, w.join("b", acl.Read)
	a.write(crdt.Write(fact("s", "shared")))
	b.pull(a)
	damaged := datastore.RawKey(fmt.Sprintf("/d/%010x", a.Frontier().Deltas-1))
	a.write(crdt.Write(fact("t", "only-here")))

	check(a.cfg.Store.Put(t.Context(), damaged, []byte("noise")))
	a.restart()
	if h := a.health(); h.Damaged != 1 || h.Stranded != 1 {
		t.Errorf("got %+v", h)
	}
	a.pull(b)
	a.expect("s=shared t=only-here")
	a.restart()
	a.expect("s=shared t=only-here")
}

// The race detector is the other half of this test.
func TestReadsBesideWrites(t *testing.T) {
	a := newNetwork(t).admin
	const writers, each = 4, 25
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			for j := range each {
				check(a.try(crdt.Add(fact(fmt.Sprint(i, j), "x"))).Err)
				check(a.Tick())
			}
		})
		wg.Go(func() {
			for range each {
				if rows := a.rows(); !slices.IsSortedFunc(rows, func(x, y crdt.Row) int { return x.Position().Compare(y.Position().Slot) }) {
					t.Error("rows are out of order")
				}
				_, _, err := a.Events(a.actor().Caller(), replica.EventFilter{}, replica.Page{Limit: 5})
				check(err)
			}
		})
	}
	wg.Wait()
	if got := a.health().Facts; got != writers*each {
		t.Errorf("%d facts, want %d", got, writers*each)
	}
}
