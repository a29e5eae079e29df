package peer

import (
	"context"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

// Cursors for Watch, besides those that changes carry.
const (
	// FromNow skips what has already happened.
	FromNow = ""
	// FromStart goes through the whole history first.
	FromStart = replica.FromStart
)

// Watcher follows changes to facts, and the erasures and changes of rules that
// bear on them, which have no subject. It is only a place in the log: it holds up
// no writer however slowly it is read, misses nothing, and needs no closing. One
// goroutine at a time may use it.
type Watcher struct {
	agent     *Agent
	scope     acl.Pattern
	page      []crdt.Change
	delivered string // the cursor after the last change returned
	fetched   string // the cursor after page
	rulings   int    // the policy that page was read under
}

// Watch follows the changes after cursor, local and remote, in the namespaces
// that match pattern and that the agent may read. They come in the order that
// they took effect on this peer, in which causes come first. A cursor stays good
// when the peer restarts.
func (a *Agent) Watch(ctx context.Context, pattern, cursor string) (*Watcher, error) {
	return call(ctx, a, func(p *Peer) (*Watcher, error) {
		scope, err := acl.ParsePattern("namespace", pattern)
		if err == nil {
			cursor, err = p.replica.Resume(a.actor.Caller(), scope, cursor)
		}
		if err != nil {
			return nil, err
		}
		return &Watcher{agent: a, scope: scope, delivered: cursor, fetched: cursor}, nil
	})
}

// Next waits for the next change. After an error it can be called again, and
// nothing has been skipped.
func (w *Watcher) Next(ctx context.Context) (change crdt.Change, err error) {
	if err := w.agent.peer.await(ctx, func() (bool, error) { return w.Ready(ctx) }); err != nil {
		return change, err
	}
	change, w.page = w.page[0], w.page[1:]
	w.delivered = change.Cursor
	return change, nil
}

// Ready reports whether Next would return without waiting. Once it says no, every
// write that had returned before the call has been delivered.
func (w *Watcher) Ready(ctx context.Context) (bool, error) {
	// A revocation or an erasure also holds for what has been read ahead.
	if rulings := w.agent.peer.replica.Rulings(); rulings != w.rulings {
		w.page, w.fetched, w.rulings = nil, w.delivered, rulings
	}
	next := w.fetched
	page, err := call(ctx, w.agent, func(p *Peer) (page []crdt.Change, err error) {
		if len(w.page) == 0 {
			page, next, err = p.replica.Changes(w.agent.actor.Caller(), w.scope, w.fetched)
		}
		return page, err
	})
	if err == nil && len(w.page) == 0 {
		if w.page, w.fetched = page, next; len(page) == 0 {
			w.delivered = next
		}
	}
	return err == nil && len(w.page) > 0, err
}

// Buffered reports whether Next has a change at hand, so that a caller that
// relays changes knows when to flush.
func (w *Watcher) Buffered() bool { return len(w.page) > 0 }

// Cursor returns where to resume so as to get every change not yet returned.
func (w *Watcher) Cursor() string { return w.delivered }
