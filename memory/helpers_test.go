package memory_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func inMemory() peer.Option { return peer.WithDatastore(dssync.MutexWrap(datastore.NewMapDatastore())) }

// subject is an agent with a bank, on a clock that only the test moves.
type subject struct {
	*testing.T
	peer    *peer.Peer
	bank    *memory.Bank
	agent   *peer.Agent
	elapsed *atomic.Int64
}

var team = acl.Permissions{Write: []string{"team", "collective"}}

func newSubject(t *testing.T, c memory.Config) *subject {
	s := &subject{T: t, elapsed: new(atomic.Int64)}
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	s.peer = must(peer.Open(t.Context(), "", peer.Offline(), inMemory(), peer.WithClock(func() time.Time { return start.Add(time.Duration(s.elapsed.Load())) })))
	s.bank = must(memory.Open(s.peer, c))
	t.Cleanup(func() {
		must(0, s.bank.Close())
		must(0, s.peer.Close())
	})
	return s.as("ann", team)
}

func (s subject) as(name string, rights acl.Permissions) *subject {
	s.agent = must(s.peer.Register(s.Context(), name, rights))
	return &s
}

func (s *subject) wait(d time.Duration) { s.elapsed.Add(int64(d)) }

func (s *subject) store(n memory.Note) string { return must(s.bank.Store(s.Context(), s.agent, n)).ID }

func (s *subject) say(contents ...string) (ids []string) {
	for _, content := range contents {
		ids = append(ids, s.store(memory.Note{Content: content}))
	}
	return ids
}

func (s *subject) get(id string) memory.Memory { return must(s.bank.Get(s.Context(), s.agent, id)) }

func (s *subject) retrieve(q memory.Query) (contents []string) {
	for _, m := range must(s.bank.Retrieve(s.Context(), s.agent, q)).Memories {
		contents = append(contents, m.Content)
	}
	return contents
}

// recalls checks all that a query brings back, in order.
func (s *subject) recalls(query string, want ...string) {
	s.Helper()
	if got := s.retrieve(memory.Query{Text: query}); !slices.Equal(got, want) {
		s.Fatalf("%s recalls %q for %q, want %q", s.agent.Name(), got, query, want)
	}
}

func (s *subject) recallsFirst(query, want string) {
	s.Helper()
	if got := s.retrieve(memory.Query{Text: query, TopK: 1}); !slices.Equal(got, []string{want}) {
		s.Fatalf("%q brings %q first, want %q", query, got, want)
	}
}

func (s *subject) consolidate(ns string) memory.Report {
	return must(s.bank.Consolidate(s.Context(), s.agent, memory.Consolidation{Namespace: ns}))
}
