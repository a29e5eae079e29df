package mesh

import (
	"bytes"
	"slices"
	"sync"
	"testing"
	"time"
)

const loopback = "/ip4/127.0.0.1/tcp/0"

// A node is a mesh with a handler that records what it hears, and checks the
// order of the calls. Unless it is wary, it admits every link at once.
type node struct {
	*Mesh
	t       testing.TB
	wary    bool
	onFrame func(peer string, frame []byte)
	verdict func(data []byte) Verdict

	mu       sync.Mutex
	up       map[string]bool
	dialed   map[string]bool
	connects int
	arriving int
	frames   []string
	gossiped []string
	known    []string
}

func seeded(n byte) Config {
	return Config{Seed: bytes.Repeat([]byte{n}, 32), Listen: []string{loopback}}
}

func wary(n *node) { n.wary = true }

func start(t testing.TB, cfg Config, opts ...func(*node)) *node {
	t.Helper()
	n := &node{t: t, up: map[string]bool{}, dialed: map[string]bool{}}
	for _, opt := range opts {
		opt(n)
	}
	cfg.Remember = func(addrs []string) { n.with(func() { n.known = addrs }) }
	var err error
	n.Mesh, err = New(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	must(t, n.Start(n))
	return n
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) with(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *node) Connected(peer string, dialed bool) {
	if !n.wary {
		n.Admit(peer)
	}
	n.with(func() {
		if n.up[peer] {
			n.t.Error("Connected twice in a row")
		}
		n.up[peer], n.dialed[peer] = true, dialed
		n.connects++
	})
}

func (n *node) Disconnected(peer string) {
	n.with(func() {
		if !n.up[peer] {
			n.t.Error("Disconnected without Connected")
		}
		delete(n.up, peer)
	})
}

func (n *node) Receive(peer string, frame []byte) {
	if n.onFrame != nil {
		n.onFrame(peer, frame)
		return
	}
	n.with(func() {
		if !n.up[peer] {
			n.t.Error("Receive without a link")
		}
		n.frames = append(n.frames, string(frame))
	})
}

func (n *node) Arriving(string) { n.with(func() { n.arriving++ }) }

func (n *node) Gossip(_ string, data []byte) Verdict {
	if n.verdict != nil {
		return n.verdict(data)
	}
	n.with(func() { n.gossiped = append(n.gossiped, string(data)) })
	return Accept
}

func eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !cond(); <-time.After(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for " + what)
		}
	}
}

// until waits for a condition on what the node has recorded.
func (n *node) until(what string, cond func() bool) {
	n.t.Helper()
	eventually(n.t, what, func() (ok bool) {
		n.with(func() { ok = cond() })
		return ok
	})
}

func (n *node) hears(data string) {
	n.t.Helper()
	n.until("gossip "+data, func() bool { return slices.Contains(n.gossiped, data) })
}

func (n *node) heardOnly(want ...string) {
	n.t.Helper()
	n.with(func() {
		if !slices.Equal(slices.Sorted(slices.Values(n.gossiped)), slices.Sorted(slices.Values(want))) {
			n.t.Errorf("gossip heard: %q, want %q", n.gossiped, want)
		}
	})
}

func linked(a, b *node) {
	a.t.Helper()
	a.until("a link", func() bool { return a.up[b.ID()] })
	b.until("a link", func() bool { return b.up[a.ID()] })
}

func parted(a, b *node) {
	a.t.Helper()
	a.until("the link to end", func() bool { return !a.up[b.ID()] })
	b.until("the link to end", func() bool { return !b.up[a.ID()] })
}

func connect(a, b *node) {
	a.t.Helper()
	must(a.t, a.Seek(b.Addrs()...))
	linked(a, b)
}

func (n *node) links() (count int) {
	n.with(func() { count = len(n.up) })
	return count
}

func (n *node) linksEver() (count int) {
	n.with(func() { count = n.connects })
	return count
}
