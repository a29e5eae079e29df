package main

import (
	"context"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// checker is a cluster with linearizable, version-checked writes.
type checker interface {
	// swap writes f on peer 0, the leader, if its key is at version. The empty
	// version is that of a key with no value. It returns the new one.
	swap(ctx context.Context, writer int, f fact, version string) (string, error)
}

// revise gives every fact's key another value first, and times the version-checked
// writes that replace those, until the last has been acknowledged.
func revise(ctx context.Context, t *trial) (time.Duration, error) {
	versions := make([]string, len(t.facts))
	pass := func(ctx context.Context, value func(i int) fact) error {
		var writers errgroup.Group
		for w := range t.writers {
			writers.Go(func() (err error) {
				for i := w; i < len(t.facts) && err == nil; i += t.writers {
					f, with := t.facts[i], value(i)
					f.value, f.bytes = with.value, with.bytes
					versions[i], err = t.cluster.(checker).swap(ctx, w, f, versions[i])
				}
				return err
			})
		}
		return writers.Wait()
	}
	if err := pass(ctx, func(i int) fact { return t.facts[(i+1)%len(t.facts)] }); err != nil {
		return 0, err
	}
	took, err := t.time(ctx, func(ctx context.Context) error { return pass(ctx, func(i int) fact { return t.facts[i] }) })
	if err != nil {
		return took, err
	}
	// A replica that is not in the majority may still be applying the last writes.
	return took, poll(ctx, func() (bool, error) { return t.verify(ctx) == nil, nil })
}

// order makes every peer a voter, and the namespace optimistic.
func (c *factmeshCluster) order(ctx context.Context) error {
	admin, err := c.peers[0].Agent("")
	for _, p := range c.peers {
		if err == nil {
			err = admin.AddVoter(ctx, p.ID())
		}
	}
	if err != nil {
		return err
	}
	return admin.SetConsistency(ctx, namespace, acl.Optimistic)
}

func (c *factmeshCluster) swap(ctx context.Context, writer int, f fact, version string) (string, error) {
	expected := crdt.Version(version)
	if version == "" {
		expected = crdt.None
	}
	res, err := c.agents[0][writer%len(c.agents[0])].Write(ctx, namespace,
		crdt.Fact{Subject: f.subject(), Predicate: predicate, Object: f.value}, crdt.IfVersion(expected))
	return string(res.Version), err
}

func (c *natsCluster) swap(ctx context.Context, _ int, f fact, version string) (string, error) {
	revision, _ := strconv.ParseUint(version, 10, 64) // 0 stands for no value.
	revision, err := c.peers[0].bucket.Update(ctx, f.key, f.bytes, revision)
	return strconv.FormatUint(revision, 10), err
}
