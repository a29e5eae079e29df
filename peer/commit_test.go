package peer_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/bubble"
	"github.com/factmesh/factmesh/peer"
)

func TestConcurrentWritersFinishOnAClockThatStandsStill(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		p := open(t, "", diskless(), peer.Offline())
		var writers sync.WaitGroup
		for w := range 8 {
			writers.Go(func() { writeRows(t, p, 50*w, 50*(w+1)) })
		}
		writers.Wait()
		expectRows(t, p, 400)
	})
}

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
