package peer

import (
	"log/slog"
	"time"

	"github.com/ipfs/go-datastore"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"

	"github.com/factmesh/factmesh/crdt"
)

// DefaultListen is a free port on loopback.
const DefaultListen = "/ip4/127.0.0.1/tcp/0"

// Option changes how Open opens a peer.
type Option func(*options)

type options struct {
	name      string
	ticket    *string
	identity  *Identity
	listen    []string
	announce  []string
	connect   []string
	relay     bool
	mdns      bool
	asBefore  bool
	noGossip  bool
	offline   bool
	mustExist bool

	host   host.Host
	pubsub *pubsub.PubSub
	store  datastore.Batching
	logger *slog.Logger
	now    func() time.Time
	funcs  map[string]crdt.StrategyFunc

	embedder Embedder
}

// Name names the first agent of a network that Open founds. It is "admin"
// otherwise. A ticket names the agent that joins with it.
func Name(name string) Option { return func(o *options) { o.name = name } }

// Join joins the network of a ticket from Invite, instead of founding one. Open
// then returns once the peer holds all that the inviting peer held. The same
// ticket may be passed again on every later start.
func Join(ticket string) Option { return func(o *options) { o.ticket = &ticket } }

// As runs the peer as an exported agent, and never founds a network. Any number of
// peers may share one identity. In an empty directory Open returns once the peer
// has caught up with a member. The identity may be passed again on every start.
func As(id Identity) Option { return func(o *options) { o.identity = &id } }

// Listen sets the multiaddrs to listen on, in place of DefaultListen. To be
// reached from other machines use one like "/ip4/0.0.0.0/tcp/4001", or for QUIC
// "/ip4/0.0.0.0/udp/4001/quic-v1". Port 0 picks a free port, and the same one on
// later starts if it is still free.
func Listen(multiaddrs ...string) Option {
	return func(o *options) { o.listen = append(o.listen, multiaddrs...) }
}

// Announce tells members and tickets of addresses that reach this peer but are not
// its machine's own: a forwarded port, a cloud host's public IP or a DNS name.
func Announce(multiaddrs ...string) Option {
	return func(o *options) { o.announce = append(o.announce, multiaddrs...) }
}

// Relay carries links between members that cannot dial each other, and lets them
// punch holes through their NATs. It serves no stranger, and excludes WithHost.
func Relay() Option { return func(o *options) { o.relay = true } }

// MDNS finds members, and lets them find this peer, on the local networks that it
// listens on.
func MDNS() Option { return func(o *options) { o.mdns = true } }

// ListenAsBefore takes Listen, Announce, Relay and MDNS from the peer's last run,
// unless Listen is given. So a program that only stands in for another stays where
// other peers look for it.
func ListenAsBefore() Option { return func(o *options) { o.asBefore = true } }

// Connect keeps a link to members at these addresses, as Peer.Addrs gives them.
// Peers remember and share addresses, so this is needed only when all have moved.
func Connect(multiaddrs ...string) Option {
	return func(o *options) { o.connect = append(o.connect, multiaddrs...) }
}

// WithoutGossip leaves replication to reconciliation alone. Writes then take a
// few tenths of a second to spread.
func WithoutGossip() Option { return func(o *options) { o.noGossip = true } }

// Offline neither listens nor dials. Writes go out when the peer next runs online.
func Offline() Option { return func(o *options) { o.offline = true } }

// MustExist makes Open fail with ErrNoPeer rather than found a network.
func MustExist() Option { return func(o *options) { o.mustExist = true } }

// WithHost uses the program's own libp2p host, and leaves it open on Close.
func WithHost(h host.Host) Option { return func(o *options) { o.host = h } }

// WithPubSub gossips on the program's own pubsub, which must be on the host
// given to WithHost. A shared pubsub cannot be told whom to serve: a stranger
// that subscribes to the topic pauses gossip, and can fetch the headers and
// sealed content of the last few seconds.
func WithPubSub(ps *pubsub.PubSub) Option { return func(o *options) { o.pubsub = ps } }

// WithDatastore keeps the log in store, under the key /factmesh, and leaves the
// store open on Close. The store must be safe for concurrent use, and durable
// once Sync returns. If the directory given to Open is "", the private keys go
// in the store too; with an in-memory store nothing then touches the disk.
func WithDatastore(store datastore.Batching) Option { return func(o *options) { o.store = store } }

// WithLogger logs to logger. Content and keys are never logged. By default
// nothing is.
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// WithClock takes the time for stamps and expiry from now.
func WithClock(now func() time.Time) Option { return func(o *options) { o.now = now } }

// WithStrategy registers a function that rules can select as "func:" and its name.
// Every peer that reads such a slot needs the same one: without it, rival claims
// read as a dispute.
func WithStrategy(name string, pick crdt.StrategyFunc) Option {
	return func(o *options) { o.funcs[name] = pick }
}
