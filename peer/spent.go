package peer

import (
	"sync"

	"github.com/factmesh/factmesh/crdt"
)

// spent has the intents of batches that have been committed. Using them again spares
// a stream of batches a seventh of its garbage.
var spent intentPool

type intentPool struct{ sync.Pool }

const (
	// pooledOps keeps lone writes from taking what a batch could use.
	pooledOps = 128
	// pooledBytes bounds an intent's room, which would else be the most it ever needed.
	pooledBytes = 1 << 10
)

// give keeps the intents' room, and nothing of the caller's.
func (p *intentPool) give(intents []crdt.Intent) {
	if len(intents) < pooledOps {
		return
	}
	for i := range intents {
		room := intents[i].Plaintext[:0]
		if cap(room) > pooledBytes {
			room = nil
		}
		intents[i] = crdt.Intent{Plaintext: room}
	}
	p.Put(new(intents))
}

func (p *intentPool) take(ops int) []crdt.Intent {
	if ops >= pooledOps {
		if intents, ok := p.Get().(*[]crdt.Intent); ok {
			return *intents
		}
	}
	return nil
}
