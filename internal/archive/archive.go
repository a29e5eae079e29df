package archive

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/factmesh/factmesh/internal/limits"
)

// Version numbers the format. A new kind of entry needs a new version.
const Version = 1

const (
	magic       = "factmesh backup\n"
	headerBytes = 9
)

// Why a stream cannot be read as an archive.
var (
	ErrNotArchive = errors.New("not a Factmesh backup")
	ErrNewer      = errors.New("the backup was made by a newer Factmesh")
	ErrTruncated  = errors.New("the backup is cut short")
	ErrAltered    = errors.New("the backup has been altered or damaged")
)

// Kind says what an entry holds.
type Kind byte

// The kinds of entry. An archive has its Keys first.
const (
	trailer Kind = iota
	Keys
	Founder
	Addresses
	Delta
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func header(kind Kind, length uint32) []byte {
	b := binary.BigEndian.AppendUint32([]byte{byte(kind)}, length)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// A tally is what the trailer vouches for.
type tally struct {
	entries uint64
	sum     hash.Hash
}

func newTally(preamble []byte) tally {
	t := tally{sum: sha256.New()}
	t.sum.Write(preamble)
	return t
}

func (t *tally) add(header, data []byte) {
	t.entries++
	t.sum.Write(header)
	t.sum.Write(data)
}

func (t *tally) trailer() []byte { return t.sum.Sum(binary.BigEndian.AppendUint64(nil, t.entries)) }

// A Writer makes an archive. Without Finish, no Reader accepts what it wrote.
type Writer struct {
	out   *bufio.Writer // It keeps its first error, and returns it from every later call.
	tally tally
}

// NewWriter begins an archive on w.
func NewWriter(w io.Writer) *Writer {
	preamble := binary.BigEndian.AppendUint32([]byte(magic), Version)
	out := bufio.NewWriterSize(w, limits.StoreReadBytes)
	_, _ = out.Write(preamble)
	return &Writer{out, newTally(preamble)}
}

// Add appends an entry.
func (w *Writer) Add(kind Kind, data []byte) error {
	if len(data) > limits.BackupEntryBytes {
		return fmt.Errorf("an entry of %d bytes is too large for a backup: the limit is %d", len(data), limits.BackupEntryBytes)
	}
	h := header(kind, uint32(len(data)))
	w.tally.add(h, data)
	_, _ = w.out.Write(h)
	_, err := w.out.Write(data)
	return err
}

// Finish writes the trailer and flushes.
func (w *Writer) Finish() error {
	if err := w.Add(trailer, w.tally.trailer()); err != nil {
		return err
	}
	return w.out.Flush()
}

// A Reader takes an archive apart. No entry is to be trusted until Next has
// returned io.EOF.
type Reader struct {
	in     *bufio.Reader
	tally  tally
	offset int64
	err    error
}

// NewReader reads as far as the format version.
func NewReader(r io.Reader) (*Reader, error) {
	a := &Reader{in: bufio.NewReaderSize(r, limits.StoreReadBytes)}
	preamble, err := a.read(len(magic) + 4)
	n := min(len(preamble), len(magic))
	switch {
	case err != nil && !errors.Is(err, ErrTruncated):
		return nil, err
	case n == 0:
		return nil, fmt.Errorf("%w: it is empty", ErrNotArchive)
	case string(preamble[:n]) != magic[:n]:
		return nil, fmt.Errorf("%w: give the file as `peerd backup` wrote it, not compressed, encrypted or converted as text", ErrNotArchive)
	case err != nil:
		return nil, err
	}
	if version := binary.BigEndian.Uint32(preamble[n:]); version > Version {
		return nil, fmt.Errorf("%w (format %d; this one reads %d): upgrade to restore it", ErrNewer, version, Version)
	}
	a.tally = newTally(preamble)
	return a, nil
}

// Next returns the next entry, or io.EOF after the last if the whole archive is
// sound. Once it has returned an error it returns the same again.
func (r *Reader) Next() (kind Kind, data []byte, err error) {
	if r.err == nil {
		kind, data, r.err = r.next()
	}
	return kind, data, r.err
}

func (r *Reader) next() (Kind, []byte, error) {
	at := r.offset
	h, err := r.read(headerBytes)
	if err != nil {
		return 0, nil, err
	}
	kind, length := Kind(h[0]), binary.BigEndian.Uint32(h[1:])
	if !bytes.Equal(h, header(kind, length)) || kind > Delta || length > limits.BackupEntryBytes {
		return 0, nil, altered("no entry begins at byte %d", at)
	}
	data, err := r.read(int(length))
	switch {
	case err != nil:
		return 0, nil, err
	case kind != trailer:
		r.tally.add(h, data)
		return kind, data, nil
	case !bytes.Equal(data, r.tally.trailer()):
		return 0, nil, altered("it does not match its checksum")
	}
	if _, err := r.in.Peek(1); err != nil {
		return 0, nil, err
	}
	return 0, nil, altered("more follows its end at byte %d", r.offset)
}

// read returns n bytes, or as many as it got and an error.
func (r *Reader) read(n int) ([]byte, error) {
	b := make([]byte, n)
	n, err := io.ReadFull(r.in, b)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w at byte %d: copy it again, or use another", ErrTruncated, r.offset)
	}
	return b[:n], err
}

func altered(format string, args ...any) error {
	return fmt.Errorf("%w (%s): copy it again, or use another", ErrAltered, fmt.Sprintf(format, args...))
}
