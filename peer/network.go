package peer

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/factmesh/factmesh/internal/mesh"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/replica"
)

// addresses is addresses.json. Losing it loses nothing but time.
type addresses struct {
	// Asked are the listen addresses last asked for, and Bound what they became.
	Asked []string `json:"asked,omitempty"`
	Bound []string `json:"bound,omitempty"`
	// Announce, Relay and MDNS are the options that went with them.
	Announce []string `json:"announce,omitempty"`
	Relay    bool     `json:"relay,omitempty"`
	MDNS     bool     `json:"mdns,omitempty"`
	// Own are those that others could dial then.
	Own     []string `json:"own,omitempty"`
	Members []string `json:"members,omitempty"`
}

type addressBook struct {
	mu sync.Mutex
	addresses
}

func (p *Peer) editAddresses(edit func(*addresses)) {
	p.book.mu.Lock()
	defer p.book.mu.Unlock()
	edit(&p.book.addresses)
	if err := p.home.save(addrsFile, &p.book.addresses); err != nil {
		p.opts.logger.Warn("addresses could not be saved", "error", err)
	}
}

// connect makes the mesh and the protocol, and starts both unless offline.
func (p *Peer) connect(k *keys) (err error) {
	if _, err := p.home.load(addrsFile, &p.book.addresses); err != nil {
		p.opts.logger.Warn("saved addresses are unreadable and will be learnt again", "error", err)
	}
	if p.mesh, err = p.listen(k); err != nil {
		return err
	}
	p.node = protocol.New(protocol.Config{
		Self: p.mesh.ID(), Replica: p.replica, Network: p.mesh, Now: p.opts.now, Logger: p.opts.logger,
		Commit:    func(o *replica.Offer, wait bool) { p.commits.submit(nil, o, wait) },
		Loop:      onEveryCore,
		Redeem:    p.honour,
		Confirmed: p.changed.raise,
	})
	p.gossip.send = p.node.SendUnsent
	if err := p.openQuorum(); err != nil {
		return err
	}
	for _, a := range k.Agents {
		if !a.Joining {
			p.node.Host(a.Key.Identity, a.Credential)
		}
	}
	if p.opts.offline {
		return nil
	}
	if err := p.mesh.Seek(p.opts.connect...); err != nil {
		return err
	}
	p.startTicks()
	return p.mesh.Start(handler{p.node})
}

// listen binds the ports of the last run if it can, so that a network whose
// peers all restart on port 0 finds itself again.
func (p *Peer) listen(k *keys) (*mesh.Mesh, error) {
	o, last := &p.opts, p.book.addresses
	cfg := mesh.Config{
		Seed: k.Host, Host: o.host, PubSub: o.pubsub, NoGossip: o.noGossip, Network: k.Network, Logger: o.logger,
		Announce: o.announce, Relay: o.relay, MDNS: o.mdns,
		Known:    last.Members,
		Remember: func(members []string) { p.editAddresses(func(a *addresses) { a.Members = members }) },
	}
	if o.offline {
		return mesh.New(cfg)
	}
	asked := o.listen
	if len(asked) == 0 && o.asBefore {
		asked, cfg.Announce, cfg.Relay, cfg.MDNS = last.Asked, last.Announce, last.Relay, last.MDNS
	}
	if len(asked) == 0 {
		asked = []string{DefaultListen}
	}
	var m *mesh.Mesh
	var err error
	if cfg.Listen = last.Bound; o.host == nil && len(last.Bound) > 0 && slices.Equal(asked, last.Asked) {
		m, _ = mesh.New(cfg)
	}
	if cfg.Listen = asked; m == nil {
		if m, err = mesh.New(cfg); err != nil {
			return nil, err
		}
	}
	p.editAddresses(func(a *addresses) {
		if a.Own = m.Addrs(); o.host == nil {
			a.Asked, a.Bound = asked, m.ListenAddrs()
			a.Announce, a.Relay, a.MDNS = cfg.Announce, cfg.Relay, cfg.MDNS
		}
	})
	return m, nil
}

// tryListen binds the addresses asked for and lets them go. A mesh needs its
// network's ID, so without this a taken port would show only after founding one.
func (o *options) tryListen() error {
	if o.offline || len(o.listen) == 0 {
		return nil
	}
	m, err := mesh.New(mesh.Config{Seed: newSecret().Seed(), Host: o.host, Listen: o.listen})
	if err != nil {
		return err
	}
	return m.Close()
}

func (p *Peer) startTicks() {
	ctx, cancel := context.WithCancel(context.Background())
	var tickers sync.WaitGroup
	every := func(tick func()) {
		tickers.Go(func() {
			ticker := time.NewTicker(protocol.TickInterval)
			defer ticker.Stop()
			for {
				select {
				case <-ticker.C:
					tick()
				case <-ctx.Done():
					return
				}
			}
		})
	}
	// Apart, because the replica's tick waits its turn at the disk.
	every(p.node.Tick)
	every(func() {
		if err := p.replica.Tick(); err != nil {
			p.noteStore(err)
		}
		p.advance()
	})
	every(func() { p.tidy(ctx) })
	p.stopTicks = func() {
		cancel()
		tickers.Wait()
	}
}

// handler gives the protocol what the mesh hears.
type handler struct{ *protocol.Node }

func (h handler) Gossip(peer string, data []byte) mesh.Verdict {
	switch h.Node.Gossip(peer, data) {
	case protocol.Relay:
		return mesh.Accept
	case protocol.Ignore:
		return mesh.Ignore
	}
	return mesh.Reject
}

// ID returns the peer's libp2p ID.
func (p *Peer) ID() string { return p.mesh.ID() }

// Addrs returns the multiaddrs at which other peers can reach this one. An
// offline peer has none.
func (p *Peer) Addrs() []string { return p.mesh.Addrs() }

// Block cuts this peer off from those with the given IDs until Unblock, to try
// out a partition.
func (p *Peer) Block(ids ...string) { p.mesh.Block(ids...) }

// Unblock heals what Block cut.
func (p *Peer) Unblock(ids ...string) { p.mesh.Unblock(ids...) }
