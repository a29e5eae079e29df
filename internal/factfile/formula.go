package factfile

import (
	"regexp"
	"strings"
)

// A spreadsheet runs a cell that begins with one of = + - @, and shows it as text
// after an apostrophe. Where semicolons part cells it begins one after each of
// those too, quotes or not. Apostrophes that were there already get one more, so
// that unguard is exact.
var (
	formula = regexp.MustCompile(`(^|[;\r\n])([\s"]*'*[=+\-@＝＋－＠])`)
	guarded = regexp.MustCompile(`(^|[;\r\n])'([\s"]*'*[=+\-@＝＋－＠])`)
	number  = regexp.MustCompile(`^[-+]\d+(\.\d+)?$`)
)

func guard(cell string) string {
	if !strings.ContainsAny(cell, "=+-@＝＋－＠") || number.MatchString(cell) {
		return cell
	}
	return formula.ReplaceAllString(cell, "$1'$2")
}

func unguard(cell string) string {
	if !strings.Contains(cell, "'") {
		return cell
	}
	return guarded.ReplaceAllString(cell, "$1$2")
}
