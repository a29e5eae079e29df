package peer_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// These leave out the disk and the network, to show what a change costs in CPU
// and memory. The comparisons are in the bench module.

func inMemory(b *testing.B) *peer.Agent {
	return must(open(b, "", peer.WithDatastore(memoryStore()), peer.Offline()).Register(b.Context(), "writer", everything))
}

func subject(i int) string { return fmt.Sprintf("%024x", uint64(i)*0x9e3779b97f4a7c15) }

func thousand(from int) []crdt.Op {
	ops := make([]crdt.Op, 1000)
	for i := range ops {
		ops[i] = crdt.Write(fact(subject(from+i), "status", strings.Repeat("v", 60)))
	}
	return ops
}

func BenchmarkBatch(b *testing.B) {
	var batches [100][]crdt.Op
	for i := range batches {
		batches[i] = thousand(1000 * i)
	}
	for b.Loop() {
		a := inMemory(b)
		for _, ops := range batches {
			must(a.Batch(b.Context(), "n", ops...))
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	a := inMemory(b)
	for i := 0; b.Loop(); i++ {
		must(a.Write(b.Context(), "n", fact(subject(i), "status", "value")))
	}
}

func BenchmarkGet(b *testing.B) {
	a, subjects := inMemory(b), make([]string, 100_000)
	for i := 0; i < len(subjects); i += 1000 {
		must(a.Batch(b.Context(), "n", thousand(i)...))
	}
	for i, n := range rand.New(rand.NewPCG(1, 1)).Perm(len(subjects)) {
		subjects[i] = subject(n)
	}
	for i := 0; b.Loop(); i++ {
		must(a.Get(b.Context(), "n", subjects[i%len(subjects)], "status"))
	}
}
