package mesh

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/factmesh/factmesh/internal/limits"
)

func TestFramesArriveInOrderAndCloseFlushes(t *testing.T) {
	a, b := start(t, seeded(1)), start(t, seeded(2))
	connect(a, b)
	want := []string{"", strings.Repeat("x", limits.FrameBytes)}
	a.Send(b.ID(), nil)
	a.Send(b.ID(), []byte(want[1]))
	a.Send(b.ID(), make([]byte, limits.FrameBytes+1))
	a.Send("nobody", []byte("lost"))
	b.until("the large frame", func() bool { return len(b.frames) == 2 })
	for i := range 1000 {
		want = append(want, strconv.Itoa(i))
		a.Send(b.ID(), []byte(strconv.Itoa(i)))
	}
	must(t, a.Close())
	parted(a, b)
	if !slices.Equal(b.frames, want) {
		t.Errorf("received %d frames, want the %d sent, in order", len(b.frames), len(want))
	}
	if !a.dialed[b.ID()] || b.dialed[a.ID()] {
		t.Error("only the seeker should see dialed")
	}
	if got := a.Stats().FramesDropped; got != 2 {
		t.Errorf("FramesDropped = %d, want 2", got)
	}
}

func TestSendDropsWhenTheReceiverStalls(t *testing.T) {
	resume := make(chan struct{})
	defer close(resume)
	a := start(t, seeded(1))
	b := start(t, seeded(2), func(n *node) { n.onFrame = func(string, []byte) { <-resume } })
	connect(a, b)
	data := make([]byte, 1<<20)
	for range 2 * limits.LinkQueueBytes / len(data) {
		a.Send(b.ID(), data)
	}
	if a.Stats().FramesDropped == 0 {
		t.Error("the queue took twice its limit")
	}
}

func TestFrameLimitRisesOnAdmit(t *testing.T) {
	sizes := make(chan int, 4)
	a := start(t, seeded(1))
	b := start(t, seeded(2), wary, func(n *node) {
		n.onFrame = func(peer string, frame []byte) {
			n.Admit(peer)
			sizes <- len(frame)
		}
	})
	connect(a, b)
	large := make([]byte, limits.StrangerFrameBytes+1)
	a.Send(b.ID(), large)
	a.until("a second link", func() bool { return a.connects == 2 })
	a.Send(b.ID(), []byte("proof"))
	a.Send(b.ID(), large)
	if first, second := <-sizes, <-sizes; first != len("proof") || second != len(large) {
		t.Errorf("received frames of %d and %d bytes", first, second)
	}
}

func TestSimultaneousDialsSettleOnOneLink(t *testing.T) {
	for i := range byte(20) {
		a, b := start(t, seeded(2*i)), start(t, seeded(2*i+1))
		must(t, a.Seek(b.Addrs()...))
		connect(b, a)
		a.Publish([]byte("a"))
		b.Publish([]byte("b"))
		a.hears("b")
		b.hears("a")
		must(t, errors.Join(a.Close(), b.Close()))
		if a.connects != 1 || b.connects != 1 || !a.dialed[b.ID()] && !b.dialed[a.ID()] {
			t.Fatalf("round %d: %d and %d links, dialed %v and %v", i, a.connects, b.connects, a.dialed, b.dialed)
		}
	}
}

func TestRestartedPeerReplacesItsStaleLink(t *testing.T) {
	a, stale := start(t, seeded(1)), start(t, seeded(2))
	connect(stale, a)
	// The old process stays up, as if hung, but does not dial again.
	stale.Mesh.mu.Lock()
	stale.blocked[a.ID()] = true
	stale.Mesh.mu.Unlock()

	b := start(t, seeded(2))
	connect(b, a)
	a.until("the second link", func() bool { return a.connects == 2 })
	a.Publish([]byte("again"))
	b.hears("again")
}

func TestMeshOutlivesItsFounder(t *testing.T) {
	founder, b, c := start(t, seeded(1)), start(t, seeded(2)), start(t, seeded(3))
	connect(b, founder)
	b.until("the founder's address", func() bool { return len(b.known) == 1 })
	founder.until("b's address", func() bool { return len(founder.known) == 1 })
	oldB := b.Addrs()[0]
	must(t, b.Close())

	connect(c, founder)
	c.until("the offline member", func() bool { return slices.Contains(c.known, oldB) })
	must(t, founder.Close())

	again := seeded(2)
	again.Listen = []string{strings.Split(oldB, "/p2p/")[0]}
	b = start(t, again)
	linked(b, c)

	must(t, c.Close())
	moved := seeded(3)
	moved.Known = c.known
	c = start(t, moved)
	linked(b, c)
	b.until("c's new address", func() bool { return slices.Contains(b.known, c.Addrs()[0]) })
}

func TestErrorsNameTheCause(t *testing.T) {
	a := start(t, seeded(1))
	taken := seeded(2)
	taken.Listen = append(taken.Listen, a.ListenAddrs()...)
	if _, err := New(taken); err == nil || !strings.Contains(err.Error(), "cannot listen on "+a.ListenAddrs()[0]) {
		t.Errorf("taken port: %v", err)
	}
	if _, err := New(Config{}); err == nil {
		t.Error("no seed was accepted")
	}
	for _, bad := range []string{"", "localhost:1", a.ListenAddrs()[0], "/p2p/" + a.ID()} {
		if err := a.Seek(bad); !errors.Is(err, ErrAddress) {
			t.Errorf("Seek(%q) = %v", bad, err)
		}
	}

	other := start(t, Config{Seed: seeded(3).Seed, Network: [32]byte{1}})
	if got := other.ListenAddrs(); len(got) != 0 {
		t.Errorf("a dial-only peer listens on %v", got)
	}
	must(t, other.Seek(a.Addrs()...))
	eventually(t, "ErrOtherNetwork", func() bool { return errors.Is(other.DialError(a.Addrs()[0]), ErrOtherNetwork) })
}

func TestPeersFindEachOtherThroughOne(t *testing.T) {
	const size = 12
	nodes := []*node{start(t, seeded(0))}
	for i := 1; i < size; i++ {
		nodes = append(nodes, start(t, seeded(byte(i))))
		must(t, nodes[i].Seek(nodes[0].Addrs()...))
	}
	for _, n := range nodes {
		n.until("a link to everyone", func() bool { return len(n.up) == size-1 })
	}
	for _, n := range nodes {
		n.Publish([]byte(n.ID()))
	}
	for _, n := range nodes {
		n.until("everyone's gossip", func() bool { return len(n.gossiped) == size-1 })
	}
}

// Loopback is exempt from libp2p's limits on one address, so this asks the
// resource manager itself and opens no socket.
func TestAFleetFitsBehindOneAddress(t *testing.T) {
	resources, err := newResourceManager()
	must(t, err)
	defer func() { must(t, resources.Close()) }()
	for i := range limits.Connections + 1 {
		_, err := resources.OpenConnection(network.DirInbound, true, at(0, 0, 1000+i).addrs[0])
		if (err == nil) != (i < limits.Connections) {
			t.Fatalf("connection %d: %v", i+1, err)
		}
	}
}
