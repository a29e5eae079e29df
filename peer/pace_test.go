package peer

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/factmesh/factmesh/internal/bubble"
)

func TestALoneWriteIsSentAtOnceAndAStreamTogether(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var unsent int
		var messages []int
		p := pacer{send: func() bool {
			mu.Lock()
			defer mu.Unlock()
			if unsent == 0 {
				return false
			}
			messages, unsent = append(messages, unsent), 0
			return true
		}}
		write := func(n int, want ...int) {
			t.Helper()
			for range n {
				mu.Lock()
				unsent++
				mu.Unlock()
				p.due()
			}
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(messages, want) {
				t.Fatalf("sent %v, want %v", messages, want)
			}
		}
		write(5, 1)
		time.Sleep(gossipPace * 3 / 2)
		write(2, 1, 4)
		time.Sleep(3 * gossipPace)
		write(1, 1, 4, 2, 1)
	})
}
