package mesh

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
)

// A Mesh is one peer's connection to one network. It is safe for concurrent use.
type Mesh struct {
	cfg       Config
	host      host.Host
	own       *ownHost // nil if the host is borrowed
	announced []ma.Multiaddr
	protocol  protocol.ID // also the name of the topic
	log       *slog.Logger

	ctx          context.Context // ends when Close begins
	cancel       context.CancelFunc
	tasks        sync.WaitGroup
	closeOnce    sync.Once
	dialsChanged signal
	bookChanged  signal

	// Set by Start, before there is any link.
	handler Handler
	gossip  atomic.Pointer[gossip] // nil with NoGossip

	mu        sync.Mutex
	closed    bool
	self      record
	greeting  greeting // the last one sent
	book      book
	blocked   map[string]bool
	dialing   map[peer.ID]dialStage
	strangers int
	// A peer's two links differ while the handler is not done with one that
	// has been replaced.
	newest  map[peer.ID]*link // as the neighbour sees it
	current map[string]*link  // as the handler sees it

	framesDropped, gossipDropped, bytesSent, bytesReceived atomic.Uint64
}

// New binds the listeners. Nothing is dialled or accepted before Start.
func New(cfg Config) (*Mesh, error) {
	if cfg.PubSub != nil && cfg.Host == nil {
		return nil, errors.New("a PubSub was given without the Host that it runs on")
	}
	if cfg.Relay && cfg.Host != nil {
		return nil, errors.New("a peer cannot relay on the program's own host: leave out one of the two")
	}
	var announced []ma.Multiaddr
	for _, s := range cfg.Announce {
		addr, err := ParseAnnounced(s)
		if err != nil {
			return nil, err
		}
		announced = append(announced, addr)
	}
	h := cfg.Host
	var own *ownHost
	if h == nil {
		var err error
		if own, err = newHost(cfg.Seed, cfg.Listen); err != nil {
			return nil, err
		}
		h = own
	}
	scope := sha256.Sum256(append([]byte("factmesh mesh scope\x00"), cfg.Network[:]...))
	m := &Mesh{
		cfg:          cfg,
		host:         h,
		own:          own,
		announced:    announced,
		protocol:     protocol.ID(fmt.Sprintf("/factmesh/1/%x", scope[:16])),
		log:          cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		dialsChanged: newSignal(),
		bookChanged:  newSignal(),
		greeting:     greeting{Run: rand.Uint64()},
		book:         book{},
		blocked:      map[string]bool{},
		dialing:      map[peer.ID]dialStage{},
		newest:       map[peer.ID]*link{},
		current:      map[string]*link{},
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.self = record{h.ID(), time.Now().UnixNano(), m.directAddrs()}
	for _, s := range cfg.Known {
		if id, addr, err := parseAddr(s); err != nil {
			m.log.Warn("skipping a remembered address", "err", err)
		} else if id != h.ID() {
			m.book.recall(id, addr)
		}
	}
	return m, nil
}

// Start begins to dial and to accept links. If it fails, Close is still needed.
func (m *Mesh) Start(h Handler) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return errors.New("the mesh is closed")
	case slices.Contains(m.host.Mux().Protocols(), m.protocol):
		return errors.New("this host already serves this network; a second peer needs a host of its own")
	}
	if m.own != nil {
		if err := m.startTraversal(); err != nil {
			return fmt.Errorf("start relaying and hole punching: %w", err)
		}
		// Last, since it takes mu, and libp2p registers nothing while it waits.
		m.own.swarm.Notify(&network.NotifyBundle{ConnectedF: m.connected})
	}
	if !m.cfg.NoGossip {
		g, err := newGossip(m, h)
		if err != nil {
			return fmt.Errorf("start gossip: %w", err)
		}
		m.gossip.Store(g)
	}
	m.handler = h
	m.host.SetStreamHandler(m.protocol, m.accept)
	m.tasks.Go(m.dialLoop)
	if m.cfg.MDNS {
		m.tasks.Go(m.lanLoop)
	}
	if m.cfg.Remember != nil {
		known := m.book.strings()
		m.tasks.Go(func() { m.rememberLoop(m.cfg.Remember, known) })
	}
	return nil
}

func (m *Mesh) link(peer string) *link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current[peer]
}

// member returns the admitted link to a peer, or nil.
func (m *Mesh) member(id peer.ID) *link {
	if l := m.link(id.String()); l != nil && l.admitted.Load() && l.live() {
		return l
	}
	return nil
}

