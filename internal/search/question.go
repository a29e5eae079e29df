package search

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/factmesh/factmesh/internal/limits"
)

// question is what a query says about who and when.
type question struct {
	leads []term
	dates []date
	when  bool
}

// date is a day, a month or a year. What it does not say is zero.
type date struct {
	year  int
	month time.Month
	day   int
}

const (
	monthName = `(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b`
	dayNumber = `(\d{1,2})(?:st|nd|rd|th)?\b`
	yearAlone = `((?:19|20)\d\d)\b`
)

var (
	asksWhen    = regexp.MustCompile(`^\W*(when|how long|(\w+ )?(what|which) (year|month|week|day|date|time))\b`)
	numericDate = regexp.MustCompile(`\b(\d{4})[-/年](\d{1,2})(?:[-/月](\d{1,2}))?`)
	namedDate   = regexp.MustCompile(`\b(?:(in|of|during|last|since|early|late|mid)[ -]|` + dayNumber + ` (?:of )?)?` + monthName + `[.,]? ?(?:` + dayNumber + `,? ?)?(?:` + yearAlone + `)?`)
	namedYear   = regexp.MustCompile(`\b` + yearAlone)
)

func readQuestion(text string, words []Word) (q question) {
	for _, w := range words {
		if !w.Weak && len(q.leads) < limits.QueryWords {
			q.leads = append(q.leads, termOf(asLead, w.Stem))
		}
	}
	text = strings.ToLower(text)
	q.when, q.dates = asksWhen.MatchString(text), readDates(text)
	return q
}

// readDates finds ISO dates, and those written out in English.
func readDates(text string) (dates []date) {
	const most = 8
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // What was left out is 0.
		return n
	}
	for _, m := range numericDate.FindAllStringSubmatch(text, most) {
		if month := number(m[2]); 1 <= month && month <= 12 {
			dates = append(dates, date{number(m[1]), time.Month(month), number(m[3])})
		}
	}
	for _, m := range namedDate.FindAllStringSubmatch(text, most) {
		// Alone, May and June are as likely a verb and a name.
		if cmp.Or(m[1], m[2], m[4], m[5]) != "" {
			month, _ := time.Parse("Jan", m[3][:3]) // The pattern lets only months through.
			dates = append(dates, date{number(m[5]), month.Month(), number(cmp.Or(m[2], m[4]))})
		}
	}
	if len(dates) == 0 {
		for _, year := range namedYear.FindAllString(text, most) {
			dates = append(dates, date{year: number(year)})
		}
	}
	return dates
}

// The half-lives of a date's pull. Things are mostly told after they happen.
const (
	toldBefore = 24 * time.Hour
	toldAfter  = 5 * 24 * time.Hour
)

// nearness is 1 for a time on a date that the query names, and falls towards 0.
func (q *question) nearness(t time.Time) (best float64) {
	for _, d := range q.dates {
		start := time.Date(cmp.Or(d.year, t.Year()), cmp.Or(d.month, time.January), cmp.Or(d.day, 1), 0, 0, 0, 0, time.UTC)
		end := start.AddDate(0, 0, 1)
		if d.month == 0 {
			end = start.AddDate(1, 0, 0)
		} else if d.day == 0 {
			end = start.AddDate(0, 1, 0)
		}
		halvings := max(0, float64(start.Sub(t))/float64(toldBefore), float64(t.Sub(end))/float64(toldAfter))
		best = max(best, math.Exp2(-halvings))
	}
	return best
}
