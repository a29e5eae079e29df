package simulations

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// list joins names, and counts those past the first few.
func list(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-2], ", "), len(names)-most+2)
	}
	return strings.Join(names, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// brief returns the start of a user's text.
func brief(text string) string {
	if start := fmt.Sprintf("%.60s", text); len(start) < len(text) {
		return start + "…"
	}
	return text
}

func quote(text string) string { return strconv.Quote(brief(text)) }

func quoteAll(texts []string) string {
	if len(texts) == 0 {
		return "nothing"
	}
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return list(quoted)
}

// printable escapes what a terminal would act on.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2fs", d.Seconds()) }

func size(bytes uint64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var longUnits = []struct {
	suffix string
	length time.Duration
}{{"y", year}, {"d", day}}

// parseDuration is time.ParseDuration, and also takes whole days and years.
func parseDuration(text string) (time.Duration, error) {
	for _, unit := range longUnits {
		number, ok := strings.CutSuffix(text, unit.suffix)
		if n, err := strconv.ParseInt(number, 10, 32); ok && err == nil && max(n, -n) <= math.MaxInt64/int64(unit.length) {
			return time.Duration(n) * unit.length, nil
		}
	}
	return time.ParseDuration(text)
}

func formatDuration(d time.Duration) string {
	for _, unit := range longUnits {
		if d != 0 && d%unit.length == 0 {
			return fmt.Sprint(int64(d/unit.length), unit.suffix)
		}
	}
	return d.String()
}
