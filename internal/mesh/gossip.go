package mesh

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"sync"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/factmesh/factmesh/internal/limits"
)

const (
	// rpcBytes bounds one gossipsub RPC: the largest message, and as much
	// again for the control messages beside it.
	rpcBytes = 2 * limits.GossipBytes
	// seenTTL is how long a message's ID is kept to suppress its duplicates.
	// The default of two minutes costs too much memory at full rate.
	seenTTL = 20 * time.Second
)

// A gossipMode is how a peer gossips, as told to the neighbours it admits.
type gossipMode byte

const (
	gossipOff      gossipMode = iota
	gossipTunnel              // inside links only
	gossipBorrowed            // on its program's PubSub, with those that have one too
)

func (m *Mesh) gossipMode() gossipMode {
	switch {
	case m.cfg.NoGossip:
		return gossipOff
	case m.cfg.PubSub != nil:
		return gossipBorrowed
	default:
		return gossipTunnel
	}
}

// tunnelsWith reports whether a link between the two modes carries gossip.
func (a gossipMode) tunnelsWith(b gossipMode) bool {
	return min(a, b) == gossipTunnel
}

// gossip is the mesh's gossipsub router, joined to a borrowed one if there is one.
type gossip struct {
	m        *Mesh
	handler  Handler
	view     *view
	topic    *pubsub.Topic
	borrowed *borrowed // or nil
	stop     context.CancelFunc
	judging  sync.RWMutex // read-held during Handler.Gossip, so that close can wait
}

func newGossip(m *Mesh, h Handler) (_ *gossip, err error) {
	ctx, stop := context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			stop()
		}
	}()
	g := &gossip{m: m, handler: h, stop: stop}
	name := string(m.protocol)
	if g.view, err = newView(m.host, name, &m.gossipDropped); err != nil {
		return nil, err
	}
	quiet := slog.New(slog.DiscardHandler) // pubsub logs whole messages
	ps, err := pubsub.NewGossipSubWithRouter(ctx, g.view, pubsub.DefaultGossipSubRouter(g.view),
		pubsub.WithGossipSubProtocols([]protocol.ID{tunnelProtocol}, pubsub.GossipSubDefaultFeatures),
		pubsub.WithGossipSubParams(routerParams()),
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		pubsub.WithFloodPublish(true),
		pubsub.WithSeenMessagesTTL(seenTTL),
		pubsub.WithMaxMessageSize(rpcBytes),
		pubsub.WithPeerOutboundQueueSize(limits.GossipQueueMessages),
		pubsub.WithValidateQueueSize(limits.GossipQueueMessages),
		pubsub.WithValidateWorkers(limits.GossipValidators),
		pubsub.WithSubscriptionFilter(pubsub.NewAllowlistSubscriptionFilter(name)),
		pubsub.WithAppSpecificRpcInspector(g.inspect),
		pubsub.WithRawTracer(tracer{&g.view.backlog, &m.gossipDropped}),
		pubsub.WithLogger(quiet),
		pubsub.WithRPCLogger(quiet),
	)
	if err != nil {
		return nil, err
	}
	if g.topic, _, err = join(ps, name, g.validate, pubsub.WithValidatorInline(true)); err != nil {
		return nil, err
	}
	if m.cfg.PubSub != nil {
		if g.borrowed, err = borrow(g, m.cfg.PubSub); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func routerParams() pubsub.GossipSubParams {
	p := pubsub.DefaultGossipSubParams()
	// An author floods all its neighbours, so most relayed copies are
	// duplicates, and a lower degree than the default is plenty.
	p.D, p.Dlo, p.Dhi, p.Dout, p.Dlazy = 4, 3, 6, 1, 3
	// Whole messages are kept for this many heartbeats, of a second each.
	p.HistoryLength, p.HistoryGossip = 3, 2
	// Below this size, saying that a message is not wanted costs as much as a copy.
	p.IDontWantMessageThreshold = 32 << 10
	p.Connectors = 0 // the router never dials
	return p
}

// join relays a topic through a validator. There is no subscription, whose
// buffer could overflow: the validator is the delivery.
func join(ps *pubsub.PubSub, name string, validate pubsub.ValidatorEx, opts ...pubsub.ValidatorOpt) (*pubsub.Topic, func() error, error) {
	topic, err := ps.Join(name, pubsub.WithTopicMessageIdFn(contentID))
	if err != nil {
		return nil, nil, err
	}
	if err := ps.RegisterTopicValidator(name, validate, opts...); err != nil {
		return nil, nil, errors.Join(err, topic.Close())
	}
	stopRelay, err := topic.Relay()
	if err != nil {
		return nil, nil, err
	}
	leave := func() error {
		stopRelay()
		return errors.Join(ps.UnregisterTopicValidator(name), topic.Close())
	}
	return topic, leave, nil
}

func contentID(msg *pb.Message) string {
	sum := sha256.Sum256(msg.GetData())
	return string(sum[:])
}

func (g *gossip) publish(payload []byte) {
	if len(payload) > limits.GossipBytes {
		g.m.gossipDropped.Add(1)
		return
	}
	data := append(g.view.audience((*tunnel).flows), listenerOf(g.m.host.ID())).address(payload)
	g.publishInTunnels(data)
	if g.borrowed != nil {
		g.borrowed.publish(data)
	}
}

func (g *gossip) publishInTunnels(data []byte) {
	if !g.view.empty() && g.topic.Publish(g.m.ctx, data) != nil {
		g.m.gossipDropped.Add(1)
	}
}

// inspect sees every RPC first, on the router's own goroutine.
func (g *gossip) inspect(from peer.ID, rpc *pubsub.RPC) error {
	for _, msg := range rpc.GetPublish() {
		if msg.GetTopic() != string(g.m.protocol) {
			return errors.New("message on a foreign topic")
		}
	}
	for _, msg := range rpc.GetPublish() {
		g.view.backlog.add(msg)
	}
	if len(rpc.GetSubscriptions()) > 0 {
		if t := g.view.tunnel(from); t != nil {
			t.subscribed.raise()
		}
	}
	return nil
}

func (g *gossip) validate(_ context.Context, from peer.ID, msg *pubsub.Message) pubsub.ValidationResult {
	if from == g.m.host.ID() {
		return pubsub.ValidationAccept
	}
	t := g.view.tunnel(from)
	if t == nil {
		return pubsub.ValidationIgnore
	}
	result, reached := g.judge(t.link, msg.GetData())
	if result != pubsub.ValidationAccept {
		return result
	}
	if g.borrowed != nil {
		g.borrowed.publish(msg.GetData())
	}
	if reached.includes(g.view.audience(func(*tunnel) bool { return true })) {
		return pubsub.ValidationIgnore
	}
	return result
}

// judge asks the handler about a message that came from an admitted link.
func (g *gossip) judge(l *link, data []byte) (pubsub.ValidationResult, audience) {
	g.judging.RLock()
	defer g.judging.RUnlock()
	if !l.live() {
		return pubsub.ValidationIgnore, nil
	}
	reached, payload, ok := splitMessage(data)
	if !ok || len(payload) > limits.GossipBytes {
		return pubsub.ValidationReject, nil
	}
	switch g.handler.Gossip(l.name, payload) {
	case Accept:
		return pubsub.ValidationAccept, reached
	case Ignore:
		return pubsub.ValidationIgnore, nil
	default:
		return pubsub.ValidationReject, nil
	}
}

// close is called once every link has ended.
func (g *gossip) close() error {
	g.judging.Lock()
	g.stop()
	g.judging.Unlock()
	if g.borrowed != nil {
		return g.borrowed.close()
	}
	return nil
}
