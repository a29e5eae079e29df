package peer

import (
	"sync"

	"github.com/factmesh/factmesh/crdt"
)

// spent has the intents of batches that have been committed. Using them again spares
// a stream of batches a seventh of its garbage.
var spent intentPool

type intentPool struct{ sync.Pool }

// pooledOps keeps lone writes from taking what a batch could use.
const pooledOps = 128

func (p *intentPool) give(intents []crdt.Intent) {
	if len(intents) >= pooledOps {
		p.Put(new(intents))
	}
}

func (p *intentPool) take(ops int) []crdt.Intent {
	if ops >= pooledOps {
		if intents, ok := p.Get().(*[]crdt.Intent); ok {
			return *intents
		}
	}
	return nil
}
