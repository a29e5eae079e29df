package main

import (
	"context"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
)

// gossipQueue replaces queues of 32, which drop most of a burst.
const gossipQueue = 1 << 14

// newHost listens on loopback, with all that can be left out of libp2p left out.
func newHost(more ...libp2p.Option) (host.Host, error) {
	return libp2p.New(append(more,
		libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"),
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Security(noise.ID, noise.New),
		libp2p.ResourceManager(&network.NullResourceManager{}),
		libp2p.DisableRelay(),
		libp2p.DisableMetrics(),
	)...)
}

// newGossip signs nothing, and names a message by its sequence number.
func newGossip(ctx context.Context, h host.Host, more ...pubsub.Option) (*pubsub.PubSub, error) {
	return pubsub.NewGossipSub(ctx, h, append(more,
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithFloodPublish(true),
		pubsub.WithPeerOutboundQueueSize(gossipQueue),
		pubsub.WithValidateQueueSize(gossipQueue),
	)...)
}
