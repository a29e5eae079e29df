package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/peer"
)

const (
	listenTCP  = "--listen=/ip4/0.0.0.0/tcp/4001"
	listenQUIC = "--listen=/ip4/0.0.0.0/udp/4001/quic-v1"
)

// timed logs how long a step took. Nothing is asserted of that.
func timed(t *testing.T, what string, step func()) {
	t.Helper()
	start := time.Now()
	step()
	t.Logf("%s: %.1f s", what, time.Since(start).Seconds())
}

func TestNetnsFiveHostsPartitionAndHeal(t *testing.T) {
	l := newLab(t)
	a := l.host("a", 1, listenTCP, listenQUIC)
	a.start()
	b, c := l.host("b", 2, listenTCP).join(a), l.host("c", 3, listenQUIC).join(a)
	d, e := l.host("d", 4, listenTCP, listenQUIC).join(a), l.host("e", 5).join(a) // e only dials
	for _, h := range l.hosts {
		h.linked(4, 0)
	}

	l.cut([]*labHost{a, b}, []*labHost{c, d, e})
	b.peerd("put", "facts", "alpha", "budget", "100", "--confidence", "0.8", "--replicas", "1")
	e.peerd("put", "facts", "alpha", "budget", "150", "--confidence", "0.9", "--replicas", "2")
	timed(t, "the partition is noticed", func() {
		for h, neighbours := range map[*labHost]int{a: 1, b: 1, c: 2, d: 2, e: 2} {
			h.linked(neighbours, 0)
		}
	})
	d.until("two unreachable members", func(s peer.Status) bool { return len(s.Unreachable) == 2 })
	t.Log(d.peerd("status"))
	a.reads("alpha", "100")
	c.reads("alpha", "150")

	l.heal()
	timed(t, "all five read the winner", func() {
		for _, h := range l.hosts {
			h.reads("alpha", "150")
		}
	})
	for _, h := range l.hosts {
		h.linked(4, 0)
	}

	// Connections that lead nowhere must not hold up a clean stop.
	l.cut([]*labHost{a, b}, []*labHost{c, d, e})
	for _, h := range l.hosts {
		h.stop()
	}
}

func TestNetnsTwoHostsReachOnlyTheRelay(t *testing.T) {
	l := newLab(t)
	relay, a, b := l.host("relay", 1, listenTCP, "--relay"), l.host("a", 2, listenTCP, listenQUIC), l.host("b", 3)
	l.cut([]*labHost{a}, []*labHost{b})
	relay.start()
	a.join(relay)
	b.join(relay)
	timed(t, "a relayed link", func() { a.linked(1, 1) })
	// Only a peer with a link of its own can confirm a write.
	a.peerd("put", "facts", "large", "is", strings.Repeat("x", 100_000), "--replicas", "2")
	b.peerd("put", "facts", "alpha", "budget", "100", "--replicas", "2")

	relay.kill()
	a.linked(0, 0)
	b.linked(0, 0)
	b.peerd("put", "facts", "alpha", "budget", "150")
	relay.start()
	timed(t, "a relayed link after the relay restarts", func() { a.linked(1, 1) })
	a.reads("alpha", "150")

	l.heal()
	timed(t, "a direct link once there is a path", func() { a.linked(2, 0) })
	relay.stop()
	b.peerd("put", "facts", "alpha", "budget", "200", "--replicas", "1")
	a.reads("alpha", "200")
}

func TestNetnsHolePunching(t *testing.T) {
	l := newLab(t)
	relay := l.host("relay", 1, listenTCP, listenQUIC, "--relay")
	relay.start()
	a, b := l.hostBehindNAT("a", 2, listenQUIC).join(relay), l.hostBehindNAT("b", 3, listenQUIC).join(relay)
	timed(t, "a direct link through both NATs", func() {
		a.linked(2, 0)
		b.linked(2, 0)
	})
	relay.kill()
	a.peerd("put", "facts", "alpha", "budget", "100", "--replicas", "1")
	b.reads("alpha", "100")
}

