package delta

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/parallel"
	"github.com/factmesh/factmesh/internal/wire"
)

const (
	idSize = len(ID{})
	// The least that an operation and a link take up.
	minOpBytes   = 4
	minLinkBytes = 2
)

// Decode parses a delta without checking its hashes or signature, which suits
// bytes that this peer stored itself. The result keeps raw.
func Decode(raw []byte) (*Delta, error) {
	if len(raw) > limits.DeltaBytes {
		return nil, tooLarge(len(raw))
	}
	if len(raw) > 0 && raw[0] != Version {
		return nil, fmt.Errorf("%w: %d", ErrVersion, raw[0])
	}
	r := wire.NewReader(raw)
	d := &Delta{Header: readHeader(&r), raw: raw}
	d.headerLen = r.Offset()
	r.Take(ed25519.SignatureSize)
	d.Ops = make([]Op, r.Count(limits.BatchOps, minOpBytes))
	for i := range d.Ops {
		readOp(&r, &d.Ops[i], uint32(i))
		// Policy is never erased, so a hole there can only be withheld data.
		r.Require(d.Ops[i].Hole == nil || d.Sealed())
	}
	if r.Close() != nil {
		return nil, ErrMalformed
	}
	d.ID = sha256.Sum256(raw[:d.headerLen])
	return d, nil
}

func appendHeader(buf []byte, h *Header, opsHash ID) []byte {
	buf = append(buf, Version)
	buf = appendOptionalID(buf, h.Network)
	buf = append(buf, h.Author[:]...)
	buf = appendOpID(buf, h.Grant)
	buf = binary.AppendUvarint(buf, uint64(len(h.Parents)))
	for _, parent := range h.Parents {
		buf = append(buf, parent[:]...)
	}
	buf = binary.AppendUvarint(buf, uint64(h.Stamp.Wall))
	buf = binary.AppendUvarint(buf, uint64(h.Stamp.Logical))
	buf = wire.AppendBytes(buf, h.Namespace)
	buf = appendOptionalID(buf, h.Key)
	return append(buf, opsHash[:]...)
}

func readHeader(r *wire.Reader) (h Header) {
	r.Take(1)
	h.Network = readOptionalID(r)
	r.Fill(h.Author[:])
	h.Grant = readOpID(r)
	h.Parents = make([]ID, r.Count(limits.Parents, idSize))
	var previous ID
	for i := range h.Parents {
		r.Fill(h.Parents[i][:])
		r.Require(previous.Compare(h.Parents[i]) < 0)
		previous = h.Parents[i]
	}
	h.Stamp.Wall = int64(r.Uvarint(math.MaxUint64))
	h.Stamp.Logical = uint32(r.Uvarint(math.MaxUint32))
	h.Namespace = string(r.Bytes(limits.NameBytes))
	h.Key = readOptionalID(r)
	r.Take(idSize)
	return h
}

func appendSkeleton(buf []byte, op *Op) []byte {
	buf = binary.AppendUvarint(buf, uint64(op.Kind))
	buf = wire.AppendBytes(buf, op.Tag)
	buf = binary.AppendUvarint(buf, uint64(len(op.Links)))
	for _, link := range op.Links {
		buf = appendOpID(buf, link)
	}
	return buf
}

func appendOps(buf []byte, ops []Op) []byte {
	buf = binary.AppendUvarint(buf, uint64(len(ops)))
	for i := range ops {
		op := &ops[i]
		buf = appendSkeleton(buf, op)
		if op.Hole != nil {
			buf = append(append(buf, 0), op.Hole[:]...)
		} else {
			buf = append(binary.AppendUvarint(buf, uint64(len(op.Content))+1), op.Content...)
		}
	}
	return buf
}

func readOp(r *wire.Reader, op *Op, index uint32) {
	op.Kind = Kind(r.Uvarint(math.MaxUint8))
	op.Tag = r.Bytes(TagSize)
	r.Require(len(op.Tag) == 0 || len(op.Tag) == TagSize)
	if n := r.Count(limits.DeltaBytes, minLinkBytes); n > 0 {
		op.Links = make([]OpID, n)
	}
	for i := range op.Links {
		link := readOpID(r)
		r.Require(!link.Delta.IsZero() || link.Index < index)
		r.Require(i == 0 || op.Links[i-1].Compare(link) < 0)
		op.Links[i] = link
	}
	if n := int(r.Uvarint(limits.DeltaBytes)); n > 0 {
		op.Content = r.Take(n - 1)
	} else {
		op.Hole = new(ID)
		r.Fill(op.Hole[:])
	}
}

// MaxSize bounds the bytes that op adds to a delta.
func (op *Op) MaxSize() int {
	const varints, linkBytes = 12, 1 + idSize + 2
	return varints + len(op.Tag) + len(op.Links)*linkBytes + max(len(op.Content), idSize)
}

func appendOpID(buf []byte, id OpID) []byte {
	return binary.AppendUvarint(appendOptionalID(buf, id.Delta), uint64(id.Index))
}

func readOpID(r *wire.Reader) OpID {
	return OpID{Delta: readOptionalID(r), Index: uint32(r.Uvarint(limits.BatchOps - 1))}
}

func appendOptionalID(buf []byte, id ID) []byte {
	if id.IsZero() {
		return append(buf, 0)
	}
	return append(append(buf, 1), id[:]...)
}

func readOptionalID(r *wire.Reader) (id ID) {
	if r.Uvarint(1) == 1 {
		r.Fill(id[:])
		r.Require(!id.IsZero())
	}
	return id
}

// hashOps commits to each skeleton and to the hash of each content, so content
// can be taken out while the signature still holds.
func hashOps(loop parallel.Loop, ops []Op) ID {
	kept := hashRoom.Get().(*hashing)
	defer hashRoom.Put(kept)
	contents, buf := slices.Grow(kept.contents, len(ops))[:len(ops)], kept.buf
	loop.InParts(len(ops), func(from, to int) {
		for i := from; i < to; i++ {
			contents[i] = ops[i].contentHash()
		}
	})
	for i := range ops {
		buf = append(appendSkeleton(buf, &ops[i]), contents[i][:]...)
	}
	kept.contents, kept.buf = contents[:0], buf[:0]
	return sha256.Sum256(buf)
}

type hashing struct {
	contents []ID
	buf      []byte
}

var hashRoom = sync.Pool{New: func() any { return new(hashing) }}

func (op *Op) contentHash() ID {
	if op.Hole != nil {
		return *op.Hole
	}
	return sha256.Sum256(op.Content)
}
