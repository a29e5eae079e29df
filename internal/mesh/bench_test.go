package mesh

import (
	"encoding/binary"
	"testing"
)

// benchPair links two nodes; the channel ticks for all that the second hears.
func benchPair(b *testing.B) (from, to *node, heard chan struct{}) {
	heard = make(chan struct{}, 1<<16)
	from = start(b, seeded(1))
	to = start(b, seeded(2), func(n *node) {
		n.onFrame = func(string, []byte) { heard <- struct{}{} }
		n.verdict = func([]byte) Verdict {
			heard <- struct{}{}
			return Accept
		}
	})
	connect(from, to)
	return from, to, heard
}

// windowed keeps at most window messages in flight.
func windowed(b *testing.B, window int, heard chan struct{}, send func(i int)) {
	b.ResetTimer()
	for i := range b.N + window - 1 {
		if i < b.N {
			send(i)
		}
		if i >= window-1 {
			<-heard
		}
	}
}

func benchGossip(b *testing.B, window int) {
	from, _, heard := benchPair(b)
	windowed(b, window, heard, func(i int) { from.Publish(binary.BigEndian.AppendUint64(make([]byte, 292, 300), uint64(i))) })
}

func benchFrames(b *testing.B, window, size int) {
	from, to, heard := benchPair(b)
	id, data := to.ID(), make([]byte, size)
	b.SetBytes(int64(size))
	windowed(b, window, heard, func(int) { from.Send(id, data) })
}

func BenchmarkGossipHop(b *testing.B)   { benchGossip(b, 1) }
func BenchmarkGossipBurst(b *testing.B) { benchGossip(b, 10_000) }
func BenchmarkFrameHop(b *testing.B)    { benchFrames(b, 1, 300) }
func BenchmarkFrameBulk(b *testing.B)   { benchFrames(b, 16, 1<<20) }
