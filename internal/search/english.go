package search

import (
	"strings"

	"github.com/kljensen/snowball/english"
)

func wordSet(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// alsoWeak has what the stemmer's own list lacks: modal verbs, and the pieces of
// contractions.
var alsoWeak = wordSet(`would could ought might shall d ll m re ve
	aren couldn didn doesn hadn hasn haven isn shouldn wasn weren wouldn`)

// timeWords place what is said in time.
var timeWords = wordSet(`yesterday today tonight tomorrow ago last next recently since
	day days week weeks weekend month months year years
	monday tuesday wednesday thursday friday saturday sunday`)

// irregular leads from the stem of an inflection that no suffix rule can undo to
// the stem of its base.
var irregular = func() map[string]string {
	const forms = `become became, begin began begun, bend bent, bite bitten, blow blew blown, break broke broken,
		bring brought, build built, buy bought, catch caught, choose chose chosen, come came, deal dealt,
		dig dug, draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten,
		fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown,
		forget forgot forgotten, forgive forgave forgiven, freeze froze frozen, get got gotten,
		give gave given, go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden,
		hold held, keep kept, know knew known, lead led, learn learnt, leave left, lend lent, lose lost,
		make made, mean meant, meet met, pay paid, ride rode ridden, run ran, say said, see saw seen,
		seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown, sing sang sung,
		sink sank sunk, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
		steal stole stolen, stick stuck, strike struck, swim swam swum, take took taken, teach taught,
		tell told, think thought, throw threw thrown, understand understood, wake woke woken,
		wear wore worn, win won, withdraw withdrew withdrawn, write wrote written,
		child children, foot feet, goose geese, man men, mouse mice, person people, tooth teeth,
		woman women, half halves, knife knives, shelf shelves, wife wives, wolf wolves,
		analysis analyses, criterion criteria, matrix matrices`
	bases := map[string]string{}
	for group := range strings.SplitSeq(forms, ",") {
		words := strings.Fields(group)
		for _, form := range words[1:] {
			bases[english.Stem(form, true)] = english.Stem(words[0], true)
		}
	}
	return bases
}()
