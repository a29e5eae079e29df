package mesh

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/factmesh/factmesh/internal/limits"
)

// tunnelProtocol is the version of gossipsub spoken inside links.
const tunnelProtocol = pubsub.GossipSubID_v12

// A tunnel carries gossipsub's RPCs as frames of one admitted link.
type tunnel struct {
	view   *view
	link   *link
	alias  peer.ID
	ctx    context.Context
	cancel context.CancelFunc
	rpcs   chan frame // from the link to gossipsub

	opened     signal // gossipsub has written to the tunnel
	subscribed signal // gossipsub has read the opening RPC
	attached   atomic.Bool
}

// attach shows the tunnel to gossipsub, and returns once gossipsub would
// publish to it. It waits only for the router's loop, which never blocks.
func (t *tunnel) attach() {
	joined := event.EvtPeerProtocolsUpdated{Peer: t.alias, Added: []protocol.ID{tunnelProtocol}}
	if t.view.joined.Emit(joined) != nil || !t.await(t.opened) {
		return
	}
	go t.view.inbound(&tunnelStream{Stream: t.link.stream, t: t, rpcs: t.rpcs, unread: t.view.opening})
	t.attached.Store(t.await(t.subscribed))
}

// flows reports whether what is published now is on its way to the neighbour.
func (t *tunnel) flows() bool {
	return t.attached.Load() && t.link.live() && t.link.out.carriesGossip()
}

func (t *tunnel) await(s signal) bool {
	select {
	case <-s:
		return true
	case <-t.ctx.Done():
		return false
	}
}

// deliver hands an RPC to gossipsub, and blocks while that is behind.
func (t *tunnel) deliver(rpc frame) {
	t.view.backlog.wait(t.ctx)
	select {
	case t.rpcs <- rpc:
	case <-t.ctx.Done():
	}
}

// A tunnelStream is one direction of a tunnel. Gossipsub reads the outbound
// one only to learn of its end, so that one has no rpcs.
type tunnelStream struct {
	network.Stream
	t      *tunnel
	rpcs   <-chan frame
	last   frame
	unread []byte // of last
}

func (s *tunnelStream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		s.last.release()
		s.last, s.unread = frame{}, nil
		select {
		case s.last = <-s.rpcs:
			s.unread = s.last.body
		case <-s.t.ctx.Done():
			return 0, io.EOF
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Write never blocks, so gossip waits in the link's queue, which is bounded in
// bytes. Gossipsub writes one whole RPC a call, so dropping one is safe.
func (s *tunnelStream) Write(rpc []byte) (int, error) {
	t := s.t
	if t.ctx.Err() != nil {
		return 0, network.ErrReset
	}
	t.opened.raise()
	f := newFrame(kindGossip, len(rpc))
	copy(f.body, rpc)
	if !t.link.out.push(f, limits.GossipQueueBytes) && t.link.live() {
		t.view.dropped.Add(1)
	}
	return len(rpc), nil
}

func (s *tunnelStream) Close() error {
	s.t.cancel()
	return nil
}

func (s *tunnelStream) Reset() error                     { return s.Close() }
func (s *tunnelStream) SetWriteDeadline(time.Time) error { return nil }
func (s *tunnelStream) Protocol() protocol.ID            { return tunnelProtocol }
func (s *tunnelStream) Conn() network.Conn               { return aliasConn{s.Stream.Conn(), s.t.alias} }

type aliasConn struct {
	network.Conn
	alias peer.ID
}

func (c aliasConn) RemotePeer() peer.ID { return c.alias }
