package loopback

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/factmesh/factmesh/simulations/internal/cluster"
)

// Cluster is a cluster.Cluster of real peers. An agent that the layout puts on
// several of them gets a key of its own on each.
type Cluster struct {
	ctx     context.Context
	dir     string
	began   time.Time
	hosts   []*host
	reach   func(a, b int) bool
	retired uint64 // the bytes sent by peers that have stopped since
}

// New starts every peer that is not late. ctx bounds all that the cluster does.
func New(ctx context.Context, layout *cluster.Layout) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "factmesh-simulation-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{ctx: ctx, dir: dir, began: time.Now(), reach: func(int, int) bool { return true }}
	for i := range layout.Peers {
		c.hosts = append(c.hosts, &host{
			cluster: c, dir: filepath.Join(dir, strconv.Itoa(i)), agents: layout.Hosted(i), tickets: map[string]string{},
		})
	}
	for i, h := range c.hosts {
		if !layout.Late[i] {
			if err := h.Start(); err != nil {
				return nil, errors.Join(err, c.Close())
			}
		}
	}
	return c, nil
}

// Peer implements cluster.Cluster.
func (c *Cluster) Peer(i int) cluster.Peer { return c.hosts[i] }

// Now implements cluster.Cluster.
func (c *Cluster) Now() time.Duration { return time.Since(c.began) }

// Advance implements cluster.Cluster.
func (c *Cluster) Advance(d time.Duration) { time.Sleep(d) }

// Connect implements cluster.Cluster.
func (c *Cluster) Connect(reach func(a, b int) bool) {
	c.reach = reach
	for i, h := range c.hosts {
		for j, other := range c.hosts {
			switch {
			case h.peer == nil || i == j || other.id == "":
			case reach(i, j):
				h.peer.Unblock(other.id)
			default:
				h.peer.Block(other.id)
			}
		}
	}
}

// Sent implements cluster.Cluster.
func (c *Cluster) Sent() uint64 {
	sent := c.retired
	for _, h := range c.hosts {
		sent += h.sent()
	}
	return sent
}

// Close stops the peers and deletes their directories.
func (c *Cluster) Close() (err error) {
	for _, h := range c.hosts {
		err = errors.Join(err, h.Stop())
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
