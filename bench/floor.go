package main

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/factmesh/factmesh/internal/diskstore"
)

// floor does only what Factmesh's defaults cannot go without, on its libraries and
// its store, one step after another as a commit does.
type floor struct{}

func (floor) String() string {
	return "floor: seal, hash, sign, sync, gossip and check, into a Go map; writers are grouped at no cost, and there is no right, no history and no result"
}

// grouped is s with its writers' facts arriving together.
func (floor) grouped(s shape) shape {
	s.writers, s.batch = 1, s.writers*s.batch
	return s
}

func (floor) start(ctx context.Context, dir string, s shape) (cluster, error) {
	block, err := aes.NewCipher(make([]byte, 32))
	if err != nil {
		return nil, err
	}
	c := &floorCluster{agents: s.agents, key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	c.aead, err = cipher.NewGCMWithRandomNonce(block)
	ctx, c.stop = context.WithCancel(ctx)
	for i := 0; i < s.peers && err == nil; i++ {
		p, others := &floorPeer{facts: map[string]string{}, inbox: make(chan []signedFacts, gossipQueue), changed: make(chan struct{}, 1)}, c.peers
		if p.store, err = diskstore.Open(filepath.Join(dir, fmt.Sprint(i)), nil); err != nil {
			break
		}
		if c.peers = append(c.peers, p); s.peers > 1 {
			err = p.link.open(ctx, others, func(group []signedFacts) { p.inbox <- group })
			c.workers.Go(func() error { return p.link.send(ctx) })
			c.workers.Go(func() error { return c.receive(ctx, p) })
		}
	}
	if err == nil && s.peers > 1 {
		err = poll(ctx, func() (bool, error) { return len(c.peers[0].link.topic.ListPeers()) == s.peers-1, nil })
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

type floorCluster struct {
	agents  bool
	key     ed25519.PrivateKey
	aead    cipher.AEAD
	peers   []*floorPeer
	workers errgroup.Group
	stop    context.CancelFunc
}

type floorPeer struct {
	store   *diskstore.Store
	records int
	link    floorLink
	inbox   chan []signedFacts
	changed chan struct{}

	mu    sync.RWMutex
	facts map[string]string
}

// signedFacts is a signature, and then each fact sealed on its own.
type signedFacts []byte

const sealedBytes = 12 + keyBytes + valueBytes + 16

func (s signedFacts) digest() []byte {
	all := sha256.New()
	for sealed := range slices.Chunk(s[ed25519.SignatureSize:], sealedBytes) {
		sum := sha256.Sum256(sealed)
		all.Write(sum[:])
	}
	return all.Sum(nil)
}

func (c *floorCluster) sign(facts []fact) signedFacts {
	s, plain := make(signedFacts, ed25519.SignatureSize, ed25519.SignatureSize+len(facts)*sealedBytes), []byte{}
	for _, f := range facts {
		plain = append(append(plain[:0], f.key...), f.value...)
		s = c.aead.Seal(s, nil, plain, nil)
	}
	copy(s, ed25519.Sign(c.key, s.digest()))
	return s
}

func (c *floorCluster) write(ctx context.Context, peer, _ int, facts []fact) error {
	var group []signedFacts
	if c.agents {
		group = make([]signedFacts, len(facts))
		var signers sync.WaitGroup
		for i := range facts {
			signers.Go(func() { group[i] = c.sign(facts[i : i+1]) })
		}
		signers.Wait()
	} else {
		group = append(group, c.sign(facts))
	}
	texts := make([]string, len(facts))
	for i, f := range facts {
		texts[i] = f.key + f.value
	}
	if err := c.peers[peer].keep(ctx, group, texts); err != nil {
		return err
	}
	for i := 0; i < len(group) && len(c.peers) > 1; i++ {
		c.peers[peer].link.outbox <- group[i]
	}
	return nil
}

// receive gives one sync to all that has come during the last.
func (c *floorCluster) receive(ctx context.Context, p *floorPeer) (err error) {
	for err == nil {
		select {
		case group := <-p.inbox:
			for len(p.inbox) > 0 {
				group = append(group, <-p.inbox...)
			}
			err = c.admit(ctx, p, group)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

func (c *floorCluster) admit(ctx context.Context, p *floorPeer, group []signedFacts) (err error) {
	var texts []string
	var plain []byte
	for _, s := range group {
		if !ed25519.Verify(ed25519.PublicKey(c.key[ed25519.SeedSize:]), s.digest(), s[:ed25519.SignatureSize]) {
			return errors.New("a signature does not hold")
		}
		for sealed := range slices.Chunk(s[ed25519.SignatureSize:], sealedBytes) {
			if plain, err = c.aead.Open(plain[:0], nil, sealed, nil); err != nil {
				return err
			}
			texts = append(texts, string(plain))
		}
	}
	return p.keep(ctx, group, texts)
}

func (p *floorPeer) keep(ctx context.Context, group []signedFacts, texts []string) error {
	records := make([]fact, len(group))
	for i, s := range group {
		records[i], p.records = fact{path: fmt.Sprintf("/%08x", p.records), bytes: s}, p.records+1
	}
	if err := putAll(ctx, p.store, records); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, text := range texts {
		p.facts[text[:keyBytes]] = text[keyBytes:]
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
	return nil
}

func (c *floorCluster) has(_ context.Context, peer int, f fact) (bool, error) {
	p := c.peers[peer]
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.facts[f.key] == f.value, nil
}

func (c *floorCluster) holds(_ context.Context, peer, n int) (bool, error) {
	p := c.peers[peer]
	p.mu.RLock()
	defer p.mu.RUnlock()
	return len(p.facts) >= n, nil
}

func (c *floorCluster) watch(ctx context.Context, peer int) (func() error, error) {
	return func() error {
		select {
		case <-c.peers[peer].changed:
		case <-ctx.Done():
		}
		return ctx.Err()
	}, nil
}

func (c *floorCluster) close() error {
	c.stop()
	err := c.workers.Wait()
	for _, p := range c.peers {
		if err = errors.Join(err, p.store.Close()); p.link.host != nil {
			err = errors.Join(err, p.link.host.Close())
		}
	}
	return err
}
