package peer

import (
	"sync"
	"time"
)

// gossipPace is the least time between two messages of a stream of writes. A message
// costs its sender and each receiver more than a delta does.
const gossipPace = 2 * time.Millisecond

// pacer sends at once after a pause, and otherwise lets what comes gather.
type pacer struct {
	send func() (sent bool)

	mu      sync.Mutex
	resting bool // and then it will send again by itself
}

func (p *pacer) due() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.resting {
		p.turn()
	}
}

func (p *pacer) turn() {
	if p.resting = p.send(); p.resting {
		time.AfterFunc(gossipPace, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.turn()
		})
	}
}
