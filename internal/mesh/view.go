package mesh

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"google.golang.org/protobuf/encoding/protodelim"
)

// A view is the host as gossipsub sees it: its peers are the admitted links,
// and its streams are tunnels through them.
//
// pubsub.WithPeerFilter would not do. Flood publishing ignores it, a filtered
// peer is still told our topics, and one that is filtered later stays grafted.
//
// Each link appears under an alias of its own. Gossipsub keeps its state by
// peer ID, so the end of an old link would otherwise wipe the subscription
// that came on the new one, and it stops reopening streams after four tries.
type view struct {
	host.Host
	bus     event.Bus
	joined  event.Emitter
	inbound network.StreamHandler // gossipsub's
	opening []byte                // the first RPC read from every tunnel
	backlog backlog
	dropped *atomic.Uint64

	mu      sync.RWMutex
	serial  uint64
	tunnels map[peer.ID]*tunnel // by alias
}

func newView(h host.Host, topic string, dropped *atomic.Uint64) (*view, error) {
	// A link exists for this one topic. Saying so on the neighbour's behalf
	// spares a round trip before publishing and a heartbeat before relaying.
	var opening bytes.Buffer
	_, err := protodelim.MarshalTo(&opening, &pb.RPC{
		Subscriptions: []*pb.RPC_SubOpts{{Topicid: &topic, Subscribe: new(true)}},
		Control:       &pb.ControlMessage{Graft: []*pb.ControlGraft{{TopicID: &topic}}},
	})
	if err != nil {
		return nil, err
	}
	v := &view{Host: h, bus: eventbus.NewBus(), opening: opening.Bytes(), dropped: dropped, tunnels: map[peer.ID]*tunnel{}}
	v.joined, err = v.bus.Emitter(new(event.EvtPeerProtocolsUpdated))
	return v, err
}

// newTunnel makes a tunnel that lasts no longer than the link.
func (v *view) newTunnel(l *link) *tunnel {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.serial++
	t := &tunnel{
		view:       v,
		link:       l,
		alias:      peer.ID(strconv.FormatUint(v.serial, 10)),
		rpcs:       make(chan frame, 1),
		opened:     newSignal(),
		subscribed: newSignal(),
	}
	t.ctx, t.cancel = context.WithCancel(l.ctx)
	v.tunnels[t.alias] = t
	context.AfterFunc(t.ctx, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.tunnels, t.alias)
	})
	return t
}

// tunnel returns the open tunnel with this alias, or nil.
func (v *view) tunnel(alias peer.ID) *tunnel {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if t := v.tunnels[alias]; t != nil && t.ctx.Err() == nil {
		return t
	}
	return nil
}

// audience returns who is at the other end of each tunnel that picks keeps.
func (v *view) audience(picks func(*tunnel) bool) audience {
	v.mu.RLock()
	defer v.mu.RUnlock()
	a := make(audience, 0, len(v.tunnels)+1)
	for _, t := range v.tunnels {
		if picks(t) {
			a = append(a, listenerOf(t.link.id))
		}
	}
	return a
}

func (v *view) empty() bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return len(v.tunnels) == 0
}

func (v *view) EventBus() event.Bus                                     { return v.bus }
func (v *view) ConnManager() connmgr.ConnManager                        { return connmgr.NullConnMgr{} }
func (v *view) Network() network.Network                                { return viewNetwork{v.Host.Network(), v} }
func (v *view) SetStreamHandler(_ protocol.ID, h network.StreamHandler) { v.inbound = h }

func (v *view) NewStream(_ context.Context, alias peer.ID, _ ...protocol.ID) (network.Stream, error) {
	t := v.tunnel(alias)
	if t == nil {
		return nil, network.ErrNoConn
	}
	return &tunnelStream{Stream: t.link.stream, t: t}, nil
}

type viewNetwork struct {
	network.Network
	v *view
}

func (n viewNetwork) Peers() []peer.ID {
	n.v.mu.RLock()
	defer n.v.mu.RUnlock()
	return slices.Collect(maps.Keys(n.v.tunnels))
}

func (n viewNetwork) Connectedness(alias peer.ID) network.Connectedness {
	if n.v.tunnel(alias) == nil {
		return network.NotConnected
	}
	return network.Connected
}

func (viewNetwork) ConnsToPeer(peer.ID) []network.Conn { return nil }
