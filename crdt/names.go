package crdt

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/factmesh/factmesh/internal/limits"
)

// Names are normalised once, where they enter. Receiving peers check them again
// but never normalise, because Unicode tables differ between releases and every
// peer must reach the same verdict.

// Normalize returns name in NFC without outer white space.
func Normalize(name string) string {
	if trimmed := strings.TrimSpace(name); len(trimmed) < len(name) {
		name = strings.Clone(trimmed) // No limit counts the white space, so none of it is kept.
	}
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return norm.NFC.String(name)
		}
	}
	return name
}

// CheckText refuses text that is empty, longer than limit bytes or not UTF-8.
func CheckText(field, text string, limit int) error {
	switch {
	case text == "":
		return Invalid(field, "is empty")
	case len(text) > limit:
		return CheckSize(field, len(text), limit, "bytes")
	case !utf8.ValidString(text):
		return Invalid(field, "is not valid UTF-8")
	}
	return nil
}

// CheckLabel is CheckText for a short name that people type and read.
func CheckLabel(field, label string) error {
	if err := CheckText(field, label, limits.NameBytes); err != nil {
		return err
	}
	if strings.ContainsFunc(label, func(r rune) bool { return r < ' ' || 0x7f <= r && r < 0xa0 }) {
		return Invalid(field, "%q holds a control character", label)
	}
	return nil
}

// CheckPath refuses anything but segments joined by slashes, as in "team/notes".
func CheckPath(field, path string) error {
	if err := CheckLabel(field, path); err != nil {
		return err
	}
	for segment := range strings.SplitSeq(path, "/") {
		switch {
		case segment == "":
			return Invalid(field, "%q has an empty segment: remove the extra slash", path)
		case segment == "." || strings.Contains(segment, ".."):
			return Invalid(field, `%q holds ".." or a segment that is only "."`, path)
		case strings.Contains(segment, "*"):
			return Invalid(field, `%q holds "*", which may only be the last segment of a pattern`, path)
		}
	}
	return nil
}

// Namespace returns ns normalised, or what is wrong with it.
func Namespace(ns string) (string, error) {
	ns = Normalize(ns)
	return ns, CheckPath("namespace", ns)
}
