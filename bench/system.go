package main

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
)

// system is something to measure, in one configuration.
type system interface {
	// start returns connected, empty peers with their stores under dir.
	start(ctx context.Context, dir string, s shape) (cluster, error)
	// String gives the name, then a colon and the configuration.
	String() string
}

// shape is how a workload is laid out.
type shape struct {
	// peers are started before the workload begins.
	peers int
	// writers write at once, each waiting for its last write to return.
	writers int
	// agents gives each writer an identity, in a system that has them.
	agents bool
	// checked makes each write name the version that it replaces, which a majority
	// of the peers holds it to.
	checked bool
	// valueOnly has a read return the bare value, in a system that can tell more.
	valueOnly bool
	// batch is the number of facts in one write.
	batch int
}

// cluster is the running peers of a system, numbered from 0.
type cluster interface {
	// write stores facts on a peer as one write.
	write(ctx context.Context, peer, writer int, facts []fact) error
	// has reports whether a point read on a peer gives the fact's value.
	has(ctx context.Context, peer int, f fact) (bool, error)
	// holds reports whether n facts are readable on a peer. It is polled while
	// the clock runs, so it must not read them.
	holds(ctx context.Context, peer, n int) (bool, error)
	close() error
}

// swarm is a cluster whose peers come and go without a leader.
type swarm interface {
	cluster
	// join starts another peer, which may still be catching up on return.
	join(ctx context.Context) error
	// cut parts peers 0 and 1, and mend lets them connect again.
	cut() error
	mend(ctx context.Context) error
}

// watchable is a cluster that tells of changes.
type watchable interface {
	// watch returns a function that sleeps until the peer's next new fact.
	watch(ctx context.Context, peer int) (next func() error, err error)
}

const (
	keyBytes   = 30
	valueBytes = 60
	// predicate ends every key. What comes before it is the subject.
	predicate = "status"
)

// fact holds a key and a value in each form that some system takes, so that
// none pays for a conversion while the clock runs.
type fact struct {
	key, path string // path is key after a slash
	value     string
	bytes     []byte
}

func (f fact) subject() string { return f.key[:keyBytes-len(predicate)] }

// generate returns the same n facts every time. Keys are in no order.
func generate(n int) []fact {
	random := rand.NewChaCha8([32]byte{})
	draw := func(size int) []byte {
		b := make([]byte, size)
		_, _ = random.Read(b) // It does not fail.
		return b
	}
	facts := make([]fact, n)
	for i := range facts {
		path := "/" + hex.EncodeToString(draw((keyBytes-len(predicate))/2)) + predicate
		value := base64.StdEncoding.EncodeToString(draw(valueBytes / 4 * 3))
		facts[i] = fact{key: path[1:], path: path, value: value, bytes: []byte(value)}
	}
	return facts
}
