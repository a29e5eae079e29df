package peer

import (
	"testing"

	"github.com/factmesh/factmesh/internal/bubble"
)

func TestTheWaitForWritersEndsOnAClockThatStandsStill(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		looks := 0
		gather(2, func() int {
			if looks++; looks > 100_000 {
				t.Fatal("it waits for ever")
			}
			return 1
		})
	})
}
