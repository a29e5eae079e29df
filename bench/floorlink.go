package main

import (
	"context"
	"errors"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/factmesh/factmesh/internal/wire"
)

// The floor gossips as sparingly as Factmesh does: a stream of writes goes in one
// message every floorPace, and nothing is relayed.
const (
	floorPace         = 2 * time.Millisecond
	floorMessageBytes = 64 << 20
)

// floorLink is one floor peer's end of gossipsub.
type floorLink struct {
	host   host.Host
	topic  *pubsub.Topic
	outbox chan signedFacts
}

// open links to others, and hands each message from them to deliver.
func (l *floorLink) open(ctx context.Context, others []*floorPeer, deliver func([]signedFacts)) (err error) {
	if l.host, err = newHost(); err != nil {
		return err
	}
	gossip, err := newGossip(ctx, l.host, pubsub.WithMaxMessageSize(floorMessageBytes))
	if err != nil {
		return err
	}
	if l.topic, err = gossip.Join(namespace); err != nil {
		return err
	}
	l.outbox = make(chan signedFacts, gossipQueue)
	err = gossip.RegisterTopicValidator(namespace, func(_ context.Context, from peer.ID, m *pubsub.Message) pubsub.ValidationResult {
		if from == l.host.ID() {
			return pubsub.ValidationAccept
		}
		var group []signedFacts
		for r := wire.NewReader(m.GetData()); r.Offset() < len(m.GetData()); {
			group = append(group, r.Bytes(floorMessageBytes))
		}
		deliver(group)
		return pubsub.ValidationIgnore
	}, pubsub.WithValidatorInline(true))
	_, errRelay := l.topic.Relay()
	for _, other := range others {
		err = errors.Join(err, l.host.Connect(ctx, *host.InfoFromHost(other.link.host)))
	}
	return errors.Join(err, errRelay)
}

// send empties the outbox until ctx ends.
func (l *floorLink) send(ctx context.Context) (err error) {
	for err == nil {
		select {
		case first := <-l.outbox:
			message := wire.AppendBytes(nil, first)
			for len(l.outbox) > 0 && len(message) < floorMessageBytes/2 {
				message = wire.AppendBytes(message, <-l.outbox)
			}
			err = l.topic.Publish(ctx, message)
			time.Sleep(floorPace)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}
