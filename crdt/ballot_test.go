package crdt

import (
	"hash/crc32"
	"testing"
	"unicode"
)

func TestVotesAreCountedAlikeUnderAnyUnicode(t *testing.T) {
	for value, want := range map[string]string{
		" New\u00a0York\n": "newyork",
		"ÉТÉ Ω":            "éтéω",
		"\ua7cb":           "\ua7cb", // Unicode 16 made it the capital of U+0264.
		"\U00010d50":       "\U00010d50",
	} {
		if got := loosely(value); got != want {
			t.Errorf("%+q counts as %+q, and not as %+q", value, got, want)
		}
	}
	var all []rune
	for r := range unicode.MaxRune + 1 {
		all = append(all, r)
	}
	// The sum is that of Unicode 15's own tables.
	if sum := crc32.ChecksumIEEE([]byte(loosely(string(all)))); sum != 0xe5cbeea8 {
		t.Errorf("the rule has changed: its sum is %#x", sum)
	}
}
