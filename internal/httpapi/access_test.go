package httpapi

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/peer"
)

// routes lists every operation in the OpenAPI document, as "GET /api/facts".
func (s *site) routes() (all []string) {
	s.t.Helper()
	for path, methods := range into[struct{ Paths map[string]obj }](s.withToken("").ok("GET /openapi.json", nil)).Paths {
		for method := range methods {
			all = append(all, strings.ToUpper(method)+" "+path)
		}
	}
	if len(all) == 0 {
		s.t.Fatal("the OpenAPI document has no routes")
	}
	return all
}

func TestEveryRouteWantsATokenFirst(t *testing.T) {
	s, other := serve(t), serve(t)
	for _, route := range append(s.routes(), "GET /api/nothing") {
		for _, token := range []string{"", "wrong", other.token} {
			s.withToken(token).refused(401, "unauthenticated", route+"?unknown=%ff", "not JSON")
		}
	}
	equal(t, "challenge", s.withToken("").open(t.Context(), "GET /api/status", nil).Header.Get("WWW-Authenticate"), "Bearer")
}

func TestPagesOfOtherOriginsAreRefused(t *testing.T) {
	s := serve(t)
	for _, route := range append(s.routes(), "OPTIONS /api/facts") {
		s.withHeader("Origin", "http://page.invalid").refused(403, "cross_origin", route, nil)
	}
	s.withHeader("Origin", "null").refused(403, "cross_origin", "GET /api/status", nil)
	s.withHeader("Sec-Fetch-Site", "same-site").refused(403, "cross_origin", "GET /api/status", nil)
	s.withHeader("Origin", s.server.URL()).ok("GET /api/status", nil)
}

func TestUnknownRoutesAndMethods(t *testing.T) {
	s := serve(t)
	s.refused(404, "no_route", "GET /api/fact", nil)
	s.refused(405, "wrong_method", "PUT /api/facts", nil)
	equal(t, "Allow", s.open(t.Context(), "PUT /api/facts", nil).Header.Get("Allow"), "GET, POST")
}

func TestTheTokenDecidesWhoActs(t *testing.T) {
	s := serve(t)
	r := s.agent("research", writesFacts)
	r.ok("POST /api/facts", fact("a", "p", "1", "agent_id", "research"))
	r.refused(403, "denied", "POST /api/facts", fact("a", "p", "2", "agent_id", "admin"))
	r.refused(403, "denied", "POST /api/facts/batch", obj{"namespace": "facts", "facts": []obj{{"agent_id": "admin"}}})
	equal(t, "values", r.values(), "a p 1")

	r.refused(403, "denied", "POST /api/facts", fact("a", "p", "2", "namespace", "entities"))
	r.refused(403, "denied", "GET /api/facts?namespace=entities", nil)
	r.refused(403, "denied", "GET /api/watch?namespace=entities", nil)
	r.refused(403, "denied", "POST /api/agents", obj{"name": "x"})
	r.refused(403, "denied", "POST /api/invites", obj{"name": "x"})
	r.refused(403, "denied", "POST /api/invites/redeem", obj{"ticket": "x"})
	r.refused(403, "denied", "POST /api/tokens", obj{"agent": "admin"})
}

func TestAgentsComeInPages(t *testing.T) {
	s := serve(t)
	for _, name := range []string{"c", "b", "b2"} {
		equal(t, "name", into[HostedAgent](s.ok("POST /api/agents", obj{"name": name})).Name, name)
	}
	first := into[AgentPage](s.ok("GET /api/agents?limit=2", nil))
	second := into[AgentPage](s.ok("GET /api/agents?limit=2&cursor="+first.Next, nil))
	var names string
	for _, m := range append(first.Agents, second.Agents...) {
		names += m.Name + " "
	}
	equal(t, "names", names, "admin b b2 c ")
	equal(t, "next", second.Next, "")
}

func TestRedeemingATicket(t *testing.T) {
	a := serve(t)
	ticket := func(s *site, name string) string {
		invitation := into[Invitation](s.ok("POST /api/invites", obj{"name": name, "permissions": writesFacts, "expires": "1h"}))
		equal(t, "loopback_only", invitation.LoopbackOnly, true)
		return invitation.Ticket
	}
	b := serve(t, peer.Join(ticket(a, "first")))
	equal(t, "name", into[HostedAgent](b.ok("POST /api/invites/redeem", obj{"ticket": ticket(a, "second")})).Name, "second")
	b.withToken(must(peer.LocalToken(b.dir, "second"))).ok("POST /api/facts", fact("a", "p", "1", "replicas", 1))
	equal(t, "values", a.values(), "a p 1")

	b.refused(422, "bad_ticket", "POST /api/invites/redeem", obj{"ticket": "mistyped"})
	b.refused(422, "bad_ticket", "POST /api/invites/redeem", obj{"ticket": ticket(serve(t), "stranger")})
	serve(t, peer.Offline()).refused(409, "no_address", "POST /api/invites", obj{"name": "x"})
}

func TestTokens(t *testing.T) {
	s := serve(t)
	within := acl.Permissions{Read: []string{"facts"}}
	narrow := s.withToken(into[NewToken](s.ok("POST /api/tokens", obj{"within": within, "expires": "1h"})).Token)
	equal(t, "values", narrow.values(), "")
	narrow.refused(403, "denied", "POST /api/facts", fact("a", "p", "1"))
	s.refused(404, "no_agent", "POST /api/tokens", obj{"agent": "nobody"})
	s.refused(422, "invalid", "POST /api/tokens", obj{"expires": "0s"})

	tokens := into[TokenPage](s.ok("GET /api/tokens", nil)).Tokens
	s.ok("DELETE /api/tokens/"+tokens[1].ID, nil)
	narrow.refused(401, "unauthenticated", "GET /api/status", nil)

	s.ok("DELETE /api/tokens/"+tokens[0].ID, nil)
	s.refused(401, "unauthenticated", "GET /api/status", nil)
	equal(t, "agent of the new api.json", s.withToken(must(ReadEndpoint(s.dir)).Token).status().Agent, "admin")
}

func TestTheManualListsEveryCode(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/http.md")))
	for _, kind := range kinds {
		if row := "| " + strconv.Itoa(kind.status) + " | `" + kind.code + "` |"; !strings.Contains(manual, row) {
			t.Errorf("docs/http.md has no row %s", row)
		}
	}
}

func TestAskingForALocalTokenMakesNone(t *testing.T) {
	s := serve(t)
	r := s.agent("research", writesFacts)
	local := obj{"agent": "research", "local": true}
	equal(t, "token", into[NewToken](s.ok("POST /api/tokens", local)).Token, must(peer.LocalToken(s.dir, "research")))
	r.refused(403, "denied", "POST /api/tokens", local)
	s.refused(422, "invalid", "POST /api/tokens", obj{"local": true, "expires": "1h"})
}
