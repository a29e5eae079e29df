package mesh

import (
	"errors"
	"log/slog"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
)

// A Verdict is the handler's judgement of one gossiped message.
type Verdict int

const (
	// Accept relays the message.
	Accept Verdict = iota
	// Ignore is for what cannot be judged yet: no relay, and no penalty.
	Ignore
	// Reject is for what no honest member would send.
	Reject
)

// A Handler is told what the mesh hears. Peers are named by their libp2p ID
// as a string. Its methods may call any method of the mesh but Close.
type Handler interface {
	// Connected reports a new link. dialed is true if this side opened the
	// link or was told to Seek the peer, so it is true on at least one side.
	Connected(peer string, dialed bool)
	// Disconnected strictly alternates with Connected for one peer.
	Disconnected(peer string)
	// Receive is called between the two, in order, by one goroutine a link.
	// It may keep frame. Blocking holds back everything on that link.
	Receive(peer string, frame []byte)
	// Arriving is called by that goroutine whenever it has read more of a frame
	// and must wait for the rest: the peer is answering, over a slow line.
	Arriving(peer string)
	// Gossip delivers a message from an admitted peer, before it is relayed.
	// Calls are concurrent and may block briefly. It must not modify data.
	Gossip(peer string, data []byte) Verdict
}

// Config describes a mesh.
type Config struct {
	// Seed is the 32-byte Ed25519 seed of the host key. Unused with Host.
	Seed []byte
	// Listen holds TCP and QUIC multiaddrs. With none, the mesh only dials.
	// Unused with Host.
	Listen []string
	// Announce holds addresses that reach this peer but are not its machine's,
	// such as a forwarded port.
	Announce []string
	// Relay carries links between members that cannot dial each other. It
	// cannot be used with Host.
	Relay bool
	// MDNS looks for members on the local networks that the peer listens on.
	MDNS bool
	// Host is the host program's own, if it has one. It is never closed.
	Host host.Host
	// PubSub is the host program's own, on Host. It carries the gossip
	// between members that both brought one. It cannot be told whom to serve,
	// so nothing is given to it while a stranger subscribes to the topic; one
	// that subscribes later can still fetch the last few seconds of messages.
	PubSub *pubsub.PubSub
	// NoGossip turns gossip off in both directions.
	NoGossip bool
	// Network scopes the stream protocol and the topic, so that several
	// networks can share a host. Only a hash of it is shown to others.
	Network [32]byte
	// Known holds the addresses last given to Remember.
	Known []string
	// Remember, if set, is called with the whole address book after it
	// changes. Calls are serialised, and none follows Close.
	Remember func(addrs []string)
	// Logger may be nil.
	Logger *slog.Logger
}

// Stats counts from the moment the mesh was made.
type Stats struct {
	// FramesDropped counts frames that had no link, or no room in its queue.
	FramesDropped uint64
	// GossipDropped counts gossip that was too large, found a queue full, or
	// was kept from a borrowed PubSub because a stranger was listening.
	GossipDropped uint64
	// BytesSent and BytesReceived count all that crossed links, before
	// encryption. They leave out what a borrowed PubSub carries.
	BytesSent, BytesReceived uint64
}

var (
	// ErrAddress is wrapped by the error for an address that cannot be used.
	ErrAddress = errors.New("bad address")
	// ErrOtherNetwork is the dial error for a host that is not in this network.
	ErrOtherNetwork = errors.New("the peer is not serving this network: it belongs to another, or is still starting")
	// ErrRefused is the dial error for a peer that turned the link down.
	ErrRefused = errors.New("the peer refused the link")
	// ErrNotAdmitted is the dial error after a link that ended before both
	// sides had admitted each other.
	ErrNotAdmitted = errors.New("the peer answered, but the link ended before membership was shown")
)
