package mesh

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/factmesh/factmesh/internal/limits"
)

// newHost makes a TCP host that contacts nobody of its own accord, and binds
// every one of the listen addresses or none.
func newHost(seed []byte, listen []string) (host.Host, error) {
	if len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("host key seed has %d bytes, want %d", len(seed), ed25519.SeedSize)
	}
	key, err := crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed))
	if err != nil {
		return nil, fmt.Errorf("host key: %w", err)
	}
	resources, err := newResourceManager()
	if err != nil {
		return nil, fmt.Errorf("resource manager: %w", err)
	}
	h, err := libp2p.New(
		libp2p.Identity(key),
		libp2p.NoListenAddrs,
		// With SO_REUSEPORT, a second process would silently share the port.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		// Noise is quicker for small messages, and as quick in bulk. TLS is
		// for borrowed hosts that lack it.
		libp2p.Security(noise.ID, noise.New),
		libp2p.Security(libp2ptls.ID, libp2ptls.New),
		libp2p.ResourceManager(resources),
		libp2p.ConnectionManager(connmgr.NullConnMgr{}),
		libp2p.SwarmOpts(swarm.WithDialRanker(swarm.NoDelayDialRanker)),
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		// Identify answers anybody, so it is given no addresses to tell.
		libp2p.AddrsFactory(func([]ma.Multiaddr) []ma.Multiaddr { return nil }),
		libp2p.DisableIdentifyAddressDiscovery(),
		libp2p.ForceReachabilityPrivate(), // no AutoNAT probes
		libp2p.DisableRelay(),
		libp2p.DisableMetrics(),
		libp2p.Ping(false),
	)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("libp2p host: %w", err), resources.Close())
	}
	// One at a time: given several, libp2p is content if any one binds.
	for _, s := range listen {
		if err := bind(h, s); err != nil {
			return nil, errors.Join(err, h.Close())
		}
	}
	return h, nil
}

func bind(h host.Host, s string) error {
	addr, err := ma.NewMultiaddr(s)
	if err != nil {
		return fmt.Errorf("%w %q: listen on a multiaddr such as /ip4/127.0.0.1/tcp/4001: %w", ErrAddress, s, err)
	}
	if err := h.Network().Listen(addr); err != nil {
		return fmt.Errorf("cannot listen on %s; choose another TCP address, or port 0 for a free one: %w", addr, err)
	}
	return nil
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

// Addrs returns the /p2p/ multiaddrs that others can dial, loopback last.
func (m *Mesh) Addrs() []string { return fullAddrs(m.host.ID(), m.ownAddrs()) }

// ListenAddrs returns the addresses as bound, with their ports filled in.
func (m *Mesh) ListenAddrs() []string {
	var out []string
	for _, addr := range m.host.Network().ListenAddresses() {
		out = append(out, addr.String())
	}
	slices.Sort(out)
	return out
}

func (m *Mesh) ownAddrs() []ma.Multiaddr {
	addrs := m.host.Addrs()
	if m.ownsHost {
		var err error
		if addrs, err = m.host.Network().InterfaceListenAddresses(); err != nil {
			m.log.Warn("cannot list this machine's addresses", "err", err)
		}
	}
	return tidy(addrs)
}
