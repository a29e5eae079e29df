package httpapi

import (
	"net/http"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestARecordsLifeOverHTTP(t *testing.T) {
	admin := serve(t)
	admin.ok("POST /api/namespaces", obj{"namespace": "facts", "governed": true, "audit_reads": true})
	scout := admin.agent("scout", acl.Permissions{Propose: []string{"facts"}, Approve: []string{"facts"}})
	count := func(request string) int { return len(into[peer.FactPage](scout.ok(request, nil)).Facts) }

	scout.refused(http.StatusUnprocessableEntity, "invalid", "POST /api/facts", fact("s", "p", "o", "kind", "decision"))
	proposal := into[crdt.Result](scout.ok("POST /api/facts", fact("s", "p", "o", "source", "spec", "owner", "ops", "review_at", "2999-01-01T00:00:00+02:00")))
	id := obj{"id": proposal.ID}
	equal(t, "facts before approval", count("GET /api/facts?namespace=facts"), 0)
	equal(t, "the owner's queue", count("GET /api/review?owner=ops"), 1)
	equal(t, "another's queue", count("GET /api/review?owner=scout"), 0)
	scout.refused(http.StatusForbidden, "own_proposal", "POST /api/records/approve", id)
	label := into[crdt.Result](admin.ok("POST /api/records/approve", id)).Record
	equal(t, "the label", string(label.State)+" by "+label.Approver+" until "+label.ReviewAt.String(), "validated by admin until 2998-12-31 22:00:00 +0000 UTC")

	scout.withHeader(ReasonHeader, "caf%C3%A9 100%25").ok("GET /api/facts?namespace=facts", nil)
	audit := into[peer.ReadPage](admin.ok("GET /api/reads?namespace=facts&agent=scout&record="+proposal.ID.String(), nil)).Reads
	equal(t, "the reason", audit[len(audit)-1].Reason, "café 100%")
	scout.refused(http.StatusForbidden, "denied", "GET /api/reads?namespace=facts", nil)

	equal(t, "records affected", len(into[peer.Reported](scout.ok("POST /api/records/report", obj{"source": "spec", "revision": "2"})).Records), 1)
	equal(t, "records under review", count("GET /api/facts?namespace=facts&state=proposed,under_review"), 1)
	admin.ok("POST /api/records/withdraw", id)
	admin.refused(http.StatusConflict, "wrong_state", "POST /api/records/approve", id)
	equal(t, "records in any state", count("GET /api/facts?namespace=facts&state=all"), 1)

	for request, body := range map[string]any{
		"GET /api/facts?namespace=facts&state=approved": nil,
		"GET /api/facts?namespace=other&state=all":      nil,
		"GET /api/review?namespace=other":               nil,
		"GET /api/reads?namespace=facts&record=7":       nil,
		"POST /api/records/withdraw":                    obj{},
		"POST /api/records/report":                      obj{"source": "spec"},
		"POST /api/namespaces":                          obj{"namespace": "facts", "predicate": "p", "governed": true},
	} {
		admin.refused(http.StatusUnprocessableEntity, "invalid", request, body)
	}
	admin.withHeader(ReasonHeader, "100%").refused(http.StatusUnprocessableEntity, "invalid", "GET /api/status", nil)
	p := admin.refused(http.StatusUnprocessableEntity, "credential", "POST /api/facts", fact("s", "p", "use "+admin.token))
	if p.Field != "object" || strings.Contains(p.Detail, admin.token[3:]) {
		t.Errorf("the refusal is %+v", p)
	}
}
