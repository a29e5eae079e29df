package cli

import (
	"strings"
	"testing"

	"github.com/factmesh/factmesh/internal/httpapi"
)

func TestLockedNamespace(t *testing.T) {
	t.Parallel()
	eitherWay(t, func(t *testing.T, s *shell) {
		s.fails("eventual, optimistic or locked", "namespace", "set", "rooms", "--consistency", "strong")
		s.fails("whole namespace", "namespace", "set", "rooms", "--consistency", "locked", "--predicate", "guest")
		holds(t, s.ok("namespace", "set", "rooms", "--consistency", "locked"), "rooms", "locked")
		s.fails("declared once", "namespace", "set", "rooms", "--consistency", "optimistic")
		s.ok("put", "rooms", "1", "guest", "alice")
		s.fails("stale version", "put", "rooms", "1", "guest", "bob")

		lease := strings.TrimSpace(s.ok("lease", "acquire", "rooms", "1", "--ttl", "1h"))
		s.fails("leased", "lease", "acquire", "rooms", "--wait", "1s")
		s.ok("put", "rooms", "1", "guest", "bob", "--lease", lease)
		holds(t, s.ok("get", "rooms", "1", "--lease", lease), "bob")
		holds(t, s.ok("get", "rooms", "--local", "--json"), `"possibly_stale"`)
		s.ok("lease", "renew", "rooms", lease, "--ttl", "1ms")
		next := strings.TrimSpace(s.ok("lease", "acquire", "rooms"))
		for _, query := range [][]string{{"search", "bob"}, {"graph"}, {"graph", "1"}, {"graph", "1", "--to", "bob"}, {"graph", "--ask", "bob"}, {"graph", "--central"}} {
			holds(t, s.ok(append(query, "--namespace", "rooms", "--lease", next)...), "bob")
		}
		s.fails("ran out", "put", "rooms", "1", "guest", "carol", "--lease", lease)
		s.fails("not a token", "lease", "release", "rooms", "x")
		s.ok("lease", "release", "rooms", next)

		s.ok("voter", "recover")
		voters := printed[httpapi.VoterList](s, "voter", "list").Voters
		if len(voters) != 1 || !voters[0].Leader {
			t.Fatalf("the voters are %+v", voters)
		}
		s.fails("only voter", "voter", "remove", voters[0].Peer)
		s.fails("not linked", "voter", "add", "nobody")
		holds(t, s.ok("get", "rooms"), "bob")
	})
}
