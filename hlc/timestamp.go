package hlc

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Timestamp is a reading of a [Clock]. Every value is valid, so a stamp from
// an untrusted source needs no checking before use.
type Timestamp struct {
	Wall    int64  `cbor:"1,keyasint"` // Unix microseconds
	Logical uint32 `cbor:"2,keyasint"` // orders the stamps that share a Wall
}

// The years 1 to 9999, which RFC 3339 can express, in Unix microseconds.
const (
	firstPrintable = -62_135_596_800_000_000
	lastPrintable  = 253_402_300_799_999_999
)

// At returns the first stamp in the microsecond of t. A time beyond the range
// of Wall gives the nearer end of that range.
func At(t time.Time) Timestamp {
	switch {
	case t.Before(time.UnixMicro(math.MinInt64)):
		return Timestamp{Wall: math.MinInt64}
	case t.After(time.UnixMicro(math.MaxInt64)):
		return Timestamp{Wall: math.MaxInt64}
	}
	return Timestamp{Wall: t.UnixMicro()}
}

// Compare returns -1, 0 or +1 as t is before, equal to or after u.
func (t Timestamp) Compare(u Timestamp) int {
	return cmp.Or(cmp.Compare(t.Wall, u.Wall), cmp.Compare(t.Logical, u.Logical))
}

// Next returns the least stamp after t. The greatest stamp has none, and
// returns itself rather than wrap around.
func (t Timestamp) Next() Timestamp {
	switch {
	case t.Logical < math.MaxUint32:
		return Timestamp{Wall: t.Wall, Logical: t.Logical + 1}
	case t.Wall < math.MaxInt64:
		return Timestamp{Wall: t.Wall + 1}
	}
	return t
}

// Time returns Wall in UTC, clamped to the years 1 to 9999 so that the result
// always marshals.
func (t Timestamp) Time() time.Time {
	return time.UnixMicro(min(max(t.Wall, firstPrintable), lastPrintable)).UTC()
}

// String shows Time and Logical, as in "2030-01-02T03:04:05.000006Z/7".
func (t Timestamp) String() string {
	return fmt.Sprintf("%s/%d", t.Time().Format("2006-01-02T15:04:05.000000Z"), t.Logical)
}
