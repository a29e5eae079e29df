package mesh

import (
	"encoding/binary"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"

	"github.com/factmesh/factmesh/internal/bubble"
	"github.com/factmesh/factmesh/internal/limits"
)

// virtual runs a test on in-memory hosts and a virtual clock. It fails if a
// goroutine outlives the test.
func virtual(t *testing.T, hosts int, test func(*testing.T, []host.Host)) {
	bubble.Test(t, func(t *testing.T) {
		net, err := mocknet.FullMeshLinked(hosts)
		must(t, err)
		t.Cleanup(func() { must(t, net.Close()) })
		test(t, net.Hosts())
	})
}

func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// greet opens a link to n by hand, then reads and says nothing.
func greet(t *testing.T, h host.Host, n *node) error {
	s, err := h.NewStream(t.Context(), n.host.ID(), n.protocol)
	must(t, err)
	if err := errors.Join(binary.Write(s, binary.BigEndian, greeting{}), binary.Read(s, binary.BigEndian, &greeting{})); err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, s) }()
	return nil
}

func TestSilentLinkIsNoticed(t *testing.T) {
	virtual(t, 2, func(t *testing.T, hosts []host.Host) {
		a := start(t, Config{Host: hosts[0]})
		must(t, greet(t, hosts[1], a))
		pass(silenceTimeout - time.Second)
		if a.links() != 1 {
			t.Error("the link ended early")
		}
		pass(2 * time.Second)
		if a.links() != 0 {
			t.Error("the silent link is still up")
		}
	})
}

func TestStrangersAreBoundedInNumberAndTime(t *testing.T) {
	virtual(t, limits.Strangers+2, func(t *testing.T, hosts []host.Host) {
		a := start(t, Config{Host: hosts[0]}, wary)
		for _, h := range hosts[2:] {
			must(t, greet(t, h, a))
		}
		if greet(t, hosts[1], a) == nil {
			t.Error("one stranger too many was let in")
		}
		pass(admitTimeout)
		if a.links() != 0 {
			t.Errorf("%d strangers outstayed their time", a.links())
		}
		must(t, greet(t, hosts[1], a))
	})
}

func TestDroppedPeerBacksOff(t *testing.T) {
	virtual(t, 2, func(t *testing.T, hosts []host.Host) {
		a, b := start(t, Config{Host: hosts[0]}), start(t, Config{Host: hosts[1]}, wary)
		must(t, a.Seek(b.Addrs()...))
		for range 600 {
			pass(100 * time.Millisecond)
			b.Drop(a.ID())
		}
		synctest.Wait()
		if a.linksEver() < 15 || a.linksEver() > 35 {
			t.Errorf("%d links in a minute, want about one every %v", a.linksEver(), usualRetry)
		}
		if err := a.DialError(b.Addrs()[0]); !errors.Is(err, ErrNotAdmitted) {
			t.Errorf("DialError = %v", err)
		}
	})
}

func TestIdleMeshSendsOnlyPings(t *testing.T) {
	virtual(t, 6, func(t *testing.T, hosts []host.Host) {
		var nodes []*node
		for i, h := range hosts {
			nodes = append(nodes, start(t, Config{Host: h, NoGossip: i == 5}))
			must(t, nodes[i].Seek(nodes[max(i-1, 0)].Addrs()...))
		}
		pass(12 * time.Second)
		a := nodes[0]
		before, connects := a.Stats().BytesSent, a.linksEver()
		pass(12 * pingInterval)
		if got, want := a.Stats().BytesSent-before, uint64(5*12*headerBytes); got != want {
			t.Errorf("sent %d bytes while idle, want %d", got, want)
		}
		if a.links() != 5 || a.linksEver() != connects {
			t.Errorf("%d links up after %d new ones, want the same 5", a.links(), a.linksEver()-connects)
		}
	})
}
