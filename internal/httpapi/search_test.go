package httpapi

import (
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

func TestSearchAndGraphRoutes(t *testing.T) {
	s := serve(t)
	vector := obj{"model": "m", "values": []float64{1, 0}}
	s.agent("writer", writesFacts).ok("POST /api/facts", fact("Paris", "in", "France", "vector", vector, "confidence", 0.5))
	s.ok("POST /api/facts", fact("France", "in", "Europe"))
	s.ok("POST /api/namespaces", obj{"namespace": "facts", "predicate": "in", "transitive": true})
	count := func(request string, body any) int { return len(into[peer.Subgraph](s.ok(request, body)).Facts) }
	for request, want := range map[string]int{
		"GET /api/search?q=paris":                                  1,
		"GET /api/search?q=france&kind=decision":                   0,
		"GET /api/graph?predicate=in":                              3,
		"GET /api/graph?stated=true":                               2,
		"GET /api/graph?confidence_threshold=0.6":                  1,
		"GET /api/graph/neighbours?node=Paris&depth=2":             2,
		"GET /api/graph/path?node=Europe&to=Paris":                 2,
		"GET /api/graph/path?node=Europe&to=Paris&directed=true":   0,
		"GET /api/graph/neighbours?node=Paris&namespace=elsewhere": 0,
	} {
		equal(t, request, count(request, nil), want)
	}
	equal(t, "by vector", count("POST /api/search", obj{"vector": vector}), 1)
	equal(t, "knowledge", count("POST /api/knowledge/query", obj{"query": "paris"}), 3)
	equal(t, "with no depth", count("POST /api/knowledge/query", obj{"query": "paris", "inference_depth": 0}), 1)
	equal(t, "central", into[peer.Centrality](s.ok("GET /api/graph/central", nil)).Nodes[0].Name, "Europe")
	s.agent("outsider", acl.Permissions{}).refused(403, "denied", "GET /api/search?q=paris&namespace=facts", nil)

	s.refused(422, "invalid", "POST /api/feedback", fact("Paris", "in", "France"))
	s.ok("POST /api/feedback", fact("Paris", "in", "France", "right", true))
	equal(t, "right", into[Reliabilities](s.ok("GET /api/reliability?namespace=facts", nil)).Agents[0].Right, 1)
}

func TestMemoryRoutes(t *testing.T) {
	admin := serve(t)
	s := admin.agent("ann", acl.Permissions{})
	id := into[memory.Stored](s.ok("POST /api/memory/store", obj{"content": "Bob likes tea", "metadata": obj{"n": 1}, "occurred_at": "2020-01-01T00:00:00+02:00"})).ID
	s.ok("POST /api/memory/store", obj{"content": "the kettle is on for tea", "importance": 0.1})
	got := into[memory.Recollection](s.ok("POST /api/memory/retrieve", obj{"query": "tea", "top_k": 5})).Memories
	if len(got) != 2 || got[0].ID != id || string(got[0].Metadata) != `{"n":1}` || got[1].Tier != memory.Working {
		t.Fatalf("%+v", got)
	}
	s.refused(422, "invalid", "POST /api/memory/feedback", obj{"memories": []string{id}})
	equal(t, "successes", into[OutcomeReply](s.ok("POST /api/memory/feedback", obj{"memories": []string{id}, "success": true})).Memories[0].Successes, 1)
	equal(t, "report", string(s.ok("POST /api/memory/consolidate", obj{})), `{"promoted":[],"pruned":[],"merged":[],"patterns":[]}`+"\n")
	equal(t, "copies", len(into[TransferReply](admin.ok("POST /api/memory/transfer", obj{"topic": "tea", "from": "ann", "to": "admin"})).Memories), 1)
	s.ok("POST /api/memory/forget", obj{"id": id})
	s.refused(404, "no_memory", "GET /api/memory?id="+id, nil)
	equal(t, "the copy", into[memory.Memory](admin.ok("GET /api/memory?id="+id, nil)).Source, "ann")
}
