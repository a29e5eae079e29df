package hlc

import (
	"math"
	"sync"
	"time"
)

// MaxSkew is how far two clocks may disagree before one is taken to be wrong.
const MaxSkew = time.Minute

// Clock issues stamps. It is safe for concurrent use.
type Clock struct {
	now func() time.Time

	mu   sync.Mutex
	last Timestamp // the latest stamp issued or observed
	peak int64     // the latest physical reading
}

// NewClock returns a clock that reads physical time from now, usually
// [time.Now].
func NewClock(now func() time.Time) *Clock {
	return &Clock{now: now, last: Timestamp{Wall: math.MinInt64}, peak: math.MinInt64}
}

// Now returns a stamp later than every one issued or observed before. The
// exception is when physical time has gone back by more than [MaxSkew]: the
// earlier readings are then taken to be wrong, and stamps resume from the
// present.
func (c *Clock) Now() Timestamp {
	c.mu.Lock()
	defer c.mu.Unlock()
	physical := c.read()
	c.last = later(c.last.Next(), physical)
	return c.last
}

// Observe makes future stamps later than t. If t is more than [MaxSkew] ahead
// of physical time, Observe ignores it and returns false.
func (c *Clock) Observe(t Timestamp) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tooFarAhead(t.Wall, c.read().Wall) {
		return false
	}
	c.last = later(c.last, t)
	return true
}

// read returns physical time, and starts afresh if that has been set back.
// It compares with peak rather than last, which a peer may rightly have pushed
// a whole MaxSkew ahead: a small step back would then look like a large one.
func (c *Clock) read() Timestamp {
	physical := At(c.now())
	if tooFarAhead(c.peak, physical.Wall) {
		c.last, c.peak = physical, physical.Wall
	}
	c.peak = max(c.peak, physical.Wall)
	return physical
}

// tooFarAhead reports whether a exceeds b by more than MaxSkew. The distance
// between two int64s always fits in a uint64.
func tooFarAhead(a, b int64) bool {
	return a > b && uint64(a)-uint64(b) > uint64(MaxSkew/time.Microsecond)
}

func later(t, u Timestamp) Timestamp {
	if t.Compare(u) < 0 {
		return u
	}
	return t
}
