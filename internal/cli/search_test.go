package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestSearchAndGraphCommands(t *testing.T) {
	s := newShell(t)
	s.ok("add", "geo", "Paris", "in", "France", "--confidence", "0.5")
	s.ok("add", "geo", "France", "in", "E\"] --> x\n<b>\\")
	s.ok("namespace", "set", "geo", "--predicate", "in", "--transitive")
	holds(t, s.ok("search", "where", "is", "paris"), "Paris", "France")
	holds(t, s.ok("graph", "--subject", "Paris"), "inferred from Paris in France, France in E")
	holds(t, s.ok("graph", "--ask", "paris", "--depth", "1"), "stated")
	holds(t, s.ok("graph", "--central"), "RANK")
	holds(t, s.ok("graph", "--format", "dot"), `n3 [label="E\"] --> x\\n<b>\\"];`, `n1 -> n3 [label="in 0.5", style=dashed];`)
	holds(t, s.ok("graph", "Paris", "--depth", "2", "--format", "mermaid"), `n3["E#34;#93; #45;#45;#62; x#92;n#60;b#62;#92;"]`, `n1 -->|"in 0.5"| n2`)
	s.fails("--to does not go with a pattern", "graph", "--to", "Paris")
	s.fails("--format", "graph", "--format", "svg")
	s.fails("nobody rates themselves", "feedback", "geo", "Paris", "in", "France")
}

func TestMemoryCommands(t *testing.T) {
	s := newShell(t)
	id := strings.TrimSpace(s.ok("memory", "store", "Alice prefers short reports"))
	holds(t, s.ok("memory", "retrieve", "report"), id, "long_term")
	holds(t, s.ok("memory", "feedback", "success", id), "0.667")
	s.ok("memory", "store", "first", "--importance", "0.5")
	s.ok("memory", "store", "second", "--importance", "0.5")
	holds(t, s.ok("memory", "consolidate", "--short-term-items", "1"), "pruned 1")
	holds(t, s.ok("memory", "transfer", "alice", "--namespace", "team"), "collective")
	s.ok("memory", "forget", id)
	holds(t, s.ok("memory", "get", id), "team")
	s.fails("importance", "memory", "store", "x", "--importance", "2")
	s.fails("items", "memory", "store", "x", "--working-items", "-1")
	_, warning, _ := s.run("memory", "store", "x", "--tier", "working")
	holds(t, warning, "ends with this command")
}

func TestEmbeddingsFlags(t *testing.T) {
	var down atomic.Bool
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, `{"data":[{"embedding":[1]}]}`)
	}))
	defer model.Close()
	s := newShell(t)
	with := func(args ...string) []string {
		return append(args, "--embeddings-url", model.URL, "--embeddings-model", "m")
	}
	s.ok(with("put", "facts", "Ann", "owns", "a puppy")...)
	holds(t, s.ok(with("search", "dog")...), "a puppy")
	s.fails("--embeddings-model", "search", "dog", "--embeddings-url", model.URL)
	down.Store(true)
	out, warning, _ := s.run(with("search", "puppy")...)
	holds(t, out+warning, "a puppy", textOnlyWarning)
}
