package mesh

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"

	"github.com/factmesh/factmesh/internal/limits"
)

// plainHost is what a host program would bring.
func plainHost(t *testing.T, opts ...pubsub.Option) (host.Host, *pubsub.PubSub) {
	t.Helper()
	h, err := libp2p.New(libp2p.ListenAddrStrings(loopback), libp2p.Transport(tcp.NewTCPTransport), libp2p.DisableRelay())
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	ps, err := pubsub.NewGossipSub(t.Context(), h, append(opts, pubsub.WithFloodPublish(true))...)
	must(t, err)
	return h, ps
}

// subscribe connects a plain gossipsub host to n's topic.
func subscribe(t *testing.T, n *node, opts ...pubsub.Option) (host.Host, *pubsub.Topic) {
	t.Helper()
	h, ps := plainHost(t, opts...)
	topic, err := ps.Join(string(n.protocol))
	must(t, err)
	_, err = topic.Relay()
	must(t, err)
	info, err := peer.AddrInfoFromString(n.Addrs()[0])
	must(t, err)
	must(t, h.Connect(t.Context(), *info))
	return h, topic
}

func TestGossipFlowsWhicheverSideAdmitsFirst(t *testing.T) {
	a, b := start(t, seeded(1), wary), start(t, seeded(2), wary)
	connect(a, b)
	// More reconnections than gossipsub would reopen a peer's stream for.
	for i := range 10 {
		first, second := a, b
		if i%2 == 1 {
			first, second = b, a
		}
		round := strconv.Itoa(i)
		first.Admit(second.ID())
		first.Publish([]byte("early " + round))
		second.Admit(first.ID())
		second.Publish([]byte("late " + round))
		second.hears("early " + round)
		first.hears("late " + round)

		a.Block(b.ID())
		parted(a, b)
		a.Unblock(b.ID())
		linked(a, b)
	}
}

func TestOnlyAcceptedGossipIsRelayed(t *testing.T) {
	var judged atomic.Int32
	a, c := start(t, seeded(1)), start(t, seeded(3))
	b := start(t, seeded(2), func(n *node) {
		n.verdict = func(data []byte) Verdict {
			judged.Add(1)
			return map[string]Verdict{"ignore": Ignore, "reject": Reject, "accept": Accept}[string(data)]
		}
	})
	a.Block(c.ID())
	connect(a, b)
	connect(c, b)
	a.Publish([]byte("ignore"))
	a.Publish([]byte("reject"))
	eventually(t, "two verdicts", func() bool { return judged.Load() == 2 })
	a.Publish([]byte("accept"))
	c.hears("accept")
	c.heardOnly("accept")
	a.heardOnly()
}

func TestGossipIsRelayedOnlyPastItsAudience(t *testing.T) {
	a, b, c := start(t, seeded(1)), start(t, seeded(2)), start(t, seeded(3))
	connect(a, b)
	connect(a, c)
	connect(b, c)
	eventually(t, "both tunnels flow", func() bool { return len(a.gossip.Load().view.audience((*tunnel).flows)) == 2 })
	large := strings.Repeat("x", 20_000)
	before := b.Stats().BytesSent
	a.Publish([]byte(large))
	b.hears(large)
	c.hears(large)

	a.Block(c.ID())
	parted(a, c)
	eventually(t, "the tunnel ends", func() bool { return len(a.gossip.Load().view.audience((*tunnel).flows)) == 1 })
	a.Publish([]byte("only by way of b"))
	c.hears("only by way of b")
	if sent := b.Stats().BytesSent - before; sent >= uint64(len(large)) {
		t.Errorf("b sent %d bytes, to neighbours that had them", sent)
	}
}

func TestGossipIsRelayedPastALinkThatOneSideHasYetToAdmit(t *testing.T) {
	a, b, c := start(t, seeded(1), wary), start(t, seeded(2)), start(t, seeded(3), wary)
	for _, n := range []*node{a, c} {
		connect(n, b)
		n.Admit(b.ID())
	}
	a.Publish([]byte("before"))
	c.hears("before")
	connect(a, c)
	a.Admit(c.ID())
	a.Publish([]byte("after"))
	c.hears("after")
}

func TestAnAudienceComesBackOrIsRefused(t *testing.T) {
	for _, n := range []int{0, 1, mostListeners, 300} {
		all := make(audience, n)
		for i := range all {
			all[i] = listener{byte(i), byte(i >> 8)}
		}
		msg := all.address([]byte("payload"))
		got, payload, ok := splitMessage(msg)
		if !ok || string(payload) != "payload" || !all.includes(got) || got.includes(all) != (n <= mostListeners) {
			t.Errorf("of %d, got %d and %q", n, len(got), payload)
		}
		for cut := range len(msg) - len("payload") {
			if _, _, ok := splitMessage(msg[:cut]); ok {
				t.Errorf("of %d, the first %d bytes passed", n, cut)
			}
		}
	}
}

