package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/ipfs/boxo/bitswap"
	"github.com/ipfs/boxo/bitswap/network/bsnet"
	"github.com/ipfs/boxo/blockservice"
	"github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/boxo/exchange"
	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/go-datastore"
	dscrdt "github.com/ipfs/go-ds-crdt"
	pebbleds "github.com/ipfs/go-ds-pebble"
	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/p2p/net/conngater"
)

const (
	// Pebble gets the memory to keep the largest row out of its files.
	pebbleCacheBytes    = 256 << 20
	pebbleMemTableBytes = 64 << 20
)

// merkle is go-ds-crdt, the Merkle-CRDT datastore, set up to go as fast as it can.
//
// One cost cannot be configured away. Bitswap pauses for 20 ms after each message
// to a peer (minSendMessageDelay; WithPerPeerSendDelay only lengthens it), and a
// block names only its parents, so history is fetched at 50 writes a second.
type merkle struct {
	// offline runs with no host, and syncs after each write. With a network it
	// never syncs, which is its default.
	offline bool
	// rebroadcast is how often heads are announced again.
	rebroadcast time.Duration
}

func (m merkle) String() string {
	store := fmt.Sprintf("go-ds-crdt: no signatures or sealing; Pebble with Bloom filters, a %d MiB cache and %d MiB memtables; write-through blocks",
		pebbleCacheBytes>>20, pebbleMemTableBytes>>20)
	if m.offline {
		return store + "; no network; Sync after each write"
	}
	return fmt.Sprintf("%s; no fsync; Noise; unsigned gossipsub with flood publishing and queues of %d; MultiHeadProcessing; rebroadcast every %v; "+
		"bitswap sessions with no routing (no option removes its 20 ms pause between messages)", store, gossipQueue, m.rebroadcast)
}