func TestNetnsAForwardedPortIsAnnounced(t *testing.T) {
	l := newLab(t)
	a := l.hostBehindNAT("a", 1, listenTCP, "--announce", "/ip4/10.77.0.1/tcp/5001")
	l.in("a-nat", `nft 'flush chain ip nat in; table ip nat {
		chain forwarded { type nat hook prerouting priority dstnat; tcp dport 5001 dnat to %s:4001; }
	}'`, a.ip)
	a.start()
	l.host("b", 2).join(a).linked(1, 0)
}

func TestNetnsMDNSFindsMembersThatMoved(t *testing.T) {
	l := newLab(t)
	a, b, other := l.host("a", 1, listenTCP, "--mdns"), l.host("b", 2, listenQUIC, "--mdns"), l.host("other", 3, listenTCP, "--mdns")
	other.start("--log-level", "debug")
	a.start()
	b.join(a)
	for _, h := range []*labHost{a, b} {
		h.stop()
	}
	for _, h := range []*labHost{a, b} {
		if err := os.Remove(filepath.Join(h.dir, "addresses.json")); err != nil {
			t.Fatal(err)
		}
		h.start()
	}
	timed(t, "found", func() { a.linked(1, 0) })
	if log := other.daemon.stderr.String(); strings.Contains(log, "dial failed") {
		t.Errorf("a peer of another network dialled these:\n%s", log)
	}
}

func TestNetnsNATsThatCannotBePunchedStayRelayed(t *testing.T) {
	l := newLab(t)
	relay := l.host("relay", 1, listenTCP, listenQUIC, "--relay")
	relay.start()
	a, b := l.hostBehindNAT("a", 2, listenQUIC), l.hostBehindNAT("b", 3, listenQUIC)
	for _, router := range []string{"a-nat", "b-nat"} {
		l.in(router, "nft insert rule ip nat out oifname eth0 masquerade fully-random")
	}
	a.join(relay)
	b.join(relay)
	a.linked(1, 1)
	a.peerd("put", "facts", "alpha", "budget", "100", "--replicas", "2")
}

func TestNetnsALinkMovesToTheRelayAndBack(t *testing.T) {
	l := newLab(t)
	relay := l.host("relay", 1, listenTCP, "--relay")
	relay.start()
	a, b := l.host("a", 2, listenTCP).join(relay), l.host("b", 3).join(relay)
	a.linked(2, 0)
	l.cut([]*labHost{a}, []*labHost{b})
	timed(t, "to the relay", func() { a.linked(1, 1) })
	l.heal()
	// b has no address to punch with, so only its own dials can find the way back.
	timed(t, "and back", func() { a.linked(2, 0) })
}

func TestNetnsAHostChangesItsAddress(t *testing.T) {
	l := newLab(t)
	a := l.host("a", 1, listenTCP, listenQUIC)
	a.start()
	b, c := l.host("b", 2, listenTCP).join(a), l.host("c", 3).join(a)
	b.linked(2, 0)
	l.in("b", "ip addr flush dev eth0; ip addr add 10.77.0.22/24 dev eth0; ip route add default via 10.77.0.254")
	// c only dials, so it has to hear of the new address from a.
	timed(t, "linked again", func() { c.peerd("put", "facts", "alpha", "budget", "100", "--replicas", "2", "--timeout", "100s") })
}

func TestNetnsAJoinOverASlowLine(t *testing.T) {
	l := newLab(t)
	a := l.host("a", 1, listenTCP)
	a.start()
	const values, valueBytes = 40, 100_000
	for i := range values {
		a.peerd("put", "facts", strconv.Itoa(i), "is", strings.Repeat("x", valueBytes))
	}
	l.in("a", "tc qdisc add dev eth0 root tbf rate 1mbit burst 16k latency 200ms")
	b := l.host("b", 2)
	timed(t, "4 MB at 1 Mbit/s", func() { b.join(a) })
	a.linked(1, 0)
	a.until("its count of bytes", func(s peer.Status) bool {
		t.Logf("%d bytes sent", s.BytesSent)
		if s.BytesSent > 3*values*valueBytes/2 {
			t.Errorf("%d bytes were sent for a log of %d", s.BytesSent, values*valueBytes)
		}
		return true
	})
}