func TestStrangersGetNothing(t *testing.T) {
	a, b := start(t, seeded(1), wary), start(t, seeded(2))
	connect(b, a)
	a.Admit(b.ID())

	var rpcs atomic.Int32
	plain, topic := subscribe(t, a, pubsub.WithNoAuthor(), pubsub.WithMessageIdFn(contentID),
		pubsub.WithAppSpecificRpcInspector(func(peer.ID, *pubsub.RPC) error {
			rpcs.Add(1)
			return nil
		}))
	eager := start(t, seeded(3)) // admits a, which does not admit it
	connect(eager, a)

	must(t, topic.Publish(t.Context(), []byte("from plain")))
	eager.Publish([]byte("from eager"))
	a.Publish([]byte("published"))
	b.Publish([]byte("relayed"))
	b.hears("published")
	a.hears("relayed")
	a.Send(eager.ID(), []byte("last"))
	eager.until("the last frame", func() bool { return len(eager.frames) == 1 })

	a.heardOnly("relayed")
	if got := eager.Stats().BytesReceived; got != headerBytes+uint64(len("last")) {
		t.Errorf("the stranger's link carried %d bytes", got)
	}
	if _, err := plain.NewStream(t.Context(), a.host.ID(), pubsub.GossipSubDefaultProtocols...); err == nil || rpcs.Load() > 0 {
		t.Errorf("a plain host reached gossipsub: %d RPCs, stream error %v", rpcs.Load(), err)
	}
}

func TestBurstIsNotLost(t *testing.T) {
	const small, large = 20_000, 40
	var heard atomic.Int32
	a := start(t, seeded(1))
	b := start(t, seeded(2), func(n *node) {
		n.verdict = func([]byte) Verdict {
			heard.Add(1)
			return Accept
		}
	})
	connect(a, b)
	for i := range small + large {
		size := 200
		if i >= small {
			size = limits.GossipBytes
		}
		data := make([]byte, size)
		binary.BigEndian.PutUint32(data, uint32(i))
		a.Publish(data)
	}
	a.Publish(make([]byte, limits.GossipBytes+1))
	eventually(t, "the whole burst", func() bool { return heard.Load() == small+large })
	if got := a.Stats().GossipDropped + b.Stats().GossipDropped; got != 1 {
		t.Errorf("GossipDropped = %d, want only the oversized one", got)
	}
	backlog := &b.gossip.Load().view.backlog
	eventually(t, "an empty backlog", func() bool {
		backlog.mu.Lock()
		defer backlog.mu.Unlock()
		return backlog.bytes == 0
	})
}

func TestNetworksShareAHostAndBlockCutsOne(t *testing.T) {
	ha, _ := plainHost(t)
	hb, _ := plainHost(t)
	a1, b1 := start(t, Config{Host: ha}), start(t, Config{Host: hb})
	a2, b2 := start(t, Config{Host: ha, Network: [32]byte{2}}), start(t, Config{Host: hb, Network: [32]byte{2}})
	connect(a1, b1)
	connect(a2, b2)

	a1.Block(b1.ID())
	a1.Send(b1.ID(), []byte("cut"))
	b1.Send(a1.ID(), []byte("cut"))
	a1.Publish([]byte("cut a"))
	b1.Publish([]byte("cut b"))
	parted(a1, b1)
	a2.Publish([]byte("two"))
	b2.hears("two")
	a1.heardOnly()
	b1.heardOnly()
	if len(a1.frames)+len(b1.frames) > 0 {
		t.Error("a frame crossed the cut")
	}
	a1.Unblock(b1.ID())
	linked(a1, b1)

	must(t, a1.Close())
	a2.Publish([]byte("still up"))
	b2.hears("still up")
}

func TestBorrowedPubSub(t *testing.T) {
	ha, psa := plainHost(t)
	hb, psb := plainHost(t)
	a, b, own := start(t, Config{Host: ha, PubSub: psa}), start(t, Config{Host: hb, PubSub: psb}), start(t, seeded(1))
	own.Block(b.ID())
	connect(a, b)
	connect(own, a)
	subscribed := func(ps *pubsub.PubSub, h host.Host) func() bool {
		return func() bool { return slices.Contains(ps.ListPeers(string(a.protocol)), h.ID()) }
	}
	eventually(t, "b's subscription", subscribed(psa, hb))
	eventually(t, "a's subscription", subscribed(psb, ha))
	b.Publish([]byte("outward"))
	own.hears("outward")
	own.Publish([]byte("inward"))
	b.hears("inward")

	stranger, _ := subscribe(t, a)
	eventually(t, "the stranger's subscription", subscribed(psa, stranger))
	before := a.Stats().GossipDropped
	a.Publish([]byte("withheld"))
	own.hears("withheld")
	if got := a.Stats().GossipDropped - before; got != 1 {
		t.Errorf("%d messages were kept from the borrowed PubSub, want 1", got)
	}

	must(t, a.Close())
	start(t, Config{Host: ha, PubSub: psa}) // the topic was left, so it can be joined again
}
