package peer_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

var everything = acl.Permissions{Write: []string{"*"}}

// must fails the test, by panicking, on an error that no test expects.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// within returns a context that ends a test that would otherwise hang.
func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func open(t testing.TB, dir string, opts ...peer.Option) *peer.Peer {
	t.Helper()
	p, err := peer.Open(within(t), dir, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

// join opens a new peer with a ticket from host, and returns it with its agent.
func join(t testing.TB, host *peer.Peer, name string, perms acl.Permissions, opts ...peer.Option) (*peer.Peer, *peer.Agent) {
	t.Helper()
	p := open(t, t.TempDir(), append(opts, peer.Join(must(host.Invite(t.Context(), name, perms))))...)
	return p, must(p.Agent(name))
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for deadline := within(t); !holds(); {
		select {
		case <-poll.C:
		case <-deadline.Done():
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// converge waits until the peers hold the same log and can read all they may.
func converge(t testing.TB, peers ...*peer.Peer) {
	t.Helper()
	eventually(t, "the peers converge", func() bool {
		digests := map[string]bool{}
		for _, p := range peers {
			s := must(p.Status(t.Context()))
			if digests[s.Digest] = true; len(s.Incomplete) > 0 {
				return false
			}
		}
		return len(digests) == 1
	})
}

// cut parts p from the others until heal is called.
func cut(p *peer.Peer, others ...*peer.Peer) (heal func()) {
	for _, o := range others {
		p.Block(o.ID())
		o.Block(p.ID())
	}
	return func() {
		for _, o := range others {
			p.Unblock(o.ID())
			o.Unblock(p.ID())
		}
	}
}

func fact(subject, predicate, object string, confidence ...float64) crdt.Fact {
	f := crdt.Fact{Subject: subject, Predicate: predicate, Object: object}
	if len(confidence) > 0 {
		f.Confidence = &confidence[0]
	}
	return f
}

// expect checks all that a reads in ns, each row as "subject predicate object".
func expect(t testing.TB, a *peer.Agent, ns string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range must(a.Get(t.Context(), ns, "", "")) {
		got = append(got, fmt.Sprint(row.Subject, " ", row.Predicate, " ", row.Object))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s reads %q in %s, want %q", a.Name(), got, ns, want)
	}
}

// testClock is the real clock plus an offset that a test can move.
type testClock struct{ offset atomic.Int64 }

func (c *testClock) now() time.Time          { return time.Now().Add(time.Duration(c.offset.Load())) }
func (c *testClock) advance(d time.Duration) { c.offset.Add(int64(d)) }
