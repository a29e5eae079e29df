package peer

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

// commitGroup is the work that one Replica.Commit takes.
type commitGroup struct {
	writes []*replica.Write
	offers []*replica.Offer
	bytes  int // of the offers
	done   chan struct{}
}

// commitQueue is group commit. Whatever arrives while one group is being synced
// forms the next. A caller that finds the queue idle does the work itself, so a
// lone write waits for no timer and no other goroutine.
type commitQueue struct {
	run func(*commitGroup)

	mu      sync.Mutex
	next    *commitGroup
	busy    bool
	workers sync.WaitGroup
}

// submit adds a write or an offer to the next group. It returns once that has
// been committed, or at once if wait is false and the queue has room.
func (q *commitQueue) submit(w *replica.Write, o *replica.Offer, wait bool) {
	q.mu.Lock()
	if q.next == nil {
		q.next = &commitGroup{done: make(chan struct{})}
	}
	g := q.next
	if w != nil {
		g.writes = append(g.writes, w)
	} else {
		g.offers = append(g.offers, o)
		for _, v := range o.Deltas {
			g.bytes += len(v.Delta().Bytes())
		}
	}
	wait = wait || g.bytes > limits.CommitQueueBytes
	lead := !q.busy
	q.busy = true
	q.mu.Unlock()

	// The leader commits its own group, and leaves any that follow to a worker.
	if lead && (!wait || q.step()) {
		q.workers.Go(func() {
			for q.step() {
			}
		})
	}
	if wait {
		<-g.done
	}
}

// step commits the next group, and reports whether another is waiting.
func (q *commitQueue) step() (more bool) {
	q.mu.Lock()
	g := q.next
	q.next = nil
	q.mu.Unlock()

	q.run(g)

	expected := len(g.writes) + q.queued()
	close(g.done)
	// Writers that were just answered tend to come straight back. Waiting for them
	// keeps them in one group, instead of two that take turns at the disk.
	if expected > 1 {
		gather(expected, q.queued)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.busy = q.next != nil
	return q.busy
}

// queued counts the writes in the next group.
func (q *commitQueue) queued() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.next == nil {
		return 0
	}
	return len(q.next.writes)
}

// A lull is a small part of an fsync, and far less than any timer can measure. It is
// also bounded in yields, since the clock of testing/synctest stands still meanwhile.
const lull, lullYields = 40 * time.Microsecond, 1000

// gather yields until as many callers as expected have queued, or none has for a lull.
func gather(expected int, queued func() int) {
	for seen, since, yields := queued(), time.Now(), 0; seen < expected && time.Since(since) < lull && yields < lullYields; yields++ {
		runtime.Gosched()
		if now := queued(); now > seen {
			seen, since, yields = now, time.Now(), 0
		}
	}
}

// drain waits for the queue to empty. Nothing may be submitted any more.
func (q *commitQueue) drain() { q.workers.Wait() }

func (p *Peer) commit(g *commitGroup) {
	start := time.Now()
	p.replica.Commit(g.writes, g.offers)
	p.meters.committed(start, p.opts.now(), g.offers)
	for _, w := range g.writes {
		if full := errors.Is(w.Err, ErrDiskFull); full || w.Err == nil {
			p.diskFull.Store(full)
		}
	}
	var err error
	for _, o := range g.offers {
		err = cmp.Or(err, o.Err)
	}
	if len(g.offers) > 0 {
		p.noteStore(err)
	}
	p.gossip.due()
	p.node.Notice()
	p.changed.raise()
}

// noteStore keeps, for Status, a failure of work that has no caller to tell.
func (p *Peer) noteStore(err error) {
	if err == nil {
		p.storeErr.Store(nil)
	} else if p.storeErr.Swap(&err) == nil {
		p.opts.logger.Error("the store failed; this peer falls behind until it works again", "error", err)
	}
}
