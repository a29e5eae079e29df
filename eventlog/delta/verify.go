package delta

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/parallel"
)

// Why bytes are not a delta of this network.
var (
	ErrMalformed = errors.New("malformed delta")
	ErrTooLarge  = errors.New("oversized delta")
	ErrVersion   = errors.New("delta of an unknown format version")
	ErrForeign   = errors.New("delta of another network")
	ErrForged    = errors.New("forged delta")
)

func tooLarge(size int) error {
	return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, limits.DeltaBytes)
}

// Verified is a delta whose hashes and signature hold. Only this package can
// make one, and only such a value can be stored.
type Verified struct{ d *Delta }

// Delta returns what was verified.
func (v Verified) Delta() *Delta { return v.d }

// Verify checks that d belongs to network and is what its author signed.
func (d *Delta) Verify(network ID) (Verified, error) {
	switch {
	case d.IsGenesis() && d.ID != network, !d.IsGenesis() && d.Network != network:
		return Verified{}, ErrForeign
	case hashOps(nil, d.Ops) != ID(d.raw[d.headerLen-idSize:]):
		return Verified{}, fmt.Errorf("%w: its operations do not match its header", ErrForged)
	case !ed25519.Verify(d.Author[:], signed(d.ID), d.raw[d.headerLen:][:ed25519.SignatureSize]):
		return Verified{}, fmt.Errorf("%w: bad signature", ErrForged)
	}
	return Verified{d}, nil
}

// Verify decodes raw and checks it as Delta.Verify does.
func Verify(raw []byte, network ID) (Verified, error) {
	d, err := Decode(raw)
	if err != nil {
		return Verified{}, err
	}
	return d.Verify(network)
}

// Sign makes a delta whose author is key's owner.
func Sign(key ed25519.PrivateKey, h Header, ops []Op) (Verified, error) {
	u, err := Compose(nil, key, h, ops)
	if err != nil {
		return Verified{}, err
	}
	return u.Sign(), nil
}

// Unsigned is a delta that lacks only its signature. Its ID does not depend on
// that, so a chain of them can be composed first and then signed in parallel.
type Unsigned struct {
	*Delta
	key ed25519.PrivateKey
}

// Compose is the first half of Sign. The bytes are parsed again, so an author is
// held to the same rules as its readers. It keeps nothing of ops.
func Compose(loop parallel.Loop, key ed25519.PrivateKey, h Header, ops []Op) (Unsigned, error) {
	h.Author = Author(key[ed25519.SeedSize:])
	size := 256 + len(h.Namespace) + idSize*len(h.Parents)
	for i := range ops {
		size += ops[i].MaxSize()
	}
	raw := append(appendHeader(make([]byte, 0, size), &h, hashOps(loop, ops)), make([]byte, ed25519.SignatureSize)...)
	d, err := Decode(appendOps(raw, ops))
	return Unsigned{d, key}, err
}

// Sign completes the delta, in place.
func (u Unsigned) Sign() Verified {
	copy(u.raw[u.headerLen:], ed25519.Sign(u.key, signed(u.ID)))
	return Verified{u.Delta}
}

// signed keeps a delta's signature from being taken for any other.
func signed(id ID) []byte { return append([]byte("factmesh delta "), id[:]...) }

// Without returns the same delta with holes for the operations that drop picks.
// It is for sealed deltas only.
func (d *Delta) Without(drop func(i int) bool) *Delta {
	return d.rewrite(func(i int, op *Op) {
		if drop(i) {
			op.Hole, op.Content = new(op.contentHash()), nil
		}
	})
}

// Without is Delta.Without, which leaves the signature good.
func (v Verified) Without(drop func(i int) bool) Verified { return Verified{v.d.Without(drop)} }

// Filled returns the same delta with its holes filled from other, another copy
// of it, as far as that copy goes.
func (v Verified) Filled(other Verified) Verified {
	return Verified{v.d.rewrite(func(i int, op *Op) {
		if op.Hole != nil && other.d.ID == v.d.ID {
			*op = other.d.Ops[i]
		}
	})}
}

func (d *Delta) rewrite(edit func(i int, op *Op)) *Delta {
	ops := slices.Clone(d.Ops)
	for i := range ops {
		edit(i, &ops[i])
	}
	edited, err := Decode(appendOps(slices.Clone(d.raw[:d.headerLen+ed25519.SignatureSize]), ops))
	if err != nil {
		return d // The other form would pass the size limit.
	}
	return edited
}
