package main

import (
	"context"
	"errors"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

// openInMemory opens a lone peer with no disk, for what measures answers and not time.
func openInMemory(ctx context.Context, opts ...peer.Option) (*peer.Peer, error) {
	return peer.Open(ctx, "", append(opts, peer.Offline(), peer.WithDatastore(dssync.MutexWrap(datastore.NewMapDatastore())))...)
}

// withBank calls run with an ordinary agent on such a peer, and the default bank.
func withBank(ctx context.Context, opts []peer.Option, run func(*memory.Bank, *peer.Agent) error) error {
	p, err := openInMemory(ctx, opts...)
	if err != nil {
		return err
	}
	return errors.Join(onBank(ctx, p, run), p.Close())
}

func onBank(ctx context.Context, p *peer.Peer, run func(*memory.Bank, *peer.Agent) error) error {
	agent, err := p.Register(ctx, "agent", mayWrite)
	if err != nil {
		return err
	}
	bank, err := memory.Open(p, memory.Config{})
	if err != nil {
		return err
	}
	return errors.Join(run(bank, agent), bank.Close())
}
