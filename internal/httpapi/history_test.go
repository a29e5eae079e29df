package httpapi

import (
	"net/url"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestRulesAndTheirRefusals(t *testing.T) {
	s := serve(t)
	child := s.agent("child", acl.Permissions{Write: []string{"facts"}})
	n := into[peer.Namespace](s.ok("POST /api/namespaces", obj{"namespace": "facts", "predicate": "status", "owner": "admin"}))
	equal(t, "owner", *n.Predicates["status"].Owner, "admin")
	s.ok("POST /api/namespaces", obj{"namespace": "facts", "append_only": true})
	child.refused(403, "owned", "POST /api/facts", fact("t", "status", "done"))
	child.refused(403, "append_only", "POST /api/facts/remove", fact("t", "log", "x"))
	child.refused(403, "denied", "POST /api/namespaces", obj{"namespace": "facts", "append_only": false})
	child.refused(403, "denied", "POST /api/trust", obj{"agent": "child", "weight": 9})
	s.refused(404, "unknown_agent", "POST /api/namespaces", obj{"namespace": "facts", "owner": "nobody"})
	for field, body := range map[string]obj{
		"rules": {"namespace": "facts"}, "namespace": {"namespace": "facts/*", "owner": "admin"},
		"strategy": {"namespace": "facts", "strategy": obj{"name": "loudest"}}, "retention": {"namespace": "facts", "retention": "soon"},
	} {
		equal(t, "field", s.refused(422, "invalid", "POST /api/namespaces", body).Field, field)
	}
	s.ok("POST /api/namespaces", obj{"namespace": "facts", "predicate": "status", "owner": ""})
	child.ok("POST /api/facts", fact("t", "status", "done"))
	equal(t, "ruled predicates", len(into[NamespacePage](child.ok("GET /api/namespaces", nil)).Namespaces[0].Predicates), 0)
}

func TestConflictsFromDryRunToResolution(t *testing.T) {
	s := serve(t)
	other, outsider := s.agent("other", acl.Permissions{Write: []string{"facts"}}), s.agent("outsider", acl.Permissions{Write: []string{"notes"}})
	for _, subject := range []string{"s", "t"} {
		s.ok("POST /api/facts", fact(subject, "p", "A"))
		dry := into[obj](other.ok("POST /api/facts/check", fact(subject, "p", "B")))
		made := into[obj](other.ok("POST /api/facts", fact(subject, "p", "B")))
		if _, has := dry["id"]; has || dry["won"] != true || dry["resolution"].(obj)["rationale"] != made["resolution"].(obj)["rationale"] {
			t.Errorf("the dry run said %v, and the write %v", dry, made)
		}
	}
	first := into[peer.ConflictPage](s.ok("GET /api/conflicts?limit=1", nil))
	second := into[peer.ConflictPage](s.ok("GET /api/conflicts?limit=1&cursor="+first.Next, nil))
	equal(t, "pages", first.Conflicts[0].Subject+second.Conflicts[0].Subject+second.Next, "st")

	resolve := func(version crdt.Version) obj {
		return obj{"namespace": "facts", "subject": "s", "predicate": "p", "value": "A", "if_version": version}
	}
	s.refused(422, "invalid", "POST /api/conflicts/resolve", resolve(""))
	s.refused(409, "stale_version", "POST /api/conflicts/resolve", resolve(second.Conflicts[0].Version))
	s.ok("POST /api/conflicts/resolve", resolve(first.Conflicts[0].Version))
	stale := other.refused(409, "stale_version", "POST /api/facts", fact("s", "p", "B", "idempotency_key", "k"))
	latest := into[RefusalPage](s.ok("GET /api/refusals?limit=1", nil))
	earlier := into[RefusalPage](s.ok("GET /api/refusals?cursor="+latest.Next, nil))
	equal(t, "refusals", latest.Refusals[0].Outcome+" "+latest.Refusals[0].IdempotencyKey+" "+earlier.Refusals[0].Outcome, "overruled k stale")
	other.ok("POST /api/facts", fact("s", "p", "B", "if_version", stale.Version))
	equal(t, "values", s.values(), "s p B; t p B")

	outsider.refused(403, "denied", "GET /api/why?namespace=facts&subject=s&predicate=p", nil)
	outsider.refused(403, "denied", "POST /api/facts/check", fact("s", "p", "C"))
	equal(t, "an outsider's conflicts", string(outsider.ok("GET /api/conflicts", nil)), `{"conflicts":[]}`+"\n")
	equal(t, "an outsider's refusals", string(outsider.ok("GET /api/refusals", nil)), `{"refusals":[]}`+"\n")
}

func TestReadingThePastAndUndoing(t *testing.T) {
	s := serve(t)
	first := into[crdt.Result](s.ok("POST /api/facts", fact("s", "p", "A")))
	s.ok("POST /api/facts", fact("s", "p", "B"))
	for _, at := range []string{first.ID.String(), first.Current.Time.Format(time.RFC3339Nano)} {
		equal(t, "the value then", into[peer.FactPage](s.ok("GET /api/facts?namespace=facts&at="+url.QueryEscape(at), nil)).Facts[0].Object, "A")
	}
	// The zero time and the zero ID must not be taken for the present.
	for _, at := range []string{"yesterday", "0001-01-01T00:00:00Z", crdt.ID{}.String()} {
		equal(t, "field", s.refused(422, "invalid", "GET /api/facts?namespace=facts&at="+at, nil).Field, "at")
	}
	s.refused(422, "invalid", "POST /api/undo", obj{"id": crdt.ID{}})
	s.refused(409, "changed", "POST /api/undo", obj{"id": first.ID})
	s.ok("POST /api/undo", obj{})
	equal(t, "undone", s.values(), "s p A")
	s.ok("POST /api/redo", obj{"namespace": "facts/*"})
	last := into[peer.EventPage](s.ok("GET /api/events?namespace=facts&subject=s&predicate=p&reverse=true&limit=1", nil)).Events[0]
	equal(t, "the last event", last.Op+" "+last.Previous.Object, "redo A")
}
