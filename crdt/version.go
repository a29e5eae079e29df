package crdt

import (
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Version identifies the live claims of a slot. Any change to them, a new rival
// included, makes another version, the same on every peer.
type Version string

// None is the version of an empty slot.
const None Version = "none"

func (v Version) valid() bool {
	return v == None || len(v) == 2*len(claimSum{}) && strings.Trim(string(v), "0123456789abcdef") == ""
}

// claimSum is the XOR of a hash of each claim's ID, so it follows a change at no cost
// in the number of claims. It guards against accidents only, since a writer with
// enough claims can steer any XOR. So the hash is a quick one.
type claimSum [16]byte

// toggle adds n, or takes it out.
func (s *claimSum) toggle(n *node) {
	const half = len(n.origin.id) / 2
	var id [half + 2]byte
	binary.BigEndian.PutUint16(id[half:], n.index)
	for i := range 2 {
		copy(id[:half], n.origin.id[i*half:])
		binary.BigEndian.PutUint64(s[8*i:], binary.BigEndian.Uint64(s[8*i:])^xxhash.Sum64(id[:]))
	}
}

func (s claimSum) version() Version {
	var text [2 * len(s)]byte
	hex.Encode(text[:], s[:])
	return Version(text[:])
}

func (sl *slot) sum() (sum claimSum) {
	if sl.more != nil {
		return sl.more.sum
	}
	for _, n := range sl.register.all() {
		sum.toggle(n)
	}
	return sum
}

func (sl *slot) version() Version {
	if sl == nil || sl.register.len() == 0 && sl.set() == nil {
		return None
	}
	return sl.sum().version()
}
