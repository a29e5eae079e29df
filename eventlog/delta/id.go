package delta

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// ID is a SHA-256 hash. It names a delta (by its header), a network (by its
// genesis delta) or a content key.
type ID [32]byte

// Compare orders IDs by their bytes.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }

// IsZero reports whether id names nothing.
func (id ID) IsZero() bool { return id == ID{} }

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText writes the ID in hexadecimal.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	b, err := hex.DecodeString(string(text))
	if err != nil || len(b) != len(id) {
		return fmt.Errorf("%.80q is not 64 hexadecimal digits", text)
	}
	*id = ID(b)
	return nil
}

// Author is an Ed25519 public key: the identity of an agent.
type Author [32]byte

// Compare orders keys by their bytes.
func (a Author) Compare(other Author) int { return ID(a).Compare(ID(other)) }

func (a Author) String() string { return ID(a).String() }

// MarshalText writes the key in hexadecimal.
func (a Author) MarshalText() ([]byte, error) { return ID(a).MarshalText() }

// UnmarshalText reads what MarshalText wrote.
func (a *Author) UnmarshalText(text []byte) error { return (*ID)(a).UnmarshalText(text) }

// OpID names one operation for ever. In a link, a zero Delta means the delta
// that holds the link, whose ID depends on it.
type OpID struct {
	_     struct{} `cbor:",toarray"`
	Delta ID
	Index uint32
}

// Compare orders operations by delta, then index.
func (id OpID) Compare(other OpID) int {
	return cmp.Or(id.Delta.Compare(other.Delta), cmp.Compare(id.Index, other.Index))
}

func (id OpID) String() string {
	return id.Delta.String() + "." + strconv.FormatUint(uint64(id.Index), 10)
}

// MarshalText writes the delta's ID, a dot and the index.
func (id OpID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *OpID) UnmarshalText(text []byte) error {
	hash, index, _ := strings.Cut(string(text), ".")
	n, err := strconv.ParseUint(index, 10, 32)
	if err != nil || id.Delta.UnmarshalText([]byte(hash)) != nil {
		return fmt.Errorf("%.80q is not an operation ID (64 hexadecimal digits, a dot and a number)", text)
	}
	id.Index = uint32(n)
	return nil
}
