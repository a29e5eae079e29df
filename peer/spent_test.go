package peer

import (
	"testing"

	"github.com/factmesh/factmesh/crdt"
)

func TestOnlySmallRoomIsPooled(t *testing.T) {
	intents := make([]crdt.Intent, pooledOps)
	intents[0].Plaintext, intents[1].Plaintext = make([]byte, pooledBytes), make([]byte, pooledBytes+1)
	new(intentPool).give(intents)
	if small, large := cap(intents[0].Plaintext), cap(intents[1].Plaintext); small != pooledBytes || large != 0 {
		t.Errorf("the pool has room for %d and %d bytes", small, large)
	}
}
