package mesh

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/observedaddrs"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/factmesh/factmesh/internal/limits"
)

const (
	// reservationLife outlasts any link. A reservation ends with its connection,
	// so it needs no renewal, and no two clocks have to agree on its expiry.
	reservationLife = 100 * 365 * 24 * time.Hour
	// relayDelay is the head start that direct addresses have in a dial.
	relayDelay = 500 * time.Millisecond
	// directRetry is the wait between attempts to leave a relay for a direct path.
	directRetry = 20 * time.Second
)

// startTraversal lets members reach this peer through a relay, punches holes
// from there, and relays for others if the config says so.
func (m *Mesh) startTraversal() error {
	h := m.own
	if err := client.AddTransport(membersOnly{h, m}, h.upgrader); err != nil {
		return err
	}
	observed, err := observedaddrs.NewManager(h.EventBus(), h.swarm)
	if err != nil {
		return err
	}
	observed.Start(h.swarm)
	h.parts = append(h.parts, observed)
	// One neighbour's word is enough for how a NAT maps this peer's port.
	punchable := func() []ma.Multiaddr { return foreign(tidy(m.directAddrs(), observed.Addrs(1))) }
	puncher, err := holepunch.NewService(h, h.IDService(), punchable, holepunch.WithAddrFilter(punchFilter{}))
	if err != nil {
		return err
	}
	h.parts = append(h.parts, puncher)
	if !m.cfg.Relay {
		return nil
	}
	service, err := relay.New(h, relay.WithACL(relayACL{m}), relay.WithResources(relay.Resources{
		ReservationTTL: reservationLife, MaxCircuits: limits.RelayCircuits, BufferSize: writeBufferBytes,
		MaxReservations: limits.Connections, MaxReservationsPerIP: limits.Connections, MaxReservationsPerASN: limits.Connections,
	}))
	if err == nil {
		h.parts = append(h.parts, service)
	}
	return err
}

// isMember reports whether id has an admitted link.
func (m *Mesh) isMember(id peer.ID) bool { return m.member(id) != nil }

// relayACL keeps the relay to members, at both ends of a circuit.
type relayACL struct{ m *Mesh }

func (a relayACL) AllowReserve(id peer.ID, _ ma.Multiaddr) bool { return a.m.isMember(id) }

func (a relayACL) AllowConnect(from peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	return a.m.isMember(from) && a.m.isMember(to)
}

// membersOnly is a host whose stream handlers hear no stranger. A stranger that
// could pose as a relay would be told this peer's addresses by the hole puncher.
type membersOnly struct {
	host.Host
	m *Mesh
}

func (h membersOnly) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) {
		if h.m.isMember(s.Conn().RemotePeer()) {
			handle(s)
		} else {
			reset(s)
		}
	})
}

// punchFilter holds the addresses of a hole punch to the rules for hearsay.
type punchFilter struct{}

func (punchFilter) FilterLocal(_ peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr { return addrs }

func (punchFilter) FilterRemote(_ peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr {
	return few(foreign(tidy(addrs)))
}

// reserve asks a neighbour that relays to take calls for this peer, until it does
// or the link ends.
func (m *Mesh) reserve(l *link) {
	for {
		ctx, cancel := context.WithTimeout(network.WithNoDial(l.ctx, "linked"), dialTimeout)
		_, err := client.Reserve(ctx, m.host, peer.AddrInfo{ID: l.id})
		cancel()
		if err == nil {
			l.reserved.Store(true)
			m.refreshSelf()
			return
		}
		m.log.Debug("no reservation at a relay", "peer", l.name, "err", err)
		select {
		case <-time.After(usualRetry):
		case <-l.ctx.Done():
			return
		}
	}
}

// relayAddrs returns how to reach this peer through relays. Every member prefers
// the same ones, so two are likely to have one in common. The caller holds mu.
func (m *Mesh) relayAddrs() []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for name, l := range m.current {
		if l.reserved.Load() {
			addrs = append(addrs, ma.StringCast("/p2p/"+name+"/p2p-circuit"))
		}
	}
	return tidy(addrs)[:min(len(addrs), limits.PeerRelays)]
}

// routes returns those of addrs that are worth a dial now. A relay serves only
// its own neighbours. The caller holds mu.
func (m *Mesh) routes(addrs []ma.Multiaddr, directOnly bool) []ma.Multiaddr {
	return slices.DeleteFunc(addrs, func(addr ma.Multiaddr) bool {
		if !isRelayed(addr) {
			return false
		}
		via := m.current[addr[0].Value()]
		return directOnly || via == nil || !via.reserved.Load()
	})
}

// rankDials is libp2p's order, QUIC before TCP, with relays held back on a LAN too.
func rankDials(addrs []ma.Multiaddr) []network.AddrDelay {
	ranked := swarm.DefaultDialRanker(addrs)
	for i := range ranked {
		if isRelayed(ranked[i].Addr) {
			ranked[i].Delay = max(ranked[i].Delay, relayDelay)
		}
	}
	return ranked
}

// connected moves a relayed link to a direct connection as soon as there is one.
func (m *Mesh) connected(_ network.Network, conn network.Conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := conn.RemotePeer()
	if l, e := m.newest[id], m.book[id]; l != nil && e != nil && l.relayed && !isRelayed(conn.RemoteMultiaddr()) {
		e.hurry()
		m.dialsChanged.raise()
	}
}

// Relayed returns the neighbours whose links run through a relay.
func (m *Mesh) Relayed() (peers []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, l := range m.current {
		if l.relayed {
			peers = append(peers, name)
		}
	}
	return peers
}
