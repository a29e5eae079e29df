package mesh

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/factmesh/factmesh/internal/limits"
)

// parseAddr splits a /…/p2p/ID multiaddr.
func parseAddr(s string) (peer.ID, ma.Multiaddr, error) {
	const form = "want the form /ip4/HOST/tcp/PORT/p2p/ID"
	full, err := ma.NewMultiaddr(s)
	if err != nil {
		return "", nil, fmt.Errorf("%w %q: %s: %w", ErrAddress, s, form, err)
	}
	addr, id := peer.SplitAddr(full)
	if id == "" {
		return "", nil, fmt.Errorf("%w %q: it does not end in /p2p/ID; %s", ErrAddress, s, form)
	}
	if !dialable(addr) {
		return "", nil, fmt.Errorf("%w %q: it names no host and port to dial; %s", ErrAddress, s, form)
	}
	return id, addr, nil
}

// ParseListen reads an address to listen on.
func ParseListen(s string) (ma.Multiaddr, error) {
	addr, err := ma.NewMultiaddr(s)
	if err != nil || !manet.IsThinWaist(addr) || !carried(addr) {
		return nil, fmt.Errorf("%w %q: listen on /ip4/0.0.0.0/tcp/4001 for TCP, or /ip4/0.0.0.0/udp/4001/quic-v1 for QUIC", ErrAddress, s)
	}
	return addr, nil
}

// ParseAnnounced reads an address at which others reach this peer.
func ParseAnnounced(s string) (ma.Multiaddr, error) {
	addr, err := ma.NewMultiaddr(s)
	if err != nil || !dialable(addr) || !carried(addr) || addr[1].Value() == "0" {
		return nil, fmt.Errorf("%w %q: announce the host and port that others dial, as in /ip4/203.0.113.7/tcp/4001 or /dns4/NAME/tcp/4001", ErrAddress, s)
	}
	return addr, nil
}

// carried reports whether what follows addr's host is TCP or QUIC, and no more.
func carried(addr ma.Multiaddr) bool {
	return len(addr) == 2 && addr[1].Code() == ma.P_TCP ||
		len(addr) == 3 && addr[1].Code() == ma.P_UDP && addr[2].Code() == ma.P_QUIC_V1
}

func fullAddrs(id peer.ID, addrs []ma.Multiaddr) []string {
	out := make([]string, len(addrs))
	for i, addr := range addrs {
		out[i] = addr.String() + "/p2p/" + id.String()
	}
	return out
}

// dialable reports whether addr names one host and a way to reach it. The way
// through a relay is /p2p/RELAY/p2p-circuit: the link to the relay does the rest.
func dialable(addr ma.Multiaddr) bool {
	if len(addr) < 2 || len(addr.Bytes()) > limits.AddrBytes {
		return false
	}
	if isRelayed(addr) {
		return len(addr) == 2 && addr[0].Code() == ma.P_P2P
	}
	return isName(addr) || manet.IsThinWaist(addr) && !manet.IsIPUnspecified(addr) && !manet.IsIP6LinkLocal(addr)
}

func isRelayed(addr ma.Multiaddr) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
}

func isName(addr ma.Multiaddr) bool {
	code := addr[0].Code()
	return code == ma.P_DNS || code == ma.P_DNS4 || code == ma.P_DNS6
}

func isLoopback(addr ma.Multiaddr) bool {
	if len(addr) > 0 && isName(addr) {
		name := "." + strings.TrimSuffix(strings.ToLower(addr[0].Value()), ".")
		return strings.HasSuffix(name, ".localhost")
	}
	return manet.IsIPLoopback(addr)
}

// foreign keeps the IP addresses that mean the same on another machine.
func foreign(addrs []ma.Multiaddr) []ma.Multiaddr {
	return slices.DeleteFunc(addrs, func(a ma.Multiaddr) bool { return isLoopback(a) || isName(a) || isRelayed(a) })
}

// reach orders addresses by how many peers they are likely to serve.
func reach(addr ma.Multiaddr) int {
	switch {
	case isLoopback(addr):
		return 0
	case isRelayed(addr):
		return 3
	case manet.IsPrivateAddr(addr):
		return 1
	default:
		return 2
	}
}

// tidy returns the dialable addresses of the lists, once each, in a fixed
// order that has the widest reach first and loopback last.
func tidy(lists ...[]ma.Multiaddr) []ma.Multiaddr {
	addrs := slices.DeleteFunc(slices.Concat(lists...), func(a ma.Multiaddr) bool { return !dialable(a) })
	slices.SortFunc(addrs, func(a, b ma.Multiaddr) int { return cmp.Or(reach(b)-reach(a), a.Compare(b)) })
	return slices.CompactFunc(addrs, ma.Multiaddr.Equal)
}

// few keeps as many of the first addresses as one source may give for a peer.
func few(addrs []ma.Multiaddr) []ma.Multiaddr {
	return addrs[:min(len(addrs), limits.PeerAddrs)]
}

func sameAddrs(a, b []ma.Multiaddr) bool { return slices.EqualFunc(a, b, ma.Multiaddr.Equal) }
