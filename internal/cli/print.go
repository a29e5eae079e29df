package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// unsafe reports whether r could move the cursor, start an escape sequence or
// reorder the text around it.
func unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape returns text as one line that a terminal only shows.
func escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if unsafe(r) || r == utf8.RuneError && size == 1 {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}

func (a *app) writeLine(line string) {
	_, err := io.WriteString(a.Stdout, line+"\n")
	a.outErr = cmp.Or(a.outErr, err)
}

// printf prints one line, escaped.
func (a *app) printf(format string, args ...any) { a.writeLine(escape(fmt.Sprintf(format, args...))) }

// warn prints one line on Stderr, escaped.
func (a *app) warn(format string, args ...any) {
	fmt.Fprintln(a.Stderr, "peerd:", escape(fmt.Sprintf(format, args...)))
}

// printJSON prints compact JSON as one line. JSON lets some unsafe characters
// stand in strings; they become escapes, which mean the same.
func (a *app) printJSON(data []byte) {
	var out strings.Builder
	for _, r := range strings.TrimSpace(string(data)) {
		if unsafe(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	a.writeLine(out.String())
}

// widestColumn keeps one long value from padding every row. A peer's ID fits.
const widestColumn = 52

// table prints rows in columns, escaped. A row's last cell sets no width, so a
// short row can hold a remark.
func (a *app) table(rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			if row[i] = escape(row[i]); i < len(row)-1 {
				widths[i] = max(widths[i], min(utf8.RuneCountInString(row[i]), widestColumn))
			}
		}
	}
	out := bufio.NewWriter(a.Stdout)
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			fmt.Fprintf(out, "%-*s  ", widths[i], cell)
		}
		fmt.Fprintln(out, row[len(row)-1])
	}
	a.outErr = cmp.Or(a.outErr, out.Flush())
}

func number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// instant is as exact as a stamp, so that replaying to it takes in its event.
func instant(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }
