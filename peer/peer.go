package peer

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/mesh"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/search"
)

// Peer is one replica of a network's facts, and the agents that it hosts.
type Peer struct {
	opts    options
	home    *home
	replica *replica.Replica
	node    *protocol.Node
	mesh    *mesh.Mesh
	book    addressBook
	commits commitQueue
	gossip  pacer
	quorum  quorumLoop
	changed signal
	upkeep  upkeep
	meters  meters
	reads   readLog
	indexes search.Indexes

	editing sync.Mutex // one change to keys at a time
	keys    atomic.Pointer[keys]
	joining sync.Mutex // one ticket at a time

	// calls is held, shared, by each call that uses the store. Close takes it
	// to wait for them.
	calls     sync.RWMutex
	closing   chan struct{}
	closeOnce sync.Once
	stopTicks func()
	// storeErr is why the last commit failed, or nil.
	storeErr atomic.Pointer[error]
	// diskFull is set from a write that found no room until one that does.
	diskFull atomic.Bool
	// embedFailing keeps an outage to one line in the log.
	embedFailing atomic.Bool
}

// Open opens the peer in dir. In an empty directory it founds a network, unless
// told to Join one. ctx bounds the opening only; the peer runs until Close.
func Open(ctx context.Context, dir string, opts ...Option) (_ *Peer, err error) {
	p := &Peer{meters: newMeters(), closing: make(chan struct{}), indexes: search.Indexes{Loop: onEveryCore}}
	o := &p.opts
	*o = options{name: "admin", logger: slog.New(slog.DiscardHandler), now: time.Now, funcs: map[string]crdt.StrategyFunc{}}
	for _, opt := range opts {
		opt(o)
	}
	if o.name, err = acl.AgentName(o.name); err != nil {
		return nil, err
	}
	if o.identity != nil && o.ticket != nil {
		return nil, crdt.Invalid("identity", "and a ticket are both given: use one")
	}
	var ticket *acl.Ticket
	if o.ticket != nil {
		t, err := acl.ParseTicket(*o.ticket)
		if err != nil {
			return nil, err
		}
		ticket = &t
	}
	if p.home, err = lockHome(dir, o); err != nil {
		return nil, err
	}
	if err = p.start(ctx, ticket); err == nil && ticket != nil {
		_, err = p.redeem(ctx, *ticket)
	} else if err == nil && o.identity != nil {
		err = p.enlist(ctx, o.identity)
	}
	if err != nil {
		p.refuseCalls()
		return nil, errors.Join(err, p.stop())
	}
	if o.offline { // No tick will finish a purge that a crash cut short.
		p.tidy(ctx)
	}
	return p, nil
}

func (p *Peer) start(ctx context.Context, ticket *acl.Ticket) error {
	// The keys come first, so that a newer format is refused untouched.
	k, err := p.home.loadKeys()
	if err != nil {
		return err
	}
	if k == nil {
		if err := p.opts.tryListen(); err != nil {
			return err
		}
	}
	if err := p.home.openStore(&p.opts); err != nil {
		return err
	}
	if k, err = p.home.settleKeys(ctx, k, ticket, &p.opts); err != nil {
		return err
	}
	p.keys.Store(k)
	cfg := replica.Config{
		Network: k.Network, Store: p.home.store, Now: p.opts.now, Random: rand.Reader,
		Loop: onEveryCore, Envelope: acl.HPKE{}, Logger: p.opts.logger, Salvaged: len(p.home.damage()) > 0, Funcs: p.opts.funcs,
	}
	if _, err := p.home.load(refusalsFile, &cfg.Refusals); err != nil {
		p.opts.logger.Warn("the record of refused writes is unreadable and starts afresh", "error", err)
	}
	for _, a := range k.Agents {
		cfg.Agents = append(cfg.Agents, a.Key.Identity)
	}
	if p.replica, err = replica.Open(ctx, cfg); err != nil {
		return err
	}
	for _, a := range k.Agents {
		if a.Joining {
			continue // With part of a log, it would pass for a peer to catch up with.
		}
		if err := p.replica.Adopt(a.Credential); err != nil {
			return err
		}
	}
	p.commits.run = p.commit
	return p.connect(k)
}

// Close waits for the calls in progress, hands any unsent writes to the
// connected peers, and releases the directory. Closing again does nothing.
func (p *Peer) Close() (err error) {
	p.closeOnce.Do(func() {
		p.refuseCalls()
		err = errors.Join(p.logReads(), p.handOver(), p.keepRefusals(), p.stop())
	})
	return err
}

func (p *Peer) refuseCalls() {
	close(p.closing)
	p.calls.Lock()
	defer p.calls.Unlock()
}

// stop ends whatever has been started, the sources of work first.
func (p *Peer) stop() (err error) {
	if p.stopTicks != nil {
		p.stopTicks()
	}
	p.quorum.stop()
	if p.mesh != nil {
		err = p.mesh.Close()
	}
	p.commits.drain()
	return errors.Join(err, p.home.close())
}

// enter begins a call. If it succeeds the caller must leave, and must not enter
// again before that.
func (p *Peer) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p.calls.RLock()
	select {
	case <-p.closing:
		p.calls.RUnlock()
		return ErrClosed
	default:
		return nil
	}
}

func (p *Peer) leave() { p.calls.RUnlock() }

// advance tells all who wait on the replica that it may have changed.
func (p *Peer) advance() {
	p.node.Advance()
	p.changed.raise()
}

// await blocks until done, which is tested whenever the log changes or a receipt
// arrives, reports true or an error.
func (p *Peer) await(ctx context.Context, done func() (bool, error)) error {
	for {
		changed := p.changed.next()
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.closing:
			return ErrClosed
		}
	}
}

// signal wakes any number of waiters, and costs next to nothing with none.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

// next returns a channel that the next raise closes.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
