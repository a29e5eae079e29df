package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
)

func (s *site) dial(query string, protocols ...string) (*websocket.Conn, *http.Response) {
	header := http.Header{}
	maps.Copy(header, s.header)
	if s.token != "" {
		header.Set("Authorization", "Bearer "+s.token)
	}
	conn, res, err := websocket.Dial(s.t.Context(), s.server.URL()+"/api/watch?"+query, &websocket.DialOptions{HTTPHeader: header, Subprotocols: protocols})
	if err == nil {
		s.t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, res
}

// receive returns the next message, which must be this event and fit its schema.
func receive[T any](t *testing.T, conn *websocket.Conn, event string) T {
	t.Helper()
	_, text, err := conn.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	message := into[struct {
		Event string
		Data  json.RawMessage
	}](text)
	if err := theDocument().checkType(reflect.TypeFor[T](), message.Data); err != nil || message.Event != event {
		t.Fatalf("got %s (%v), want %s", text, err, event)
	}
	return into[T](message.Data)
}

func TestSocketFiltersAndResumes(t *testing.T) {
	s := serve(t)
	r := s.agent("research", writesFacts)
	live, _ := r.dial("")
	receive[Ready](t, live, EventReady)
	s.ok("POST /api/facts", fact("a", "p", "hidden", "namespace", "secret"))
	s.ok("POST /api/facts", fact("a", "p", "1"))
	s.ok("POST /api/facts", fact("a", "p", "2"))
	s.ok("POST /api/facts", fact("a", "p", "3", "namespace", "facts/inner"))
	s.ok("POST /api/namespaces", obj{"namespace": "facts/inner", "append_only": true})
	first := receive[crdt.Change](t, live, EventChange)
	equal(t, "first change", first.Object, "1")

	resumed, _ := s.withToken("").dial("namespace=facts/inner&cursor="+first.Cursor, socketProtocol, tokenProtocol+r.token)
	equal(t, "subprotocol", resumed.Subprotocol(), socketProtocol)
	receive[Ready](t, resumed, EventReady)
	equal(t, "first change in facts/inner", receive[crdt.Change](t, resumed, EventChange).Object, "3")
	equal(t, "subject of a change of rules", receive[crdt.Change](t, resumed, EventChange).Subject, "")
}

func TestSocketRefusals(t *testing.T) {
	s := serve(t)
	refused := func(s *site, code, query string, protocols ...string) {
		t.Helper()
		_, res := s.dial(query, protocols...)
		equal(t, "code", into[Problem](must(io.ReadAll(res.Body))).Code, code)
	}
	refused(s.withToken(""), "unauthenticated", "")
	refused(s.withToken(""), "unauthenticated", "", socketProtocol, tokenProtocol+"wrong")
	refused(s.withHeader("Origin", "https://elsewhere.example"), "cross_origin", "")
	refused(s.agent("research", writesFacts), "denied", "namespace=secret")
	refused(s, "invalid", "namespace=a//b")

	s.server.streams.TryAcquire(limits.APIWatches - 1)
	defer s.server.streams.Release(limits.APIWatches - 1)
	s.watch("")
	refused(s, "too_many_watches", "")
	s.refused(429, "too_many_watches", "GET /api/watch", nil)
	s.status()
}

func TestCloseEndsASocketWithTheReason(t *testing.T) {
	s := serve(t)
	conn, _ := s.dial("")
	receive[Ready](t, conn, EventReady)
	go s.server.Close()
	equal(t, "code", receive[Problem](t, conn, EventError).Code, CodeClosed)
	_, _, err := conn.Read(t.Context())
	equal(t, "status", websocket.CloseStatus(err), websocket.StatusGoingAway)
}

func TestASocketLastsWhileItIsRead(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, conn net.Conn, headers string) {
		pings := make(chan struct{}, 100)
		client, _, err := websocket.Dial(t.Context(), "ws://peer/api/watch", &websocket.DialOptions{
			HTTPClient:   &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}},
			Subprotocols: []string{socketProtocol, tokenProtocol + strings.Fields(headers)[4]},
			// It answers for longer than any other wait, and then stops.
			OnPingReceived: func(context.Context, []byte) bool {
				pings <- struct{}{}
				return time.Duration(len(pings))*heartbeat <= 2*limits.IdleWait
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		receive[Ready](t, client, EventReady)
		start := time.Now()
		_, _, err = client.Read(t.Context())
		equal(t, fmt.Sprint("dropped with ", err, " after"), time.Since(start), 2*limits.IdleWait+heartbeat+limits.ReplyPieceWait)
	})
}
