package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/internal/linear"
	"github.com/factmesh/factmesh/peer"
)

// swap reads a slot through n and replaces what it read, and notes both calls.
func swap(h *linear.History, n *node, subject, value string) error {
	var page peer.FactPage
	read := h.Begin(linear.Op{Slot: subject})
	if err := n.call("/api/facts?namespace=stock&subject="+subject, nil, &page); err != nil {
		return err
	}
	seen, version := "", crdt.None
	if len(page.Facts) > 0 {
		seen, version = page.Facts[0].Object, page.Facts[0].Version
	}
	read.Saw(seen)

	write := h.Begin(linear.Op{Slot: subject, Expect: &seen, Set: &value})
	err := n.call("/api/facts", map[string]any{"namespace": "stock", "subject": subject, "predicate": "count", "object": value, "if_version": version}, nil)
	switch problem, _ := errors.AsType[*httpapi.Problem](err); {
	case err == nil:
		write.End(linear.Done)
	case problem != nil && problem.Status == http.StatusServiceUnavailable:
		write.End(linear.Failed)
	case problem != nil && problem.Status == http.StatusConflict:
		write.End(linear.Stale)
	}
	return err
}

func TestCallsAreLinearizableWhileLeadersAreKilled(t *testing.T) {
	t.Parallel()
	first := newNode(t).start()
	nodes := []*node{first, first.invite("b"), first.invite("c")}
	first.peerd("namespace", "set", "stock", "--consistency", "optimistic")
	first.peerd("voter", "add", "b")
	first.peerd("voter", "add", "c")
	converge(t, nodes...)

	var history linear.History
	var acknowledged, values atomic.Int64
	var clients sync.WaitGroup
	var reach [3]atomic.Pointer[node] // A restart changes a node's address.
	pace := time.NewTicker(5 * time.Millisecond)
	defer pace.Stop()
	stop := make(chan struct{})
	finish := sync.OnceFunc(func() {
		close(stop)
		clients.Wait()
	})
	defer finish()
	for i := range 6 {
		reach[i%3].Store(new(*nodes[i%3]))
		clients.Go(func() {
			for {
				select {
				case <-stop:
					return
				case <-pace.C:
				}
				if n := reach[i%3].Load(); n != nil && swap(&history, n, fmt.Sprint("item", i%2), fmt.Sprint(values.Add(1))) == nil {
					acknowledged.Add(1)
				}
			}
		})
	}
	progress := func() {
		t.Helper()
		goal := acknowledged.Load() + 30
		eventually(t, func() error {
			if left := goal - acknowledged.Load(); left > 0 {
				return fmt.Errorf("%d more writes are awaited", left)
			}
			return nil
		})
	}
	for range 2 {
		progress()
		var list httpapi.VoterList
		if err := first.call("/api/voters", nil, &list); err != nil {
			t.Fatal(err)
		}
		leader := slices.IndexFunc(list.Voters, func(v peer.Voter) bool { return v.Leader }) // They were added in order.
		reach[leader].Store(nil)
		nodes[leader].kill()
		progress()
		reach[leader].Store(new(*nodes[leader].start()))
	}
	progress()
	finish()
	if err := history.Check(); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d calls were done, %d stale and %d of unknown outcome", history.Count(linear.Done), history.Count(linear.Stale), history.Count(linear.Unknown))
}
