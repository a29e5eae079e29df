package mesh

import (
	"context"
	"testing"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
)

// wronged is a host that objects to a forced dial, and to one that backs off.
type wronged struct {
	host.Host
	t *testing.T
}

func (h wronged) Connect(ctx context.Context, to peer.AddrInfo) error {
	if forced, _ := network.GetForceDirectDial(ctx); forced {
		h.t.Error("a dial was forced, with no relayed connection to leave")
	}
	if h.Network().(*swarm.Swarm).Backoff().Backoff(to.ID, to.Addrs[0]) {
		h.t.Error("a dial was left to libp2p's backoff")
	}
	return h.Host.Connect(ctx, to)
}

func TestAnOrdinaryDialSkipsTheBackoffUnforced(t *testing.T) {
	h, _ := plainHost(t)
	a, b := start(t, Config{Host: wronged{h, t}}), start(t, seeded(1))
	id, addr, err := parseAddr(b.Addrs()[0])
	must(t, err)
	h.Network().(*swarm.Swarm).Backoff().AddBackoff(id, addr)
	connect(a, b)
}
