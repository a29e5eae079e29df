package diskstore

import (
	"bytes"
	"hash/crc32"
	"iter"

	"github.com/factmesh/factmesh/internal/limits"
)

// This is how a scan tells the torn end of a value log from damage.

// trailingZeros finds the runway. A store that is open goes on writing there,
// and what it writes after this moment is not looked at.
func (s *scanner) trailingZeros() (from int64) {
	for from = s.size; from > 0; {
		start := max(0, from-limits.StoreReadBytes)
		if from = start + int64(len(bytes.TrimRight(s.read(start, from-start), "\x00"))); from > start {
			break
		}
	}
	s.window = s.window[:0]
	return from
}

// unwritten reports whether bad bytes overlap a sector that is still zeros. On a
// runway, a power cut can keep any of the sectors of the last write.
func (s *scanner) unwritten(from, to int64) bool {
	const sectorBytes, leadingZeros = 512, 3 // A record begins with that many.
	for at := from; at < to; {
		end := min(s.size, at-at%sectorBytes+sectorBytes)
		if end-from > leadingZeros && len(bytes.TrimLeft(s.read(at, end-at), "\x00")) == 0 {
			return true
		}
		at = end
	}
	return false
}

// from yields each record at or after offset.
func (s *scanner) from(offset int64) iter.Seq[record] {
	return func(yield func(record) bool) {
		for rec, _, ok := s.next(offset); ok && yield(rec); {
			rec, _, ok = s.next(rec.offset + rec.size)
		}
	}
}

func (s *scanner) visitFrom(offset int64, visit func(record) error) error {
	for rec := range s.from(offset) {
		if rec.meta&metaWrite != 0 {
			if err := visit(rec); err != nil {
				return err
			}
		}
	}
	return s.err
}

// lastOnRunway reports whether every record from offset on is of the given commit,
// and that did not grow the file. One that did was whole before its end could be seen.
func (s *scanner) lastOnRunway(offset int64, version uint64) bool {
	for rec := range s.from(offset) {
		if rec.version != version || rec.meta == metaEnd && rec.offset+rec.size == s.size {
			return false
		}
	}
	return true
}

// isWholeEnd reports whether the unreadable bytes that finish the log are the
// end record of the given commit, written in full and damaged since. That
// commit was acknowledged, so it must not pass for a torn one.
func (s *scanner) isWholeEnd(offset int64, version uint64) bool {
	end := offset + int64(endRecordBytes(version))
	return end-crc32.Size < s.blank && s.blank <= end && end <= s.size && !s.unwritten(offset, end)
}
