package virtual

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/replica"
)

// commitTime bounds how long gossip waits in the queue for the disk.
const commitTime = 2 * time.Millisecond

var silent = slog.New(slog.DiscardHandler)

// Peer wires a replica to a protocol node as the package peer does.
type Peer struct {
	Disk *Disk
	// Lie, if set, changes the deltas that it sends.
	Lie Lie
	// Careless leaves the preconditions out of the proposals that it sends.
	Careless bool

	world  *World
	index  int
	name   string
	hosted []*hosted // its keys, which no fault takes away
	skew   time.Duration
	backup files
	edges  map[string]*edge
	around []*edge // the same, in the order that gossip prefers
	starts int
	process
}

// process is what a crash takes with it.
type process struct {
	replica *replica.Replica
	node    *protocol.Node
	quorum  ordering
	offers  []*replica.Offer
	heard   map[int]bool
	known   knownStatus
	told    int // how many arrivals Arrived has returned
}

// joinPause is how long a join gets to catch up.
const joinPause = time.Second

type hosted struct {
	*agent
	credential acl.Credential // nil until its ticket has been answered
	until      []delta.ID     // the issuer's heads then, until they are held
}

// Clock is the time as this peer has it.
func (p *Peer) Clock() time.Time { return epoch.Add(p.world.now).Add(p.skew) }

// SetSkew implements cluster.Peer.
func (p *Peer) SetSkew(d time.Duration) { p.skew = d }

func (p *Peer) open() (err error) {
	w := p.world
	cfg := replica.Config{Network: w.id, Store: p.Disk, Now: p.Clock, Random: w.random, Envelope: envelope{}, Logger: silent, Verify: w.verify}
	for _, h := range p.hosted {
		cfg.Agents = append(cfg.Agents, h.id)
	}
	p.replica, err = replica.Open(context.Background(), cfg)
	for _, h := range p.hosted {
		if err == nil {
			err = p.replica.Adopt(h.credential)
		}
	}
	return err
}

// Start implements cluster.Peer.
func (p *Peer) Start() error {
	if p.node != nil {
		return nil
	}
	if err := p.open(); err != nil {
		_ = p.Stop()
		return err
	}
	p.starts++
	p.heard = map[int]bool{}
	p.node = protocol.New(protocol.Config{
		Self: p.name, Replica: p.replica, Network: port{p}, Now: p.Clock, Logger: silent,
		Commit: p.offer, Redeem: p.honour, Confirmed: func() {},
	})
	if err := p.openQuorum(); err != nil {
		_ = p.Stop()
		return err
	}
	for _, h := range p.hosted {
		if h.credential != nil {
			p.node.Host(h.id, h.credential)
		}
	}
	p.redeem()
	p.after(p.world.upTo(protocol.TickInterval), p.tick)
	p.world.rewire(p.around...)
	return nil
}

// Stop implements cluster.Peer, as a loss of power.
func (p *Peer) Stop() error {
	p.dropCalls()
	p.process = process{}
	p.Disk.crash()
	p.world.rewire(p.around...)
	return nil
}

// Backup implements cluster.Peer.
func (p *Peer) Backup() error {
	p.backup = maps.Clone(p.Disk.synced)
	delete(p.backup, replica.SeatKey.String())
	return nil
}

// Restore implements cluster.Peer.
func (p *Peer) Restore() error {
	p.Disk.load(p.backup)
	return nil
}

// Wipe takes the log of a stopped peer, and leaves its keys.
func (p *Peer) Wipe() { p.Disk.load(nil) }

// after runs f later, unless the peer has stopped in between.
func (p *Peer) after(d time.Duration, f func()) {
	node := p.node
	p.world.after(d, func() {
		if p.node == node {
			f()
			p.reap()
		}
	})
}

// reap stops a peer whose power failed in the last call.
func (p *Peer) reap() {
	if p.Disk.off {
		_ = p.Stop()
	}
}

func (p *Peer) tick() {
	p.node.Tick()
	p.quorum.Tick()
	_ = p.replica.Tick() // What fails is tried again by the next.
	p.purge()
	p.node.Advance()
	p.after(protocol.TickInterval, p.tick)
}

// offer is the commit queue. Gossip stays in it for a moment, so that other
// messages and writes overtake it or share its sync.
func (p *Peer) offer(o *replica.Offer, wait bool) {
	p.offers = append(p.offers, o)
	switch {
	case wait:
		p.commit()
	case len(p.offers) == 1:
		p.after(p.world.upTo(commitTime), func() { p.commit() })
	}
}

func (p *Peer) commit(writes ...*replica.Write) {
	offers := p.offers
	p.offers = nil
	p.replica.Commit(writes, offers)
	p.node.Advance()
}

// joining returns the first agent here whose join has not finished, or nil.
func (p *Peer) joining() *hosted {
	for _, h := range p.hosted {
		if h.credential == nil || h.until != nil && !p.replica.Holds(h.until...) {
			return h
		}
		h.until = nil
	}
	return nil
}

// redeem presents each agent's ticket in turn, and again if it is refused or
// the catching up stalls.
func (p *Peer) redeem() {
	h := p.joining()
	if h == nil {
		return
	}
	ticket := acl.Ticket{Network: p.world.id, Issuer: p.world.Peers[0].name, Name: h.Name}
	p.node.Join(ticket, h.id, func(welcome *protocol.Welcome, err error) {
		if err != nil {
			p.after(redialPause, p.redeem)
			return
		}
		h.credential, h.until, p.known = welcome.Credential, welcome.Heads, knownStatus{}
		p.node.Host(h.id, h.credential)
		p.after(joinPause, p.redeem)
	})
}

// honour grants to a key what the layout promises it.
func (p *Peer) honour(_ [16]byte, key delta.Author) error {
	i := slices.IndexFunc(p.world.agents, func(a *agent) bool { return a.id.Key() == key })
	defer p.node.Advance()
	return p.grant(p.world.agents[i])
}

func (p *Peer) grant(a *agent) error {
	access, err := a.Rights.List()
	if err != nil {
		return err
	}
	return p.replica.Grant(replica.Granting{
		By: replica.Actor{Identity: p.hosted[0].id}, Founder: p.world.founder, Key: a.id.Key(), Name: a.Name, Access: access,
	})
}
