package mesh

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/core/transport"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/quic-go/quic-go"

	"github.com/factmesh/factmesh/internal/limits"
)

// An ownHost is a TCP and QUIC host that contacts nobody of its own accord. It is
// put together from libp2p's parts, because libp2p.New links every transport,
// WebRTC and its STUN client among them, and each costs resident memory.
type ownHost struct {
	*basichost.BasicHost
	swarm    *swarm.Swarm
	upgrader transport.Upgrader
	parts    []io.Closer // in the order they were started
}

// newHost binds every one of the listen addresses or none.
func newHost(seed []byte, listen []string) (*ownHost, error) {
	if len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("host key seed has %d bytes, want %d", len(seed), ed25519.SeedSize)
	}
	h := new(ownHost)
	if err := h.assemble(seed); err != nil {
		return nil, errors.Join(fmt.Errorf("libp2p host: %w", err), h.Close())
	}
	// One at a time: given several, libp2p is content if any one binds.
	for _, s := range listen {
		if err := h.bind(s); err != nil {
			return nil, errors.Join(err, h.Close())
		}
	}
	return h, nil
}

func (h *ownHost) assemble(seed []byte) error {
	key, err := crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed))
	if err != nil {
		return err
	}
	id, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return err
	}
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	h.parts = append(h.parts, peers)
	if err := errors.Join(peers.AddPrivKey(id, key), peers.AddPubKey(id, key.GetPublic())); err != nil {
		return err
	}
	resources, err := newResourceManager()
	if err != nil {
		return err
	}
	h.parts = append(h.parts, resources)
	sockets, err := newQUICSockets(seed, resources)
	if err != nil {
		return err
	}
	h.parts = append(h.parts, sockets)

	bus := eventbus.NewBus()
	h.swarm, err = swarm.NewSwarm(id, peers, bus, swarm.WithResourceManager(resources), swarm.WithDialRanker(rankDials),
		// These would take a long partition for a network without UDP or IPv6.
		swarm.WithUDPBlackHoleSuccessCounter(nil), swarm.WithIPv6BlackHoleSuccessCounter(nil))
	if err != nil {
		return err
	}
	h.parts = append(h.parts, h.swarm)
	if err := h.addTransports(key, sockets); err != nil {
		return err
	}
	h.BasicHost, err = basichost.NewHost(h.swarm, &basichost.HostOpts{
		EventBus: bus,
		// Identify answers anybody, so it is given no addresses to tell.
		AddrsFactory: func([]ma.Multiaddr) []ma.Multiaddr { return nil },
	})
	if err != nil {
		return err
	}
	h.Start()
	h.parts = []io.Closer{sockets, h.BasicHost} // which closes the rest
	return nil
}

func (h *ownHost) addTransports(key crypto.PrivKey, sockets *quicreuse.ConnManager) error {
	resources := h.swarm.ResourceManager()
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	// Noise is quicker for small messages, and as quick in bulk. TLS is for
	// borrowed hosts that lack it.
	first, errNoise := noise.New(noise.ID, key, muxers)
	second, errTLS := libp2ptls.New(libp2ptls.ID, key, muxers)
	err := errors.Join(errNoise, errTLS)
	if err != nil {
		return err
	}
	if h.upgrader, err = upgrader.New([]sec.SecureTransport{first, second}, muxers, nil, resources, nil); err != nil {
		return err
	}
	// With SO_REUSEPORT, a second process would silently share the port.
	overTCP, errTCP := tcp.NewTCPTransport(h.upgrader, resources, nil, tcp.DisableReuseport())
	overQUIC, errQUIC := libp2pquic.NewTransport(key, sockets, nil, nil, resources)
	if err := errors.Join(errTCP, errQUIC); err != nil {
		return err
	}
	return errors.Join(h.swarm.AddTransport(overTCP), h.swarm.AddTransport(overQUIC))
}

// newQUICSockets derives its keys from the seed, so that after a restart the host
// can tell its old neighbours at once that their connections are gone.
func newQUICSockets(seed []byte, resources network.ResourceManager) (*quicreuse.ConnManager, error) {
	derive := func(use string) [32]byte { return sha256.Sum256(append([]byte("factmesh quic "+use+"\x00"), seed...)) }
	// A handshake counts against the limit on connections from its first packet.
	admit := func(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
		scope, err := resources.OpenConnection(network.DirInbound, false, nil)
		if err != nil {
			return ctx, err
		}
		context.AfterFunc(ctx, scope.Done)
		return network.WithConnManagementScope(ctx, scope), nil
	}
	return quicreuse.NewConnManager(derive("reset"), derive("token"), quicreuse.ConnContext(admit))
}

func (h *ownHost) bind(s string) error {
	addr, err := ParseListen(s)
	if err != nil {
		return err
	}
	if err := h.swarm.Listen(addr); err != nil {
		return fmt.Errorf("cannot listen on %s; choose another address, or port 0 for a free one: %w", addr, err)
	}
	return nil
}

// Close stops the parts, the last started first.
func (h *ownHost) Close() (err error) {
	for _, part := range slices.Backward(h.parts) {
		err = errors.Join(err, part.Close())
	}
	return err
}

// newResourceManager bounds connections and streams. The defaults allow one
// IP address 8 connections and a new one every 5 s, which locks out a fleet.
func newResourceManager() (network.ResourceManager, error) {
	bounds := rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{ConnsInbound: limits.Connections},
		PeerDefault: rcmgr.ResourceLimits{Conns: limits.PeerConnections, Streams: limits.PeerStreams},
	}
	noSubnetLimits := []rcmgr.ConnLimitPerSubnet{}
	return rcmgr.NewResourceManager(
		rcmgr.NewFixedLimiter(bounds.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithLimitPerSubnet(noSubnetLimits, noSubnetLimits),
		rcmgr.WithConnRateLimiters(&rate.Limiter{}),
		rcmgr.WithMetricsDisabled(),
	)
}

// ID returns this peer's libp2p ID.
func (m *Mesh) ID() string { return m.host.ID().String() }

// Addrs returns the /p2p/ multiaddrs that anybody can dial, loopback last. Those
// through a relay are for members, who learn them on their links.
func (m *Mesh) Addrs() []string { return fullAddrs(m.host.ID(), m.directAddrs()) }

// ListenAddrs returns the addresses as bound, with their ports filled in.
func (m *Mesh) ListenAddrs() []string {
	var out []string
	for _, addr := range m.host.Network().ListenAddresses() {
		if !isRelayed(addr) {
			out = append(out, addr.String())
		}
	}
	slices.Sort(out)
	return out
}

// directAddrs puts what the user announced first, since a list may be cut short.
func (m *Mesh) directAddrs() []ma.Multiaddr {
	addrs := m.host.Addrs()
	if bound := m.host.Network().ListenAddresses(); m.own != nil && len(bound) > 0 {
		// The swarm would answer from a cache, a minute behind a machine that moves.
		var err error
		if addrs, err = manet.ResolveUnspecifiedAddresses(bound, nil); err != nil {
			m.log.Warn("cannot list this machine's addresses", "err", err)
		}
	}
	return slices.Concat(m.announced, slices.DeleteFunc(tidy(addrs), func(a ma.Multiaddr) bool {
		return isRelayed(a) || ma.Contains(m.announced, a)
	}))
}
