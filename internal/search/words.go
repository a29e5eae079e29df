package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
	"github.com/kljensen/snowball/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Word is one unit of matching.
type Word struct {
	// Text is the word without its case and accents.
	Text string
	// Stem is what it is compared by.
	Stem string
	// Weak is true of a word, such as "the", that says too little to make a match
	// and only orders the matches that other words made.
	Weak bool
}

// Analyser splits text into words. It remembers recent stems, so one is worth
// keeping for a batch. The zero value is ready, for one goroutine at a time.
type Analyser struct {
	stems map[string]string
	words []Word
	// parts adds the parts of camelCase names. Only what is stored is split so,
	// which keeps the case of a query from mattering.
	parts bool
}

const (
	// longestWord is the length past which letters are taken for an identifier,
	// and neither split nor stemmed.
	longestWord = 40
	keptStems   = 1 << 16
)

// Split returns the words of the texts, which are good until the next call.
func (a *Analyser) Split(texts ...string) []Word {
	a.words = a.words[:0]
	for _, text := range texts {
		text = plain(text)
		for text != "" {
			end := prefix(text, func(r rune) bool { return !unspaced(r) })
			for tokens := words.FromString(text[:end]); tokens.Next(); {
				a.token(tokens.Value())
			}
			text = text[end:]
			end = prefix(text, unspaced)
			a.characters(text[:end])
			text = text[end:]
		}
	}
	return a.words
}

func prefix(text string, holds func(rune) bool) int {
	for i, r := range text {
		if !holds(r) {
			return i
		}
	}
	return len(text)
}

// unspaced reports whether r is of a script that does not put spaces between
// words, or that joins particles to them.
func unspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// characters takes each character and each pair, so that any part of a sentence
// matches with no dictionary.
func (a *Analyser) characters(run string) {
	previous := -1
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		a.words = append(a.words, Word{run[i:end], run[i:end], !unicode.Is(unicode.Han, r)})
		if previous >= 0 {
			a.words = append(a.words, Word{Text: run[previous:end], Stem: run[previous:end]})
		}
		previous = i
	}
}

// token splits what Unicode keeps together and names do not, as in has_budget and
// example.com. A number keeps its decimal point, and loses its commas.
func (a *Analyser) token(token string) {
	for part := range strings.SplitSeq(token, "_") {
		if strings.Trim(part, "0123456789.,") == "" && strings.Trim(part, ".,") != "" {
			number := strings.ReplaceAll(part, ",", "")
			a.words = append(a.words, Word{Text: number, Stem: number})
			continue
		}
		// The "don" of "don't" is weak, and so is every ending.
		for word := range strings.FieldsFuncSeq(part, func(r rune) bool { return !wordy(r) }) {
			if a.word(word); a.parts {
				a.camel(word)
			}
		}
	}
}

func wordy(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsNumber(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Mark, unicode.So)
}

func (a *Analyser) camel(word string) {
	if len(word) > longestWord || strings.ContainsFunc(word, unicode.IsDigit) {
		return
	}
	start, lower := 0, false
	for i, r := range word {
		if lower && unicode.IsUpper(r) {
			a.word(word[start:i])
			start = i
		}
		lower = unicode.IsLower(r)
	}
	if start > 0 {
		a.word(word[start:])
	}
}

func (a *Analyser) word(word string) {
	if isASCII(word) {
		word = strings.ToLower(word)
	} else {
		word = unjoined.Replace(cases.Fold().String(word))
	}
	weak := english.IsStopWord(word) || alsoWeak[word]
	a.words = append(a.words, Word{word, a.stem(word), weak})
}

func (a *Analyser) stem(word string) string {
	if len(word) > longestWord || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return word
	}
	stem, ok := a.stems[word]
	if !ok {
		if a.stems == nil || len(a.stems) == keptStems {
			a.stems = map[string]string{}
		}
		stem = english.Stem(word, true)
		if base, ok := irregular[stem]; ok {
			stem = base
		}
		a.stems[word] = stem
	}
	return stem
}

// unjoined has the letters that Unicode does not take apart.
var unjoined = strings.NewReplacer("ø", "o", "ł", "l", "đ", "d", "ħ", "h", "ı", "i", "æ", "ae", "œ", "oe")

// plain drops accents, and makes wide letters and ligatures ordinary.
func plain(text string) string {
	if isASCII(text) {
		return text
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36f || unicode.Is(unicode.Variation_Selector, r) ||
			unicode.Is(unicode.Mn, r) && 0x590 <= r && r <= 0x6ff { // the vowel points of Hebrew and Arabic
			return -1
		}
		return r
	}, norm.NFKD.String(text)))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// telling returns the words of a query that are not weak, or all if they all are.
func telling(query string) []Word {
	words := new(Analyser).Split(query)
	if slices.ContainsFunc(words, func(w Word) bool { return !w.Weak }) {
		return slices.DeleteFunc(words, func(w Word) bool { return w.Weak })
	}
	return words
}

// Words returns a test, for one goroutine, for the facts that hold every word of
// query in some field. It is for reads that have no index, as of the past.
func Words(query string) func(subject, predicate, object string) bool {
	wanted, a := telling(query), Analyser{parts: true}
	return func(subject, predicate, object string) bool {
		held := a.Split(subject, predicate, object)
		for _, w := range wanted {
			if !slices.ContainsFunc(held, func(h Word) bool { return h.Stem == w.Stem }) {
				return false
			}
		}
		return len(wanted) > 0
	}
}
