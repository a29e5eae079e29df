package reconcile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/factmesh/factmesh/internal/limits"
)

// ErrMalformed is the cause of every error about a query or a reply that no
// correct peer would have sent.
var ErrMalformed = errors.New("malformed reconciliation message")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

const (
	fingerprintBytes = 16
	// shortIDBytes is how much of an ID a list shows. With less, a writer
	// could make two items that pass for each other.
	shortIDBytes = 16
	// prefixBytes is one more than an ID, to allow a bound above every item.
	prefixBytes = len(Item{}.ID) + 1
)

// Query describes what the asker holds in some of the ranges still in doubt.
type Query struct {
	// AsOf repeats that of the first reply, and is zero before it.
	AsOf uint64 `cbor:"1,keyasint,omitempty"`
	// Ranges ascend and do not overlap.
	Ranges []Range `cbor:"2,keyasint,omitempty"`
}

// Reply says which parts of a query's ranges are still in doubt. In all the
// others, the asker has or has just been handed everything.
type Reply struct {
	// AsOf is the size of the answering set when the pull began. Items
	// inserted since then take no part in it.
	AsOf uint64 `cbor:"1,keyasint,omitempty"`
	// Open ranges ascend and do not overlap. Each lies within one range of the
	// query, and has a fingerprint.
	Open []Range `cbor:"2,keyasint,omitempty"`
}

// Range describes the sender's items from Lo up to, but not including, Hi. If
// it has no Fingerprint, IDs lists all of them, which may be none.
type Range struct {
	_           struct{} `cbor:",toarray"`
	Lo, Hi      Bound
	Fingerprint []byte
	IDs         []byte // the first 16 bytes of each ID, end to end
}

func (r Range) isList() bool { return len(r.Fingerprint) == 0 }

func (r Range) listed() int { return len(r.IDs) / shortIDBytes }

func (r Range) lists(it *Item) bool {
	for id := range slices.Chunk(r.IDs, shortIDBytes) {
		if bytes.HasPrefix(it.ID[:], id) {
			return true
		}
	}
	return false
}

// Bound is a point in the order of items: just below every item of that Height
// whose ID starts with Prefix.
type Bound struct {
	_      struct{} `cbor:",toarray"`
	Height uint64
	Prefix []byte
}

// top is above every item, as the zero Bound is below every item.
func top() Bound {
	return Bound{Height: math.MaxUint64, Prefix: bytes.Repeat([]byte{0xff}, prefixBytes)}
}

// between returns the shortest bound that separates lower from upper.
func between(lower, upper *Item) Bound {
	if lower.Height != upper.Height {
		return Bound{Height: upper.Height}
	}
	shared := 0
	for lower.ID[shared] == upper.ID[shared] {
		shared++
	}
	return Bound{Height: upper.Height, Prefix: bytes.Clone(upper.ID[:shared+1])}
}

func (b Bound) compare(c Bound) int {
	if b.Height != c.Height {
		return cmp.Compare(b.Height, c.Height)
	}
	return bytes.Compare(b.Prefix, c.Prefix)
}

func (b Bound) above(it *Item) bool {
	return b.compare(Bound{Height: it.Height, Prefix: it.ID[:]}) > 0
}

// checkRanges checks what queries and replies have in common.
func checkRanges(ranges []Range, mostRanges, mostIDs int) error {
	if len(ranges) > mostRanges {
		return malformed("%d ranges, and the limit is %d", len(ranges), mostRanges)
	}
	ids := 0
	for i, r := range ranges {
		ids += r.listed()
		switch {
		case len(r.Lo.Prefix) > prefixBytes || len(r.Hi.Prefix) > prefixBytes:
			return malformed("range %d has a bound of over %d bytes", i, prefixBytes)
		case r.Lo.compare(r.Hi) >= 0:
			return malformed("range %d does not end above its start", i)
		case i > 0 && r.Lo.compare(ranges[i-1].Hi) < 0:
			return malformed("range %d starts below the end of the one before", i)
		case !r.isList() && (len(r.Fingerprint) != fingerprintBytes || len(r.IDs) > 0):
			return malformed("range %d is neither one fingerprint nor a list", i)
		case len(r.IDs)%shortIDBytes != 0:
			return malformed("range %d lists part of an ID", i)
		case r.listed() > limits.RangeIDs || ids > mostIDs:
			return malformed("range %d lists too many IDs", i)
		}
	}
	return nil
}
