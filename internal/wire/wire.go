// Package wire holds the two encodings that Factmesh uses. Signed headers and
// fact content are on every hot path and must have exactly one spelling, so
// they are fixed sequences of varints and byte strings. Everything else is CBOR.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that are cut short or not in their one spelling.
var ErrMalformed = errors.New("malformed encoding")

// AppendBytes appends b, preceded by its length.
func AppendBytes[T ~string | ~[]byte](buf []byte, b T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(b))), b...)
}

// Reader consumes a buffer without copying. After a failure every read returns
// nothing, so callers check once, with Close.
type Reader struct {
	buf    []byte
	off    int
	failed bool
}

// NewReader reads from buf.
func NewReader(buf []byte) Reader { return Reader{buf: buf} }

// Offset is the number of bytes consumed.
func (r *Reader) Offset() int { return r.off }

// Require fails the reader unless ok.
func (r *Reader) Require(ok bool) {
	if !ok {
		r.failed, r.off = true, len(r.buf)
	}
}

// Uvarint reads an integer of at most limit, in its shortest form.
func (r *Reader) Uvarint(limit uint64) uint64 {
	if r.off < len(r.buf) && uint64(r.buf[r.off]) <= min(limit, 0x7f) { // most take one byte
		r.off++
		return uint64(r.buf[r.off-1])
	}
	v, n := binary.Uvarint(r.buf[r.off:])
	if r.Require(n > 0 && v <= limit && (n == 1 || r.buf[r.off+n-1] != 0)); r.failed {
		return 0
	}
	r.off += n
	return v
}

// Count reads how many items follow. It fails if they could not fit in what is
// left at minBytes each, so the result is safe to allocate.
func (r *Reader) Count(limit, minBytes int) int {
	n := int(r.Uvarint(uint64(min(limit, len(r.buf)))))
	if r.Require(n*minBytes <= len(r.buf)-r.off); r.failed {
		return 0
	}
	return n
}

// Take reads the next n bytes.
func (r *Reader) Take(n int) []byte {
	if r.Require(n <= len(r.buf)-r.off); r.failed {
		return nil
	}
	r.off += n
	return r.buf[r.off-n : r.off : r.off]
}

// Fill reads len(dst) bytes into dst.
func (r *Reader) Fill(dst []byte) { copy(dst, r.Take(len(dst))) }

// Bytes reads what AppendBytes wrote, if it is at most limit bytes long.
func (r *Reader) Bytes(limit int) []byte { return r.Take(r.Count(limit, 1)) }

// Close reports whether every read succeeded and nothing is left.
func (r *Reader) Close() error {
	if r.failed || r.off != len(r.buf) {
		return ErrMalformed
	}
	return nil
}
