package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// namespace holds every fact.
const namespace = "bench"

var mayWrite = acl.Permissions{Write: []string{namespace}}

// factmesh is this project, through its public API and with no option set.
type factmesh struct{}

func (factmesh) String() string {
	return "Factmesh: the defaults, so every write is checked for rights, encrypted, signed, and synced to disk on every peer"
}

func (factmesh) start(ctx context.Context, dir string, s shape) (cluster, error) {
	c := &factmeshCluster{dir: dir, valueOnly: s.valueOnly}
	if err := c.populate(ctx, s); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// reopen starts a lone peer on dir, with the writer that an earlier one had.
func reopen(ctx context.Context, dir string) (cluster, error) {
	c := &factmeshCluster{dir: dir}
	p, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	writer, err := p.Agent("writer")
	if err != nil {
		writer, err = p.Register(ctx, "writer", mayWrite)
	}
	if c.agents = [][]*peer.Agent{{writer}}; err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

type factmeshCluster struct {
	dir   string
	peers []*peer.Peer
	// agents are those of each peer. None is an admin.
	agents    [][]*peer.Agent
	valueOnly bool
}

// populate founds a network, and brings in the other peers of s.
func (c *factmeshCluster) populate(ctx context.Context, s shape) error {
	founder, err := c.open(ctx)
	if err != nil {
		return err
	}
	agents := make([]*peer.Agent, 1)
	if s.agents {
		agents = make([]*peer.Agent, s.writers)
	}
	for i := range agents {
		if agents[i], err = founder.Register(ctx, fmt.Sprint("writer-", i), mayWrite); err != nil {
			return err
		}
	}
	c.agents = append(c.agents, agents)
	for err == nil && len(c.peers) < s.peers {
		err = c.join(ctx)
	}
	if err == nil && s.checked {
		err = c.order(ctx)
	}
	return err
}

func (c *factmeshCluster) open(ctx context.Context, opts ...peer.Option) (*peer.Peer, error) {
	p, err := peer.Open(ctx, filepath.Join(c.dir, fmt.Sprint(len(c.peers))), opts...)
	if err == nil {
		c.peers = append(c.peers, p)
	}
	return p, err
}

func (c *factmeshCluster) join(ctx context.Context) error {
	ticket, err := c.peers[0].Invite(ctx, fmt.Sprint("peer-", len(c.peers)), mayWrite)
	if err != nil {
		return err
	}
	p, err := c.open(ctx, peer.Join(ticket))
	if err != nil {
		return err
	}
	agent, err := p.Agent("")
	c.agents = append(c.agents, []*peer.Agent{agent})
	return err
}

func (c *factmeshCluster) write(ctx context.Context, p, writer int, facts []fact) error {
	ops := make([]crdt.Op, len(facts))
	for i, f := range facts {
		ops[i] = crdt.Write(crdt.Fact{Subject: f.subject(), Predicate: predicate, Object: f.value})
	}
	_, err := c.agents[p][writer%len(c.agents[p])].Batch(ctx, namespace, ops...)
	return err
}

func (c *factmeshCluster) has(ctx context.Context, p int, f fact) (bool, error) {
	if c.valueOnly {
		value, err := c.agents[p][0].Value(ctx, namespace, f.subject(), predicate)
		return value == f.value, err
	}
	found, err := c.agents[p][0].Get(ctx, namespace, f.subject(), predicate)
	return len(found) == 1 && found[0].Object == f.value, err
}

func (c *factmeshCluster) holds(ctx context.Context, p, n int) (bool, error) {
	status, err := c.agents[p][0].Status(ctx)
	return status.Facts >= n, err
}

func (c *factmeshCluster) watch(ctx context.Context, p int) (func() error, error) {
	watcher, err := c.agents[p][0].Watch(ctx, namespace, peer.FromNow)
	return func() error {
		_, err := watcher.Next(ctx)
		return err
	}, err
}

func (c *factmeshCluster) cut() error {
	c.peers[0].Block(c.peers[1].ID())
	c.peers[1].Block(c.peers[0].ID())
	return nil
}

func (c *factmeshCluster) mend(context.Context) error {
	c.peers[0].Unblock(c.peers[1].ID())
	c.peers[1].Unblock(c.peers[0].ID())
	return nil
}

func (c *factmeshCluster) close() (err error) {
	for _, p := range slices.Backward(c.peers) {
		err = errors.Join(err, p.Close())
	}
	return err
}