// Send queues a frame, which the caller must not modify afterwards. It never
// blocks: with no link, or no room in its queue, the frame is dropped and
// counted. A frame over limits.StrangerFrameBytes ends the link if it arrives
// before the peer has admitted us.
func (m *Mesh) Send(peer string, data []byte) {
	if l := m.link(peer); l != nil {
		m.enqueue(l, frame{kindData, data})
	} else {
		m.framesDropped.Add(1)
	}
}

// Publish gossips data, which the caller must not modify afterwards. Data
// over limits.GossipBytes is dropped and counted, and a repeat of recent data
// is not sent again.
func (m *Mesh) Publish(data []byte) {
	if g := m.gossip.Load(); g != nil {
		g.publish(data)
	}
}

// Admit marks the current link to peer as a member's. What is published after
// it returns is sent to the peer, as soon as the peer has admitted us too.
func (m *Mesh) Admit(peer string) {
	m.mu.Lock()
	l, g := m.current[peer], m.gossip.Load()
	if l == nil || !l.live() || l.admitted.Swap(true) {
		m.mu.Unlock()
		return
	}
	m.recognise(l)
	m.host.ConnManager().Protect(l.id, string(m.protocol))
	if g != nil {
		l.tunnel.Store(g.view.newTunnel(l))
	}
	offer := []byte{byte(m.gossipMode()), 0}
	if m.cfg.Relay {
		offer[1] = 1
	}
	m.enqueue(l, frame{kindAdmitted, offer})
	m.welcome(l)
	m.mu.Unlock()

	if g != nil {
		l.tunnel.Load().attach()
	}
}

// admittedBy notes that the neighbour has admitted us.
func (m *Mesh) admittedBy(l *link, mode gossipMode, relays bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !l.admittedUs {
		l.admittedUs, l.mode, l.relays = true, mode, relays
		m.welcome(l)
	}
}

// welcome starts gossip, address sharing and relaying after the second of the
// two admissions, whichever that is. The caller holds mu.
func (m *Mesh) welcome(l *link) {
	if !l.mutual() {
		return
	}
	m.tell(l, append([]record{m.self}, m.book.records()...))
	if l.relays && !l.relayed && m.own != nil {
		m.tasks.Go(func() { m.reserve(l) })
	}
	if t := l.tunnel.Load(); t != nil {
		wanted := m.gossipMode().tunnelsWith(l.mode)
		if !wanted {
			t.cancel()
		}
		l.out.settleGossip(wanted)
	}
}

// Drop ends the link to peer after a brief chance to send what is queued.
// Nothing more is received on it. Drop does not block.
func (m *Mesh) Drop(peer string) {
	if l := m.link(peer); l != nil {
		l.leave()
	}
}

// Block cuts the links to these peers and refuses new ones. It does not wait
// for a delivery to the handler that is already under way.
func (m *Mesh) Block(peers ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range peers {
		m.blocked[name] = true
	}
	for _, l := range m.newest {
		if m.blocked[l.name] {
			l.end(errBlocked)
		}
	}
}

// Unblock undoes Block, and redials at once.
func (m *Mesh) Unblock(peers ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range peers {
		delete(m.blocked, name)
		if id, err := peer.Decode(name); err == nil && m.book[id] != nil {
			m.book[id].hurry()
		}
	}
	m.dialsChanged.raise()
}

// Stats returns the counters.
func (m *Mesh) Stats() Stats {
	return Stats{
		FramesDropped: m.framesDropped.Load(),
		GossipDropped: m.gossipDropped.Load(),
		BytesSent:     m.bytesSent.Load(),
		BytesReceived: m.bytesReceived.Load(),
	}
}

// Close drops every link and waits for the handler's calls to return; none
// runs afterwards. Closing again does nothing.
func (m *Mesh) Close() (err error) {
	m.closeOnce.Do(func() {
		m.mu.Lock()
		m.closed = true
		started := m.handler != nil
		for _, l := range m.newest {
			l.leave()
		}
		m.mu.Unlock()

		m.cancel()
		if started {
			m.host.RemoveStreamHandler(m.protocol)
		}
		m.tasks.Wait()
		if g := m.gossip.Load(); g != nil {
			err = g.close()
		}
		if m.own != nil {
			err = errors.Join(err, m.host.Close())
		}
	})
	return err
}
