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
	return "floor: seal, hash, sign, check and sync, into a Go map; writers are grouped at no cost, and there is no network, no right, no history and no result"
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
	for i := 0; i < s.peers && err == nil; i++ {
		p := &floorPeer{facts: map[string]string{}, inbox: make(chan []signedFacts, 1<<12), changed: make(chan struct{}, 1)}
		if p.store, err = diskstore.Open(filepath.Join(dir, fmt.Sprint(i)), nil); err == nil {
			c.peers = append(c.peers, p)
			c.receivers.Go(func() error { return c.receive(ctx, p) })
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

type floorCluster struct {
	agents    bool
	key       ed25519.PrivateKey
	aead      cipher.AEAD
	peers     []*floorPeer
	receivers errgroup.Group
}

type floorPeer struct {
	store   *diskstore.Store
	records int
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
	for _, p := range c.peers {
		if p != c.peers[peer] {
			p.inbox <- group
		}
	}
	return nil
}

// receive gives one sync to all that has come during the last.
func (c *floorCluster) receive(ctx context.Context, p *floorPeer) (err error) {
	for group := range p.inbox {
		for group = slices.Clip(group); len(p.inbox) > 0; {
			group = append(group, <-p.inbox...)
		}
		if err == nil {
			err = c.admit(ctx, p, group)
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
	for _, p := range c.peers {
		close(p.inbox)
	}
	err := c.receivers.Wait()
	for _, p := range c.peers {
		err = errors.Join(err, p.store.Close())
	}
	return err
}