func (m merkle) start(ctx context.Context, dir string, s shape) (cluster, error) {
	c := &merkleCluster{merkle: m, dir: dir}
	for range s.peers {
		if err := c.join(ctx); err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	return c, nil
}

type merkleCluster struct {
	merkle
	dir   string
	peers []*merklePeer
}

type merklePeer struct {
	store   *dscrdt.Datastore
	host    host.Host
	gater   *conngater.BasicConnectionGater
	closers []func() error

	// The put hook keeps these. It runs once for each fact, before the commit.
	count   atomic.Int64
	last    atomic.Pointer[datastore.Key]
	arrived chan struct{}
}

func (c *merkleCluster) join(ctx context.Context) error {
	p, others := &merklePeer{arrived: make(chan struct{}, 1)}, c.peers
	c.peers = append(c.peers, p)
	if err := p.open(c.merkle, filepath.Join(c.dir, fmt.Sprint(len(others)))); err != nil {
		return err
	}
	for _, other := range others {
		if err := p.host.Connect(ctx, *host.InfoFromHost(other.host)); err != nil {
			return err
		}
	}
	return nil
}

func (p *merklePeer) open(m merkle, dir string) error {
	tuning := &pebble.Options{MemTableSize: pebbleMemTableBytes}
	tuning.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // The other levels follow.
	disk, err := pebbleds.NewDatastore(dir, pebbleds.WithPebbleOpts(tuning), pebbleds.WithCacheSize(pebbleCacheBytes))
	if err != nil {
		return err
	}
	p.closers = append(p.closers, disk.Close)
	blocks := blockstore.NewBlockstore(disk, blockstore.WriteThrough(true))

	opts := dscrdt.DefaultOptions()
	opts.PutHook = p.notePut
	ctx, cancel := context.WithCancel(context.Background())
	// The broadcaster has to stop before the store does, so this closes first.
	defer func() { p.closers = append(p.closers, func() error { cancel(); return nil }) }()
	var swap exchange.Interface
	var broadcaster dscrdt.Broadcaster
	if !m.offline {
		opts.RebroadcastInterval, opts.MultiHeadProcessing = m.rebroadcast, true
		if swap, broadcaster, err = p.listen(ctx, blocks); err != nil {
			return err
		}
	}
	dag := merkledag.NewDAGService(blockservice.New(blocks, swap, blockservice.WriteThrough(true)))
	if p.store, err = dscrdt.New(disk, datastore.NewKey("c"), dag, broadcaster, opts); err != nil {
		return err
	}
	p.closers = append(p.closers, p.store.Close)
	return nil
}

func (p *merklePeer) listen(ctx context.Context, blocks blockstore.Blockstore) (_ exchange.Interface, _ dscrdt.Broadcaster, err error) {
	if p.gater, err = conngater.NewBasicConnectionGater(nil); err != nil {
		return nil, nil, err
	}
	if p.host, err = newHost(libp2p.ConnectionGater(p.gater)); err != nil {
		return nil, nil, err
	}
	swap := bitswap.New(ctx, bsnet.NewFromIpfsHost(p.host), nil, blocks, bitswap.WithoutDuplicatedBlockStats())
	p.closers = append(p.closers, p.host.Close, swap.Close)
	// Messages keep their sequence numbers. IDs made from content would suppress
	// the rebroadcast of a head.
	gossip, err := newGossip(ctx, p.host)
	if err != nil {
		return nil, nil, err
	}
	topic, err := gossip.Join(namespace)
	if err != nil {
		return nil, nil, err
	}
	subscription, err := topic.Subscribe(pubsub.WithBufferSize(gossipQueue))
	return swap, roomyBroadcaster{topic, subscription}, err
}

// roomyBroadcaster stands in for the library's own, whose subscription cannot
// be given a larger buffer. Each head that it drops costs a 20 ms fetch.
type roomyBroadcaster struct {
	topic        *pubsub.Topic
	subscription *pubsub.Subscription
}

func (b roomyBroadcaster) Broadcast(ctx context.Context, data []byte) error {
	return b.topic.Publish(ctx, data)
}

func (b roomyBroadcaster) Next(ctx context.Context) ([]byte, error) {
	message, err := b.subscription.Next(ctx)
	if err != nil {
		return nil, dscrdt.ErrNoMoreBroadcast
	}
	return message.Data, nil
}

func (p *merklePeer) notePut(key datastore.Key, _ []byte) {
	p.last.Store(&key)
	p.count.Add(1)
	select {
	case p.arrived <- struct{}{}:
	default:
	}
}

func (c *merkleCluster) write(ctx context.Context, p, _ int, facts []fact) error {
	store := c.peers[p].store
	if err := putAll(ctx, store, facts); err != nil || !c.offline {
		return err
	}
	return store.Sync(ctx, datastore.RawKey("/")) // One fsync; any other prefix takes five.
}

func (c *merkleCluster) has(ctx context.Context, p int, f fact) (bool, error) {
	value, err := c.peers[p].store.Get(ctx, datastore.RawKey(f.path))
	if errors.Is(err, datastore.ErrNotFound) {
		return false, nil
	}
	return bytes.Equal(value, f.bytes), err
}

// holds relies on merges taking turns: once the last fact to be announced has
// been committed, so have the others.
func (c *merkleCluster) holds(ctx context.Context, p, n int) (bool, error) {
	if c.peers[p].count.Load() < int64(n) {
		return false, nil
	}
	return c.peers[p].store.Has(ctx, *c.peers[p].last.Load())
}

func (c *merkleCluster) watch(ctx context.Context, p int) (func() error, error) {
	return func() error {
		select {
		case <-c.peers[p].arrived:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}, nil
}

func (c *merkleCluster) cut() error {
	a, b := c.peers[0], c.peers[1]
	return errors.Join(a.gater.BlockPeer(b.host.ID()), b.gater.BlockPeer(a.host.ID()), a.host.Network().ClosePeer(b.host.ID()))
}

// mend dials at once, since nothing in the rival would.
func (c *merkleCluster) mend(ctx context.Context) error {
	a, b := c.peers[0], c.peers[1]
	return errors.Join(a.gater.UnblockPeer(b.host.ID()), b.gater.UnblockPeer(a.host.ID()), a.host.Connect(ctx, *host.InfoFromHost(b.host)))
}

func (c *merkleCluster) close() (err error) {
	for _, p := range c.peers {
		for _, closer := range slices.Backward(p.closers) {
			err = errors.Join(err, closer())
		}
	}
	return err
}
