package mesh

import (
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

func fullAddrs(id peer.ID, addrs []ma.Multiaddr) []string {
	out := make([]string, len(addrs))
	for i, addr := range addrs {
		out[i] = addr.String() + "/p2p/" + id.String()
	}
	return out
}

// dialable reports whether addr names one host and a way to reach it.
func dialable(addr ma.Multiaddr) bool {
	if len(addr) < 2 || len(addr.Bytes()) > limits.AddrBytes {
		return false
	}
	return isName(addr) || manet.IsThinWaist(addr) && !manet.IsIPUnspecified(addr)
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

// tidy returns the dialable addresses of the lists, once each, in a fixed
// order with loopback last.
func tidy(lists ...[]ma.Multiaddr) []ma.Multiaddr {
	addrs := slices.DeleteFunc(slices.Concat(lists...), func(a ma.Multiaddr) bool { return !dialable(a) })
	slices.SortFunc(addrs, func(a, b ma.Multiaddr) int {
		switch {
		case isLoopback(a) == isLoopback(b):
			return a.Compare(b)
		case isLoopback(a):
			return 1
		default:
			return -1
		}
	})
	return slices.CompactFunc(addrs, ma.Multiaddr.Equal)
}

// few keeps as many of the first addresses as one source may give for a peer.
func few(addrs []ma.Multiaddr) []ma.Multiaddr {
	return addrs[:min(len(addrs), limits.PeerAddrs)]
}

func sameAddrs(a, b []ma.Multiaddr) bool { return slices.EqualFunc(a, b, ma.Multiaddr.Equal) }
