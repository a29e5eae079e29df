package eventlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// Record is a delta that is on disk.
type Record struct {
	*delta.Delta
	Seq Seq
	// Received is when this peer stored it, to the millisecond.
	Received time.Time
}

// A stored record is the delta, the time received in Unix milliseconds, and a checksum,
// so that damage shows without the cost of verifying a signature on every read. A
// small delta is abridged, which its first byte tells.
const (
	timeSize   = 8
	abridged   = 0 // is no delta's version
	smallBytes = 1 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (r Record) encode(network delta.ID) []byte {
	value := make([]byte, 0, len(r.Bytes())+timeSize+crc32.Size)
	if len(r.Bytes()) <= smallBytes && r.Network == network {
		value = r.AppendAbridged(append(value, abridged))
	} else {
		value = append(value, r.Bytes()...)
	}
	value = binary.BigEndian.AppendUint64(value, uint64(r.Received.UnixMilli()))
	return binary.BigEndian.AppendUint32(value, crc32.Checksum(value, castagnoli))
}

func decodeRecord(seq Seq, value []byte, network delta.ID) (_ Record, err error) {
	sum := len(value) - crc32.Size
	n := sum - timeSize
	if n <= 0 || binary.BigEndian.Uint32(value[sum:]) != crc32.Checksum(value[:sum], castagnoli) {
		return Record{Seq: seq}, fmt.Errorf("%w: record %d fails its checksum", ErrDamaged, seq)
	}
	var d *delta.Delta
	if value[0] == abridged {
		d, err = delta.DecodeAbridged(value[1:n], network)
	} else {
		d, err = delta.Decode(value[:n:n])
	}
	switch {
	case errors.Is(err, delta.ErrVersion):
		return Record{Seq: seq}, fmt.Errorf("%w (%w): upgrade to open it", ErrNewerFormat, err)
	case err != nil:
		return Record{Seq: seq}, fmt.Errorf("%w: record %d: %w", ErrDamaged, seq, err)
	}
	return Record{d, seq, time.UnixMilli(int64(binary.BigEndian.Uint64(value[n:]))).UTC()}, nil
}
