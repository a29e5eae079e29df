package crdt

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// ballotLetters are those whose case a vote ignores. Each release of Unicode adds pairs
// of cases, and none parts or joins old letters. So with the set fixed, peers that were
// built with different releases count alike.
var ballotLetters = rangetable.Assigned("15.0.0")

// loosely returns value without its case and spacing.
func loosely(value string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		if lower := unicode.ToLower(r); r < utf8.RuneSelf || unicode.Is(ballotLetters, r) && unicode.Is(ballotLetters, lower) {
			return lower
		}
		return r
	}, value)
}
