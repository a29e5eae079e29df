package reconcile

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
)

// sum is a sum of IDs modulo 2^256, least significant word first. Sums can be
// subtracted, so that of any range follows from two running totals.
type sum [4]uint64

func sumOf(id *[32]byte) (s sum) {
	for i := range s {
		s[i] = binary.LittleEndian.Uint64(id[8*i:])
	}
	return s
}

func total(entries []entry) (s sum) {
	for i := range entries {
		s = s.plus(sumOf(&entries[i].ID))
	}
	return s
}

func (s sum) plus(t sum) sum {
	var carry uint64
	for i := range s {
		s[i], carry = bits.Add64(s[i], t[i], carry)
	}
	return s
}

func (s sum) minus(t sum) sum {
	var borrow uint64
	for i := range s {
		s[i], borrow = bits.Sub64(s[i], t[i], borrow)
	}
	return s
}

// fingerprint hashes the sum with the number of IDs in it.
func (s sum) fingerprint(count int) []byte {
	buf := make([]byte, 0, 40)
	for _, word := range s {
		buf = binary.LittleEndian.AppendUint64(buf, word)
	}
	hash := sha256.Sum256(binary.LittleEndian.AppendUint64(buf, uint64(count)))
	return hash[:fingerprintBytes]
}
