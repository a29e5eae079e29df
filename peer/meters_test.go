package peer

import (
	"testing"
	"time"
)

// BenchmarkMeters is all that metrics add to a write that has a commit to itself.
func BenchmarkMeters(b *testing.B) {
	m := newMeters()
	for b.Loop() {
		start := time.Now()
		m.committed(time.Now(), time.Now(), nil)
		m.wrote(start, 1, nil)
	}
}
