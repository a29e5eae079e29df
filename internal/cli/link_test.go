package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// addAll adds n values from each of some writers at once, and returns a function
// that waits for them and checks that each was written once.
func (s *shell) addAll(writers, n int) (check func()) {
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			for i := range n {
				if _, stderr, status := s.run("add", "facts", "s", "p", strconv.Itoa(w*n+i)); status != 0 {
					s.t.Error(stderr)
				}
			}
		})
	}
	return func() {
		s.t.Helper()
		group.Wait()
		p := must(peer.Open(s.t.Context(), s.dir, peer.Offline()))
		defer p.Close()
		page := must(must(p.Agent("")).Events(s.t.Context(), peer.EventQuery{Namespace: "facts"}))
		if len(page.Events) != writers*n {
			s.t.Errorf("%d writes, want %d", len(page.Events), writers*n)
		}
	}
}

func TestConcurrentCommandsTakeTurns(t *testing.T) {
	t.Parallel()
	newShell(t).addAll(12, 1)()
}

func TestCommandsOutliveWhoeverServesThem(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.ok("put", "other", "s", "p", "o")
	check := s.addAll(4, 12)
	for range 4 {
		watch := s.start("watch")
		watch.until("watching")
		s.ok("status")
		watch.stop()
		daemon := s.daemon()
		s.ok("status")
		daemon.stop()
	}
	check()
}

func TestWatchLocksNobodyOutAndMissesNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.ok("put", "facts", "s", "p", "before")
	watch := s.start("watch", "facts", "--json")
	watch.until("watching")
	next := func(object string) (c crdt.Change) {
		t.Helper()
		s.ok("put", "facts", "s", "p", object)
		if line := watch.until(`"op"`); json.Unmarshal([]byte(line), &c) != nil || c.Object != object {
			t.Fatalf("got %s, want %q", line, object)
		}
		return c
	}
	first := next("beside the watch")
	holds(t, s.ok("status"), "not running")
	daemon := s.daemon()
	next("through the daemon")
	daemon.stop()
	next("after the daemon")
	watch.stop()
	holds(t, s.start("watch", "--cursor", first.Cursor).until("write"), "admin  write  facts  s p through the daemon (1); now after the daemon")
	s.fails("cursor", "watch", "--cursor", "nonsense")
}

func TestAStaleEndpointIsSentNoToken(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	daemon := s.daemon()
	endpoint := must(httpapi.ReadEndpoint(s.dir))
	daemon.stop()

	var requests atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Header.Get("Authorization") != "" || r.ContentLength != 0 || strings.Contains(r.RequestURI, endpoint.Secret) {
			t.Errorf("the program on the old port was sent %s %v", r.RequestURI, r.Header)
		}
	}))
	defer other.Close()
	endpoint.URL = other.URL
	path := filepath.Join(s.dir, "api.json")
	if err := os.WriteFile(path, must(json.Marshal(endpoint)), 0o600); err != nil {
		t.Fatal(err)
	}

	// While a program that embeds the peer has the directory, only api.json is left to try.
	p := must(peer.Open(t.Context(), s.dir, peer.Offline()))
	s.fails("raise --lock-wait", "put", "facts", "s", "p", "o", "--lock-wait", "0")
	s.fails("is in use", "run", "--lock-wait", "0")
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	s.ok("put", "facts", "s", "p", "o")
	if _, err := os.Stat(path); err == nil || requests.Load() != 1 {
		t.Errorf("api.json: %v, after %d requests; want it removed, after one", err, requests.Load())
	}
}
