package crdt

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration is a time.Duration that is written as text, such as "90m" or "30d".
type Duration time.Duration

const day = 24 * time.Hour

func (d Duration) String() string {
	if t := time.Duration(d); t != 0 && t%day == 0 {
		return strconv.FormatInt(int64(t/day), 10) + "d"
	}
	return time.Duration(d).String()
}

// MarshalText writes whole days with a "d", and anything else as Go does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a number of days, or what time.ParseDuration does.
func (d *Duration) UnmarshalText(text []byte) error {
	count, inDays := strings.CutSuffix(string(text), "d")
	if inDays {
		count += "h"
	}
	t, err := time.ParseDuration(count)
	if err != nil || inDays && (t.Abs() > math.MaxInt64/24 || strings.Trim(count, "0123456789.") != "h") {
		return fmt.Errorf("%.40q is not a duration such as 90s, 12h or 30d", text)
	}
	if inDays {
		t *= 24
	}
	*d = Duration(t)
	return nil
}
