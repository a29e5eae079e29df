package acl

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/wire"
)

// NonceSize is the number of random bytes that sealing one operation takes.
const NonceSize = 12

// SealOverhead is what sealing adds to an operation's content.
const SealOverhead = NonceSize + 16

// ErrUndecryptable is why an operation that its key does not open is void.
var ErrUndecryptable = errors.New("its content does not decrypt")

// secret is a content key as it travels in an envelope.
type secret struct {
	_         struct{} `cbor:",toarray"`
	Namespace string
	Key       [32]byte
}

// id covers the namespace, so a key cannot be passed off as another's.
func (s secret) id() delta.ID {
	return sha256.Sum256(append(wire.AppendBytes([]byte("factmesh key "), s.Namespace), s.Key[:]...))
}

// ContentKey seals operations in one namespace, with AES-256-GCM.
type ContentKey struct {
	ID     delta.ID
	secret secret
	aead   cipher.AEAD
}

func newContentKey(s secret) *ContentKey {
	// Neither call can fail with a key of this size.
	block, _ := aes.NewCipher(s.Key[:])
	aead, _ := cipher.NewGCM(block)
	return &ContentKey{s.id(), s, aead}
}

// Namespace returns the namespace that the key is for.
func (k *ContentKey) Namespace() string { return k.secret.Namespace }

// Seal appends nonce and the sealed plaintext to dst. The seal is bound to the
// author, so no one can pass off another's content as their own unread.
func (k *ContentKey) Seal(dst, nonce, plaintext []byte, author *delta.Author) []byte {
	return k.aead.Seal(append(dst, nonce...), nonce, plaintext, author[:])
}

// Open appends the plaintext of content to dst.
func (k *ContentKey) Open(dst, content []byte, author *delta.Author) ([]byte, error) {
	if len(content) < SealOverhead {
		return nil, ErrUndecryptable
	}
	plaintext, err := k.aead.Open(dst, content[:NonceSize], content[NonceSize:], author[:])
	if err != nil {
		return nil, ErrUndecryptable
	}
	return plaintext, nil
}
