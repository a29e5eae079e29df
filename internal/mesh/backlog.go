package mesh

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/factmesh/factmesh/internal/limits"
)

// messageOverheadBytes is what a decoded message costs beyond its data. It
// keeps a full backlog of empty messages shorter than the validation queue.
const messageOverheadBytes = 512

// A backlog measures the messages that wait for a validator. Gossipsub bounds
// them only in number, and drops the excess; with this, links wait instead.
type backlog struct {
	mu    sync.Mutex
	bytes int
	eased chan struct{} // set while full, and closed when that ends
}

func (b *backlog) add(msg *pb.Message)    { b.change(len(msg.GetData()) + messageOverheadBytes) }
func (b *backlog) remove(msg *pb.Message) { b.change(-len(msg.GetData()) - messageOverheadBytes) }

func (b *backlog) change(bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes += bytes
	switch full := b.bytes > limits.GossipBacklogBytes; {
	case full && b.eased == nil:
		b.eased = make(chan struct{})
	case !full && b.eased != nil:
		close(b.eased)
		b.eased = nil
	}
}

// wait blocks while the backlog is full.
func (b *backlog) wait(ctx context.Context) {
	b.mu.Lock()
	eased := b.eased
	b.mu.Unlock()
	if eased != nil {
		select {
		case <-eased:
		case <-ctx.Done():
		}
	}
}

// The tracer counts drops and takes messages off the backlog. Each message
// received is traced once as validated, duplicate, or rejected unvalidated.
type tracer struct {
	backlog *backlog
	dropped *atomic.Uint64
}

func (t tracer) ValidateMessage(msg *pubsub.Message)  { t.backlog.remove(msg.Message) }
func (t tracer) DuplicateMessage(msg *pubsub.Message) { t.backlog.remove(msg.Message) }

func (t tracer) RejectMessage(msg *pubsub.Message, reason string) {
	switch reason {
	case pubsub.RejectValidationFailed, pubsub.RejectValidationIgnored:
		return // traced before, as validated
	case pubsub.RejectValidationQueueFull:
		t.dropped.Add(1)
	}
	t.backlog.remove(msg.Message)
}

func (t tracer) DropRPC(rpc *pubsub.RPC, _ peer.ID) { t.dropped.Add(uint64(len(rpc.GetPublish()))) }

func (tracer) OnNewOutboundStream(peer.ID, protocol.ID)             {}
func (tracer) OnClosedOutboundStream(peer.ID)                       {}
func (tracer) Join(string)                                          {}
func (tracer) Leave(string)                                         {}
func (tracer) Graft(peer.ID, string)                                {}
func (tracer) Prune(peer.ID, string)                                {}
func (tracer) DeliverMessage(*pubsub.Message)                       {}
func (tracer) ThrottlePeer(peer.ID)                                 {}
func (tracer) RecvRPC(*pubsub.RPC)                                  {}
func (tracer) SendRPC(*pubsub.RPC, peer.ID)                         {}
func (tracer) SendRPCCompleted(*pubsub.RPC, peer.ID, time.Duration) {}
func (tracer) UndeliverableMessage(*pubsub.Message)                 {}
