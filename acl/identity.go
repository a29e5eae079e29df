package acl

import (
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/hpke"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"io"
	"slices"
	"sync"

	"filippo.io/edwards25519"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/parallel"
	"github.com/factmesh/factmesh/internal/wire"
)

// Identity is an agent's private key.
type Identity struct {
	seed []byte
	// key derives on first use, since a command needs one of perhaps thousands.
	key func() ed25519.PrivateKey
}

// NewIdentity makes an identity from the next 32 bytes of source: fresh
// randomness, or a Seed.
func NewIdentity(source io.Reader) (*Identity, error) {
	seed := make([]byte, ed25519.SeedSize)
	if _, err := io.ReadFull(source, seed); err != nil {
		return nil, fmt.Errorf("read a key: %w", err)
	}
	return &Identity{seed, sync.OnceValue(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(seed) })}, nil
}

// Seed returns the secret from which NewIdentity makes the identity again.
func (id *Identity) Seed() []byte { return slices.Clone(id.seed) }

// Key returns the public key.
func (id *Identity) Key() delta.Author { return delta.Author(id.key()[ed25519.SeedSize:]) }

// Sign makes a delta with this identity as its author.
func (id *Identity) Sign(h delta.Header, ops []delta.Op) (delta.Verified, error) {
	return delta.Sign(id.key(), h, ops)
}

// Compose is Sign but for the signature, which can be added later.
func (id *Identity) Compose(loop parallel.Loop, h delta.Header, ops []delta.Op) (delta.Unsigned, error) {
	return delta.Compose(loop, id.key(), h, ops)
}

// Tag returns the idempotency tag for an operation. It is keyed by the identity
// rather than a content key, so it is the same on any peer and after a rotation.
func (id *Identity) Tag(ns, key string, kind delta.Kind, plaintext []byte) []byte {
	mac := hmac.New(sha256.New, id.Seed())
	mac.Write(wire.AppendBytes(wire.AppendBytes([]byte("factmesh tag "), ns), key))
	tag := mac.Sum(nil)[:delta.TagSize/2]
	mac.Write([]byte{byte(kind)})
	mac.Write(plaintext)
	return mac.Sum(tag)[:delta.TagSize]
}

// Envelope encrypts content keys to one agent.
type Envelope interface {
	Seal(to delta.Author, plaintext []byte) ([]byte, error)
	Open(id *Identity, box []byte) ([]byte, error)
}

// HPKE is the Envelope that peers use: RFC 9180 with X25519, HKDF-SHA256 and
// AES-256-GCM. The X25519 key is the Ed25519 identity in Montgomery form, so
// there is no second key for anyone to vouch for.
type HPKE struct{}

const hpkeInfo = "factmesh content keys"

// Seal implements Envelope.
func (HPKE) Seal(to delta.Author, plaintext []byte) ([]byte, error) {
	point, err := new(edwards25519.Point).SetBytes(to[:])
	if err != nil {
		return nil, err
	}
	public, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(point.BytesMontgomery())
	if err != nil {
		return nil, err
	}
	return hpke.Seal(public, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(hpkeInfo), plaintext)
}

// Open implements Envelope.
func (HPKE) Open(id *Identity, box []byte) ([]byte, error) {
	scalar := sha512.Sum512(id.Seed())
	private, err := hpke.DHKEM(ecdh.X25519()).NewPrivateKey(scalar[:32])
	if err != nil {
		return nil, err
	}
	return hpke.Open(private, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(hpkeInfo), box)
}
