package main

import (
	"math/rand/v2"
	"strings"
)

// prose makes up words that are as unevenly common as a language's.
type prose struct {
	*rand.Rand
	ranks *rand.Zipf
}

const vocabulary = 50_000

func newProse(seed uint64) prose {
	r := rand.New(rand.NewPCG(seed, 0))
	return prose{r, rand.NewZipf(r, 1.07, 3, vocabulary-1)}
}

// word spells a number in syllables that no stemmer shortens.
func word(n int) string {
	const consonants, vowels = "bdgkmpvz", "aou"
	var b []byte
	for n += len(consonants) * len(vowels); n > 0; n /= len(consonants) * len(vowels) {
		b = append(b, consonants[n%len(consonants)], vowels[n/len(consonants)%len(vowels)])
	}
	return string(b)
}

func (p prose) sentence(words int) string {
	all := make([]string, words)
	for i := range all {
		all[i] = word(int(p.ranks.Uint64()))
	}
	return strings.Join(all, " ")
}
