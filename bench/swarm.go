package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/factmesh/factmesh/peer"
)

// withCluster runs f on connected peers in a temporary folder.
func withCluster(ctx context.Context, peers int, f func(*factmeshCluster) error) (err error) {
	c := new(factmeshCluster)
	if c.dir, err = os.MkdirTemp("", "factmesh-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close(), os.RemoveAll(c.dir)) }()
	if err := c.populate(ctx, shape{peers: peers}); err != nil {
		return err
	}
	return f(c)
}

// traffic sums what the peers have received, and counts the ends of their links.
func (c *factmeshCluster) traffic(ctx context.Context) (bytes uint64, ends int, _ error) {
	for _, p := range c.peers {
		status, err := p.Status(ctx)
		if err != nil {
			return 0, 0, err
		}
		bytes, ends = bytes+status.BytesReceived, ends+len(status.Peers)
	}
	return bytes, ends, nil
}

// manyPeers has every one of many real peers write at once.
func manyPeers(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("swarm", flag.ExitOnError)
	peers := flags.Int("peers", 30, "how many, all in this process")
	each := flags.Int("writes", 50, "by each peer, in each round")
	pause := flags.Duration("pause", 500*time.Millisecond, "between a peer's writes in the paced round")
	_ = flags.Parse(args) // It exits on an error.
	if *peers < 2 || *each < 1 {
		return errors.New("-peers must be at least 2, and -writes at least 1")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*untimedTimeout)
	defer cancel()
	return withCluster(ctx, *peers, func(c *factmeshCluster) error {
		facts := generate(1 + 2**peers**each)
		if err := c.write(ctx, 0, 0, facts[:1]); err != nil { // It makes the namespace's key.
			return err
		}
		const quiet = 10 * time.Second
		time.Sleep(quiet)
		before, _, err := c.traffic(ctx)
		time.Sleep(quiet)
		after, ends, errAfter := c.traffic(ctx)
		if err := errors.Join(err, errAfter); err != nil {
			return err
		}
		fmt.Fprintf(out, "%d peers, %d links; in step, %.0f bytes a second on each link, both ways together\n",
			*peers, ends/2, float64(after-before)/quiet.Seconds()/float64(ends/2))
		half := 1 + *peers**each
		return errors.Join(c.round(ctx, out, "paced", facts[1:half], *pause), c.round(ctx, out, "flat out", facts[half:], 0))
	})
}

// round shares facts out among the peers, and times each until every peer shows it.
func (c *factmeshCluster) round(ctx context.Context, out io.Writer, name string, facts []fact, pause time.Duration) error {
	var began sync.Map
	n := len(c.peers)
	delays := make([][]time.Duration, n)
	group, running := errgroup.WithContext(ctx)
	received, _, err := c.traffic(ctx)
	if err != nil {
		return err
	}
	stored := folderBytes(c.dir)
	for p := range n {
		watcher, err := c.agents[p][0].Watch(ctx, namespace, peer.FromNow)
		if err != nil {
			return err
		}
		group.Go(func() error {
			for range facts {
				change, err := watcher.Next(running)
				if err != nil {
					return err
				}
				if at, _ := began.Load(change.Subject); change.Author != c.agents[p][0].Key() {
					delays[p] = append(delays[p], time.Since(at.(time.Time)))
				}
			}
			return nil
		})
	}
	start := time.Now()
	for p := range n {
		group.Go(func() (err error) {
			for i := p; i < len(facts) && err == nil; i += n {
				time.Sleep(time.Until(start.Add(pause * time.Duration(i) / time.Duration(n))))
				began.Store(facts[i].subject(), time.Now())
				err = c.write(running, p, 0, facts[i:i+1])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	took := time.Since(start)
	all := slices.Sorted(slices.Values(slices.Concat(delays...)))
	after, _, err := c.traffic(ctx)
	needed := float64(folderBytes(c.dir)-stored) * float64(n-1) / float64(n)
	fmt.Fprintf(out, "%s: %s writes a second; visible in %v at the median and %v at p99; %.1f bytes received for each byte stored\n", name,
		figure(perSecond.of(took, len(facts))), median(all).Round(100*time.Microsecond), all[len(all)*99/100].Round(100*time.Microsecond), float64(after-received)/needed)
	return err
}
