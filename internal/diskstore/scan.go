package diskstore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strconv"

	"github.com/dgraph-io/badger/y"

	"github.com/factmesh/factmesh/internal/limits"
)

// A value log of Badger 1.6 is a run of records, with numbers in big-endian:
//
//	key length (4), value length (4), expiry (8), meta (1), user meta (1),
//	key, version (8, counted in the key length), value, CRC-32C of all that (4)
//
// The records of one commit share a version, and an end record follows them.
const (
	headerBytes  = 18
	versionBytes = 8

	metaDelete = 1 << 0
	metaWrite  = 1 << 6 // a put or delete within a commit
	metaEnd    = 1 << 7 // the end of a commit; its value is the version in decimal

	endKey = "!badger!txn"
)

func recordBytes(key, value int) int { return headerBytes + key + versionBytes + value + crc32.Size }

func endRecordBytes(version uint64) int {
	var digits [20]byte
	return recordBytes(len(endKey), len(strconv.AppendUint(digits[:0], version, 10)))
}

// A record is one entry of a value log whose checksum holds. Its slices are
// valid until the scanner reads again.
type record struct {
	key, value   []byte
	version      uint64
	meta         byte
	offset, size int64
}

// A logScan is what a pass over one value log found.
type logScan struct {
	size      int64
	read      int64 // where the last record or damaged span ends
	committed int64 // where the last whole commit ends; what follows is a torn tail
	firstBad  int64 // where damage begins, or -1
	badBytes  int64 // how much lies in damaged spans
}

func (s *logScan) markBad(start, end int64) {
	if s.firstBad < 0 {
		s.firstBad = start
	}
	s.badBytes += end - start
}

// A scanner reads the records of one value log through a sliding window.
type scanner struct {
	file   io.ReaderAt
	size   int64
	blank  int64 // where the zeros that end the file began, when the scan did
	window []byte
	start  int64 // the offset of window in file
	err    error // the first read error; nothing is read after it
}

// scanFile scans the value log at path; see scanner.scan.
func scanFile(path string, from int64, visit func(record) error) (logScan, error) {
	file, err := os.Open(path)
	if err != nil {
		return logScan{}, err
	}
	defer func() { _ = file.Close() }()
	return scanOpenFile(file, from, visit)
}

func scanOpenFile(file *os.File, from int64, visit func(record) error) (logScan, error) {
	info, err := file.Stat()
	if err != nil {
		return logScan{}, err
	}
	return (&scanner{file: file, size: info.Size()}).scan(from, visit)
}

// scan visits every intact put and delete from the given offset on, those
// after damage included. Bad bytes are damage if a later commit follows them,
// since a write begins only when the one before is on disk.
func (s *scanner) scan(from int64, visit func(record) error) (logScan, error) {
	found := logScan{size: s.size, committed: min(from, s.size), firstBad: -1}
	s.blank = s.trailingZeros()
	var open uint64 // the version of a commit whose end has not been seen, or 0
	var due uint64  // the version that the next record should have, if known
	for offset := from; offset < s.blank; {
		rec, at, ok := s.next(offset)
		if !ok {
			if open != 0 && s.isWholeEnd(offset, open) {
				found.read = offset + int64(endRecordBytes(open))
				found.markBad(offset, found.read)
			}
			break
		}
		if at > offset {
			if s.unwritten(offset, at) && s.lastOnRunway(at, due) {
				return found, s.visitFrom(at, visit) // A salvage still wants them.
			}
			rec, _ = s.recordAt(at)
		}
		if at > offset || (open != 0 && rec.version != open) || (open == 0 && rec.meta == metaEnd) {
			found.markBad(offset, at)
		}
		offset = at + rec.size
		found.read = offset
		if rec.meta&metaWrite == 0 {
			open, due, found.committed = 0, rec.version+1, offset
			continue
		}
		open, due = rec.version, rec.version
		if err := visit(rec); err != nil {
			return found, err
		}
	}
	return found, s.err
}

// next finds the first record at or after offset. It tries every byte, as the
// lengths in a damaged header cannot be trusted to skip by.
func (s *scanner) next(offset int64) (rec record, at int64, ok bool) {
	for at = offset; at < s.blank && s.err == nil; at++ {
		if rec, ok = s.recordAt(at); ok {
			break
		}
	}
	return rec, at, ok
}

func (s *scanner) recordAt(offset int64) (record, bool) {
	header := s.read(offset, headerBytes)
	if header == nil {
		return record{}, false
	}
	keyBytes := int64(binary.BigEndian.Uint32(header))
	valueBytes := int64(binary.BigEndian.Uint32(header[4:]))
	expiry, meta := binary.BigEndian.Uint64(header[8:]), header[16]
	if keyBytes <= versionBytes || keyBytes > limits.StoreKeyBytes+versionBytes ||
		valueBytes > limits.StoreLogBytes || expiry != 0 {
		return record{}, false
	}
	keyEnd := headerBytes + keyBytes
	valueEnd := keyEnd + valueBytes
	b := s.read(offset, valueEnd+crc32.Size)
	if b == nil || crc32.Checksum(b[:valueEnd], y.CastagnoliCrcTable) != binary.BigEndian.Uint32(b[valueEnd:]) {
		return record{}, false
	}
	return record{
		key:     b[headerBytes : keyEnd-versionBytes],
		value:   b[keyEnd:valueEnd],
		version: y.ParseTs(b[headerBytes:keyEnd]),
		meta:    meta,
		offset:  offset,
		size:    int64(len(b)),
	}, true
}

// read returns n bytes at offset, or nil if the file ends first or fails.
func (s *scanner) read(offset, n int64) []byte {
	if offset+n > s.size || s.err != nil {
		return nil
	}
	if offset < s.start || offset+n > s.start+int64(len(s.window)) {
		length := min(max(n, limits.StoreReadBytes), s.size-offset)
		if int64(cap(s.window)) < length {
			s.window = make([]byte, length)
		}
		s.window, s.start = s.window[:length], offset
		if _, err := s.file.ReadAt(s.window, offset); err != nil {
			s.err = fmt.Errorf("read a value log at offset %d: %w", offset, err)
			return nil
		}
	}
	return s.window[offset-s.start:][:n]
}
