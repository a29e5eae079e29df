package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"time"

	"github.com/factmesh/factmesh/peer"
)

const (
	soakPeers   = 5
	soakSlots   = 1000
	soakReports = 10
	// In each turn the peers rewrite soakWrites slots, while one of them is
	// restarted or cut off.
	soakTurn   = time.Second
	soakWrites = 20
)

// soak shows whether goroutines and memory grow under churn. The founder and its
// first neighbour are never restarted, so that a leak has somewhere to gather.
func soak(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("soak", flag.ExitOnError)
	length := flags.Duration("for", 10*time.Minute, "how long to run")
	_ = flags.Parse(args) // It exits on an error.
	ctx, cancel := context.WithTimeout(ctx, *length+untimedTimeout)
	defer cancel()
	return withCluster(ctx, soakPeers, func(c *factmeshCluster) error {
		random, facts, start := rand.New(rand.NewPCG(1, 1)), generate(soakSlots), time.Now()
		for report := 1; report <= soakReports; report++ {
			for time.Since(start) < *length*time.Duration(report)/soakReports {
				if err := c.churn(ctx, random, facts); err != nil {
					return err
				}
			}
			status, err := c.settled(ctx)
			if err != nil {
				return err
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			fmt.Fprintf(out, "%6v  %6d deltas on each of %d peers  %4d goroutines  %.1f MB of heap\n",
				time.Since(start).Round(time.Second), status.Deltas, soakPeers, runtime.NumGoroutine(), float64(memory.HeapAlloc)/1e6)
		}
		return nil
	})
}

func (c *factmeshCluster) churn(ctx context.Context, random *rand.Rand, facts []fact) (err error) {
	victim := random.IntN(soakPeers)
	if victim >= 2 && random.IntN(2) == 0 {
		if err := c.peers[victim].Close(); err != nil {
			return err
		}
		reopened, err := peer.Open(ctx, filepath.Join(c.dir, fmt.Sprint(victim)))
		if err != nil {
			return err
		}
		c.peers[victim] = reopened
		if c.agents[victim][0], err = reopened.Agent(""); err != nil {
			return err
		}
	} else {
		for _, other := range c.peers {
			c.peers[victim].Block(other.ID())
			defer c.peers[victim].Unblock(other.ID())
		}
	}
	for range soakWrites {
		i := random.IntN(len(facts))
		err = errors.Join(err, c.write(ctx, random.IntN(soakPeers), 0, facts[i:i+1]))
		time.Sleep(soakTurn / soakWrites)
	}
	return errors.Join(err, ctx.Err())
}

// settled waits until every peer is linked to and in step with all the others.
func (c *factmeshCluster) settled(ctx context.Context) (status peer.Status, _ error) {
	err := poll(ctx, func() (_ bool, err error) {
		digests := map[string]bool{}
		for _, p := range c.peers {
			if status, err = p.Status(ctx); err != nil || len(status.Peers) < len(c.peers)-1 {
				return false, err
			}
			digests[status.Digest] = true
		}
		return len(digests) == 1, nil
	})
	return status, err
}
