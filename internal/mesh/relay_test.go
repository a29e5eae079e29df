package mesh

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	pb "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	ma "github.com/multiformats/go-multiaddr"
)

const loopbackQUIC = "/ip4/127.0.0.1/udp/0/quic-v1"

func relaying(n byte) Config {
	cfg := seeded(n)
	cfg.Relay = true
	return cfg
}

// hidden is a peer that nobody can dial.
func hidden(n byte) Config { return Config{Seed: seeded(n).Seed} }

func TestQUICCarriesLinks(t *testing.T) {
	a, b := start(t, Config{Seed: seeded(1).Seed, Listen: []string{loopbackQUIC}}), start(t, hidden(2))
	connect(b, a)
	a.Publish([]byte("over QUIC"))
	b.hears("over QUIC")
	if addr := b.link(a.ID()).stream.Conn().RemoteMultiaddr().String(); !strings.HasSuffix(addr, "/quic-v1") {
		t.Errorf("linked over %s", addr)
	}
}

func TestHiddenMembersLinkThroughARelayUntilOneListens(t *testing.T) {
	relay, a, b := start(t, relaying(1)), start(t, hidden(2)), start(t, hidden(3))
	connect(a, relay)
	connect(b, relay)
	linked(a, b)
	if got := a.Relayed(); !slices.Equal(got, []string{b.ID()}) || a.link(b.ID()).local {
		t.Fatalf("relayed: %v", got)
	}
	// Far past the 128 KiB at which libp2p ends a circuit by default.
	large := strings.Repeat("x", 2<<20)
	a.Send(b.ID(), []byte(large))
	b.until("the frame", func() bool { return slices.Contains(b.frames, large) && b.arriving > 0 })

	// This is what a punched hole looks like: a connection that no dial of the mesh made.
	must(t, b.own.bind(loopback))
	a.host.Peerstore().AddAddrs(b.host.ID(), b.directAddrs(), dialTimeout)
	_, err := a.own.swarm.DialPeer(network.WithForceDirectDial(t.Context(), "test"), b.host.ID())
	must(t, err)
	eventually(t, "a direct link", func() bool {
		l := a.member(b.host.ID())
		return l != nil && !l.relayed
	})
}

func TestARelayServesNoStranger(t *testing.T) {
	relay, member, stranger := start(t, relaying(1), wary), start(t, hidden(2)), start(t, hidden(3))
	connect(member, relay)
	relay.Admit(member.ID())
	eventually(t, "a reservation", member.link(relay.ID()).reserved.Load)
	connect(stranger, relay)

	_, err := client.Reserve(t.Context(), stranger.host, peer.AddrInfo{ID: relay.host.ID()})
	if refusal, ok := errors.AsType[client.ReservationError](err); !ok || refusal.Status != pb.Status_PERMISSION_DENIED {
		t.Errorf("a stranger's reservation: %v", err)
	}
	circuit := ma.StringCast("/p2p/" + relay.ID() + "/p2p-circuit")
	err = stranger.host.Connect(t.Context(), peer.AddrInfo{ID: member.host.ID(), Addrs: []ma.Multiaddr{circuit}})
	if err == nil || !strings.Contains(err.Error(), "PERMISSION_DENIED") {
		t.Errorf("a stranger's circuit: %v", err)
	}
}

func TestOnlyAMemberMayActAsARelay(t *testing.T) {
	a, b := start(t, seeded(1), wary), start(t, hidden(2))
	connect(b, a)
	answers := func() bool {
		s, err := b.host.NewStream(t.Context(), a.host.ID(), proto.ProtoIDv2Stop)
		if err != nil {
			return false
		}
		defer reset(s)
		_, _ = s.Write([]byte{0}) // An empty message, which is answered with an error.
		_, err = s.Read(make([]byte, 1))
		return err == nil
	}
	if answers() {
		t.Error("a stranger was answered")
	}
	a.Admit(b.ID())
	if !answers() {
		t.Error("a member was not answered")
	}
}

func TestAnnouncedAddressesComeFirst(t *testing.T) {
	cfg := seeded(1)
	cfg.Announce = []string{"/dns4/example.invalid/tcp/4001"}
	a := start(t, cfg)
	if got := a.Addrs(); len(got) != 2 || got[0] != cfg.Announce[0]+"/p2p/"+a.ID() {
		t.Errorf("Addrs = %v", got)
	}
	for _, bad := range []string{"", "host:1", "/ip4/0.0.0.0/tcp/1", "/ip4/192.0.2.1/tcp/0", "/ip4/192.0.2.1/udp/1", a.Addrs()[1]} {
		if _, err := ParseAnnounced(bad); !errors.Is(err, ErrAddress) {
			t.Errorf("ParseAnnounced(%q) = %v", bad, err)
		}
	}
	for _, bad := range []string{"", ":4001", "/ip4/127.0.0.1", "/ip4/127.0.0.1/udp/1", "/dns4/localhost/tcp/1", "/p2p-circuit"} {
		if _, err := ParseListen(bad); !errors.Is(err, ErrAddress) {
			t.Errorf("ParseListen(%q) = %v", bad, err)
		}
	}
}

func TestANoticeOnTheLANNeedsTheNetworksID(t *testing.T) {
	network, sent := [32]byte{1}, at(1, 0, 4001)
	if got, ok := parseNotice(network, notice(network, sent)); !ok || got.id != sent.id || !sameAddrs(got.addrs, sent.addrs) {
		t.Errorf("read %v, %v", got, ok)
	}
	moved := notice(network, sent)
	moved[1] = "addr=/ip4/192.0.2.2/tcp/4001"
	named := record{id: sent.id, addrs: []ma.Multiaddr{ma.StringCast("/dns4/example.invalid/tcp/1")}}
	for _, text := range [][]string{nil, {""}, notice([32]byte{2}, sent), moved, notice(network, named)} {
		if _, ok := parseNotice(network, text); ok {
			t.Errorf("accepted %q", text)
		}
	}
}
