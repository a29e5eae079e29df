package mesh

import (
	"context"
	"errors"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peer"
)

// borrowed is the network's topic on the host program's PubSub. What is
// accepted there is published in the tunnels, and the other way round.
type borrowed struct {
	g     *gossip
	topic *pubsub.Topic
	leave func() error
}

func borrow(g *gossip, ps *pubsub.PubSub) (b *borrowed, err error) {
	b = &borrowed{g: g}
	b.topic, b.leave, err = join(ps, string(g.m.protocol), b.validate)
	return b, err
}

// membersOnly reports whether every subscriber is admitted. The router would
// serve one that is not, so the only defence is to give it nothing.
func (b *borrowed) membersOnly() bool {
	for _, id := range b.topic.ListPeers() {
		if b.g.m.member(id) == nil {
			return false
		}
	}
	return true
}

func (b *borrowed) publish(data []byte) {
	if !b.membersOnly() || b.topic.Publish(b.g.m.ctx, data) != nil {
		b.g.m.gossipDropped.Add(1)
	}
}

func (b *borrowed) validate(_ context.Context, from peer.ID, msg *pubsub.Message) pubsub.ValidationResult {
	if from == b.g.m.host.ID() {
		return pubsub.ValidationAccept
	}
	l := b.g.m.member(from)
	if l == nil {
		return pubsub.ValidationIgnore
	}
	result, _ := b.g.judge(l, msg.GetData())
	if result != pubsub.ValidationAccept {
		return result
	}
	b.g.publishInTunnels(msg.GetData())
	if !b.membersOnly() {
		return pubsub.ValidationIgnore
	}
	return result
}

// close leaves the topic. It is no error if the program stopped its PubSub first.
func (b *borrowed) close() error {
	if err := b.leave(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
