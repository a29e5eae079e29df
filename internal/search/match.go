// Package search finds facts by their words.
package search

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Words returns a test for facts that hold every word of query, in any case,
// order and field. So "project_alpha budget" finds "Project_Alpha has_budget".
// A query without letters or digits is looked for as it is.
func Words(query string) func(subject, predicate, object string) bool {
	query = fold(strings.TrimSpace(query))
	words := strings.FieldsFunc(query, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) })
	if len(words) == 0 {
		words = []string{query}
	}
	return func(subject, predicate, object string) bool {
		text := fold(subject + " " + predicate + " " + object)
		for _, word := range words {
			if !strings.Contains(text, word) {
				return false
			}
		}
		return true
	}
}

func fold(text string) string { return strings.ToLower(norm.NFC.String(text)) }
