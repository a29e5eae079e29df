package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// pollInterval is the sleep between looks at a peer's count of facts. It is
	// small beside any row that polls, and leaves the cores to the peers.
	pollInterval = time.Millisecond
	// quietTime comes before each lone write. It outlasts the two 20 ms pauses
	// that bitswap takes after a fetch, so that no sample includes them.
	quietTime = 50 * time.Millisecond
)

// workload writes all of a trial's facts, and returns the time that it is about.
type workload func(context.Context, *trial) (time.Duration, error)

// trial is one run of a workload on one system.
type trial struct {
	cluster
	shape
	facts   []fact
	timeout time.Duration
}

// replicate times writes on one peer until every peer holds them all.
func replicate(ctx context.Context, t *trial) (time.Duration, error) {
	return t.time(ctx, func(ctx context.Context) error {
		if err := t.load(ctx, 0, t.facts); err != nil {
			return err
		}
		return t.converge(ctx)
	})
}

// join times a new peer from an empty directory until it holds everything.
func join(ctx context.Context, t *trial) (time.Duration, error) {
	if err := t.load(ctx, 0, t.facts); err != nil {
		return 0, err
	}
	return t.time(ctx, func(ctx context.Context) error {
		if err := t.cluster.(swarm).join(ctx); err != nil {
			return err
		}
		t.peers++
		return t.converge(ctx)
	})
}

// heal writes half the facts on each side of a partition, and times the peers
// from its end until both hold everything.
func heal(ctx context.Context, t *trial) (time.Duration, error) {
	s, half := t.cluster.(swarm), len(t.facts)/2
	if err := s.cut(); err != nil {
		return 0, err
	}
	sides := [][]fact{t.facts[:half], t.facts[half:]}
	for peer, facts := range sides {
		if err := t.load(ctx, peer, facts); err != nil {
			return 0, err
		}
	}
	for peer, facts := range sides {
		if leaked, err := t.holds(ctx, peer, len(facts)+1); err != nil {
			return 0, err
		} else if leaked {
			return 0, errors.New("facts crossed the partition")
		}
	}
	return t.time(ctx, func(ctx context.Context) error {
		if err := s.mend(ctx); err != nil {
			return err
		}
		return t.converge(ctx)
	})
}

// visible gives the median time from the start of a lone write until another
// peer reads it. The reader does not wait for the write to return.
func visible(ctx context.Context, t *trial) (time.Duration, error) {
	next, err := t.cluster.(watchable).watch(ctx, 1)
	if err != nil {
		return 0, err
	}
	samples := make([]time.Duration, len(t.facts))
	for i, f := range t.facts {
		time.Sleep(quietTime)
		var reader errgroup.Group
		var seen time.Time
		reader.Go(func() error {
			// A system may announce a fact just before it commits it.
			err := next()
			for ok := false; err == nil && !ok; runtime.Gosched() {
				ok, err = t.has(ctx, 1, f)
				seen, err = time.Now(), errors.Join(err, ctx.Err())
			}
			return err
		})
		start := time.Now()
		if err := t.write(ctx, 0, 0, t.facts[i:i+1]); err != nil {
			return 0, err
		}
		if err := reader.Wait(); err != nil {
			return 0, err
		}
		samples[i] = seen.Sub(start)
	}
	return median(samples), nil
}

// get gives the mean time of a point read, over every fact in a shuffled order.
// A first pass, not timed, warms the caches.
func get(ctx context.Context, t *trial) (time.Duration, error) {
	if err := t.load(ctx, 0, t.facts); err != nil {
		return 0, err
	}
	if err := t.readBack(ctx, 0, t.facts); err != nil {
		return 0, err
	}
	facts := slices.Clone(t.facts)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(facts), func(i, j int) { facts[i], facts[j] = facts[j], facts[i] })
	took, err := t.time(ctx, func(ctx context.Context) error { return t.readBack(ctx, 0, facts) })
	return took / time.Duration(len(facts)), err
}

// errTimeout comes with a time that the true one exceeds.
var errTimeout = errors.New("the run timed out")

// time runs f on the clock, without the garbage of what came before.
func (t *trial) time(ctx context.Context, f func(context.Context) error) (time.Duration, error) {
	runtime.GC()
	ctx, cancel := context.WithTimeoutCause(ctx, t.timeout, errTimeout)
	defer cancel()
	start := time.Now()
	err := f(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errTimeout) {
		return t.timeout, errTimeout
	}
	return time.Since(start), err
}

// load shares facts out among the writers, and returns when all are written.
func (t *trial) load(ctx context.Context, peer int, facts []fact) error {
	var writers errgroup.Group
	for w := range t.writers {
		share := facts[w*len(facts)/t.writers : (w+1)*len(facts)/t.writers]
		writers.Go(func() error {
			for batch := range slices.Chunk(share, t.batch) {
				if err := errors.Join(t.write(ctx, peer, w, batch), ctx.Err()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return writers.Wait()
}

// converge waits until every peer holds as many facts as the trial has.
func (t *trial) converge(ctx context.Context) error {
	for peer := range t.peers {
		if err := poll(ctx, func() (bool, error) { return t.holds(ctx, peer, len(t.facts)) }); err != nil {
			return err
		}
	}
	return nil
}

// verify reads every fact on every peer. It does not wait for any, so it also
// catches a clock that was stopped early.
func (t *trial) verify(ctx context.Context) error {
	var readers errgroup.Group
	for peer := range t.peers {
		readers.Go(func() error { return t.readBack(ctx, peer, t.facts) })
	}
	return readers.Wait()
}

func (t *trial) readBack(ctx context.Context, peer int, facts []fact) error {
	for _, f := range facts {
		if ok, err := t.has(ctx, peer, f); err != nil {
			return fmt.Errorf("read %s on peer %d: %w", f.key, peer, err)
		} else if !ok {
			return fmt.Errorf("peer %d lacks the value written to %s", peer, f.key)
		}
	}
	return nil
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for ctx.Err() == nil {
		if ok, err := done(); ok || err != nil {
			return err
		}
		time.Sleep(pollInterval)
	}
	return context.Cause(ctx)
}

func median(samples []time.Duration) time.Duration {
	s := slices.Sorted(slices.Values(samples))
	return (s[(len(s)-1)/2] + s[len(s)/2]) / 2
}
