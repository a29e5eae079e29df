package main

import (
	"context"
	"io"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

func failure[T any](_ T, err error) error { return err }

// features are in an order in which none spoils the input of a later one.
func (s *store) features(ctx context.Context) (list []feature) {
	a, at := s.admin, s.midway.UTC().Format(time.RFC3339Nano)
	put := func(ns, subject string) error {
		return failure(a.Write(ctx, ns, crdt.Fact{Subject: subject, Predicate: "p", Object: "o"}))
	}
	read := func(name, ns string) feature {
		return feature{name: name, lib: func(string) error { return failure(a.Get(ctx, ns, "s", "p")) },
			http: "/api/facts?subject=s&predicate=p&namespace=" + ns, cli: "get " + ns + " s p"}
	}
	write := func(name, ns string) feature {
		return feature{name: name, lib: func(string) error { return put(ns, "s") },
			http: `/api/facts {"namespace":"` + ns + `","subject":"s","predicate":"p","object":"o"}`, cli: "put " + ns + " s p o"}
	}
	list = []feature{{name: "start-up", cli: "version"}, read("read a long value", "long")}
	for _, strategy := range []crdt.Strategy{
		{Name: crdt.ByConfidence}, {Name: crdt.LWW}, {Name: crdt.Freshest}, {Name: crdt.Merge},
		{Name: crdt.ByAuthority, Authority: []string{"agent0"}}, {Name: crdt.Manual}, {Name: crdt.Vote},
	} {
		f := read("read rivals: "+strategy.Name, "poll")
		f.before = func(string) error { return a.SetRules(ctx, "poll", "", acl.Rules{Strategy: &strategy}) }
		list = append(list, f)
	}
	reader := acl.Permissions{Read: []string{"facts"}}
	return append(list, write("write among rivals", "poll"), write("write a hot slot", "hot"),
		feature{name: "conflicts", lib: func(string) error { return failure(a.Conflicts(ctx, peer.ConflictQuery{})) }, http: "/api/conflicts", cli: "conflicts"},
		feature{name: "why, hot slot", lib: func(string) error { return failure(a.Why(ctx, "hot", "s", "p")) },
			http: "/api/why?namespace=hot&subject=s&predicate=p", cli: "why hot s p"},
		feature{name: "last 50 events", lib: func(string) error { return failure(a.Events(ctx, peer.EventQuery{Reverse: true, Limit: 50})) },
			http: "/api/events?reverse=true&limit=50", cli: "events --reverse --limit 50"},
		feature{name: "replay a hot slot", lib: func(string) error { return failure(a.ReplayTo(peer.Moment{Time: s.midway}).Get(ctx, "hot", "s", "p")) },
			http: "/api/facts?namespace=hot&at=" + at, cli: "replay hot --at " + at},
		feature{name: "undo in a hot slot", before: func(string) error { return put("hot", "s") },
			lib: func(string) error { return failure(a.Undo(ctx, "", crdt.ID{})) }, http: "/api/undo {}", cli: "undo"},
		feature{name: "take a lease", lib: func(try string) error { return failure(a.Lock(ctx, "rooms", try, time.Minute)) },
			http: `/api/leases {"namespace":"rooms","subject":"#"}`, cli: "lease acquire rooms #"},
		feature{name: "review queue, 50", lib: func(string) error { return failure(a.Review(ctx, peer.ReviewQuery{Limit: 50})) },
			http: "/api/review?limit=50", cli: "review --limit 50"},
		feature{name: "search everything", lib: func(try string) error { return failure(a.Search(ctx, peer.SearchQuery{Text: "links node4" + try})) },
			http: "/api/search?q=links+node4#", cli: "search links_node4#"},
		feature{name: "graph, depth 2", lib: func(try string) error {
			return failure(a.Neighbours(ctx, "node4"+try, peer.Walk{Depth: 2}))
		}, http: "/api/graph/neighbours?depth=2&node=node4#", cli: "graph node4# --depth 2"},
		feature{name: "recall", lib: func(try string) error {
			return failure(s.bank.Retrieve(ctx, a, memory.Query{Text: "invoice team " + try}))
		},
			http: `/api/memory/retrieve {"query":"invoice team #"}`, cli: "memory retrieve invoice_team_#"},
		feature{name: "consolidate", lib: func(string) error { return failure(s.bank.Consolidate(ctx, a, memory.Consolidation{})) },
			http: "/api/memory/consolidate {}", cli: "memory consolidate"},
		feature{name: "status", lib: func(string) error { return failure(a.Status(ctx)) }, http: "/api/status", cli: "status"},
		feature{name: "dashboard overview", http: "/api/status & /api/namespaces & /api/agents & /api/activity"},
		feature{name: "export", cli: "export --namespace facts"},
		feature{name: "backup", lib: func(string) error { return failure(peer.Backup(ctx, s.Dir(), io.Discard)) }, cli: "backup --force ~/backup"},
		feature{name: "add an agent", lib: func(try string) error { return failure(s.Register(ctx, "new"+try, reader)) },
			http: `/api/agents {"name":"new#","permissions":{"read":["facts"]}}`, cli: "agent add new# --read facts"},
		feature{name: "revoke", before: func(try string) error { return failure(s.Register(ctx, "new"+try, reader)) },
			lib:  func(try string) error { return a.Revoke(ctx, "new"+try, reader) },
			http: `/api/access/revoke {"agent":"new#","permissions":{"read":["facts"]}}`, cli: "revoke new# --read facts"},
		feature{name: "erase a subject", lib: func(try string) error { return failure(a.Erase(ctx, "facts", "node1"+try, "")) },
			http: `/api/erase {"namespace":"facts","subject":"node1#"}`, cli: "erase facts node1#"},
		feature{name: "import", cli: "import ~/facts.csv --namespace copy#"},
	)
}
