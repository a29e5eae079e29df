package peer_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestALargeBatchIsRefusedForItsFirstFault(t *testing.T) {
	t.Parallel()
	a, ops := must(open(t, "", diskless(), peer.Offline()).Agent("")), make([]crdt.Op, 256)
	for i := range ops {
		ops[i] = crdt.Write(fact(subject(i), "p", strings.Repeat("long ", 10_000)))
	}
	ops[127] = crdt.Write(fact("", "p", "o"))
	_, err := a.Batch(t.Context(), "n", ops...)
	if bad, ok := errors.AsType[*crdt.BatchError](err); !ok || bad.Index != 127 {
		t.Errorf("got %v", err)
	}
}
