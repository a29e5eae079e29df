package httpapi

import (
	"bufio"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/crdt"
)

type stream struct {
	t     *testing.T
	lines *bufio.Reader
}

// watch returns a stream that has begun, and the cursor that it began at.
func (s *site) watch(query string) (stream, string) {
	s.t.Helper()
	res := s.open(s.t.Context(), "GET /api/watch?"+query, nil)
	equal(s.t, "Content-Type", res.Header.Get("Content-Type"), "text/event-stream")
	st := stream{s.t, bufio.NewReader(res.Body)}
	id, _ := st.next(EventReady)
	return st, id
}

// next returns the next event, which must be of this kind.
func (st stream) next(kind string) (id string, data []byte) {
	st.t.Helper()
	fields := map[string]string{}
	for fields["data"] == "" {
		name, value, _ := strings.Cut(strings.TrimSpace(must(st.lines.ReadString('\n'))), ": ")
		fields[name] = value
	}
	if fields["event"] != kind {
		st.t.Fatalf("got %v, want %s", fields, kind)
	}
	return fields["id"], []byte(fields["data"])
}

func (st stream) wantChange(object string) (id string) {
	st.t.Helper()
	id, data := st.next(EventChange)
	change := into[crdt.Change](data)
	equal(st.t, "object", change.Object, object)
	equal(st.t, "cursor", change.Cursor, id)
	return id
}

func TestWatchFollowsAndResumes(t *testing.T) {
	s := serve(t)
	r := s.agent("research", writesFacts)
	s.ok("POST /api/facts", fact("a", "p", "before"))
	live, began := r.watch("")
	s.ok("POST /api/facts", fact("a", "p", "hidden", "namespace", "secret"))
	s.ok("POST /api/facts/batch", obj{"namespace": "facts", "facts": []obj{item("add", "b", "1\n\ndata: x"), item("add", "b", "2")}})
	middle := live.wantChange("1\n\ndata: x")
	live.wantChange("2")

	resumed, _ := r.watch("cursor=" + began)
	resumed.wantChange("1\n\ndata: x")
	resumed, _ = r.withHeader("Last-Event-ID", middle).watch("cursor=start")
	resumed.wantChange("2")
	resumed, _ = r.watch("namespace=facts&cursor=start")
	resumed.wantChange("before")
	serve(t).refused(410, "cursor_lost", "GET /api/watch?cursor="+middle, nil)
}

func TestWatchEndsWithTheReason(t *testing.T) {
	s := serve(t)
	revoked, _ := s.agent("research", writesFacts).watch("")
	tokens := into[TokenPage](s.ok("GET /api/tokens", nil)).Tokens
	s.ok("DELETE /api/tokens/"+tokens[len(tokens)-1].ID, nil)
	_, data := revoked.next(EventError)
	equal(t, "after revocation", into[Problem](data).Code, "unauthenticated")

	stopped, _ := s.watch("")
	if err := s.server.Close(); err != nil {
		t.Fatal(err)
	}
	_, data = stopped.next(EventError)
	equal(t, "after Close", into[Problem](data).Code, CodeClosed)
}
