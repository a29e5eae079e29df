package delta

import (
	"crypto/sha256"
	"slices"

	"github.com/factmesh/factmesh/internal/wire"
)

// networkEnd is where the network's ID ends in any delta but the genesis.
const networkEnd = 2 + idSize

// AppendAbridged appends the bytes of d, less the two fields that its store can work
// out again: the network and the operations hash. They are a fifth of a lone write.
// d must not be the genesis delta.
func (d *Delta) AppendAbridged(buf []byte) []byte {
	return append(wire.AppendBytes(append(buf, d.raw[0]), d.raw[networkEnd:d.headerLen-idSize]), d.raw[d.headerLen:]...)
}

// DecodeAbridged is Decode for what AppendAbridged wrote.
func DecodeAbridged(abridged []byte, network ID) (*Delta, error) {
	r := wire.NewReader(abridged)
	version, header := r.Take(1), r.Bytes(len(abridged))
	d, err := Decode(slices.Concat(version, []byte{1}, network[:], header, make([]byte, idSize), abridged[r.Offset():]))
	if err != nil {
		return nil, err
	}
	if d.headerLen != networkEnd+len(header)+idSize {
		return nil, ErrMalformed
	}
	copy(d.raw[d.headerLen-idSize:], new(hashOps(nil, d.Ops))[:])
	d.ID = sha256.Sum256(d.raw[:d.headerLen])
	return d, nil
}
