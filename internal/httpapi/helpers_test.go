package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/peer"
)

// obj is a JSON object.
type obj = map[string]any

// site is a served peer, as one token sees it.
type site struct {
	t      *testing.T
	dir    string
	peer   *peer.Peer
	server *Server
	token  string
	header http.Header
}

func inMemory() datastore.Batching { return dssync.MutexWrap(datastore.NewMapDatastore()) }

// serve starts a peer and its API on loopback, and acts as its first agent.
func serve(t *testing.T, opts ...peer.Option) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir()}
	s.peer = must(peer.Open(t.Context(), s.dir, append([]peer.Option{peer.WithDatastore(inMemory())}, opts...)...))
	s.server = Serve(s.peer, must(net.Listen("tcp", "127.0.0.1:0")), slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		if err := errors.Join(s.server.Close(), s.peer.Close()); err != nil && !errors.Is(err, peer.ErrNotHandedOver) {
			t.Error(err)
		}
	})
	if err := s.server.Publish(s.dir); err != nil {
		t.Fatal(err)
	}
	s.token = must(ReadEndpoint(s.dir)).Token
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *site) withToken(token string) *site {
	c := *s
	c.token = token
	return &c
}

func (s *site) withHeader(name, value string) *site {
	c := *s
	c.header = http.Header{}
	c.header.Set(name, value)
	return &c
}

// agent hosts a new agent, and acts as it.
func (s *site) agent(name string, rights acl.Permissions) *site {
	s.t.Helper()
	s.ok("POST /api/agents", obj{"name": name, "permissions": rights})
	return s.withToken(into[NewToken](s.ok("POST /api/tokens", obj{"agent": name})).Token)
}

// open sends a request such as "GET /api/status". The body is JSON to be, or a
// string or reader to send as it is.
func (s *site) open(ctx context.Context, request string, body any) *http.Response {
	s.t.Helper()
	var content io.Reader
	switch body := body.(type) {
	case nil:
	case io.Reader:
		content = body
	case string:
		content = strings.NewReader(body)
	default:
		content = strings.NewReader(string(must(json.Marshal(body))))
	}
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(ctx, method, s.server.URL()+path, content))
	if s.header != nil {
		req.Header = s.header.Clone()
	}
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	res, err := transport.RoundTrip(req)
	if err != nil {
		s.t.Fatalf("%s: %v", request, err)
	}
	s.t.Cleanup(func() { res.Body.Close() })
	return res
}

var transport = new(http.Transport)

// read returns the body of a reply, which must be as the OpenAPI document says.
func (s *site) read(res *http.Response) []byte {
	s.t.Helper()
	data := must(io.ReadAll(res.Body))
	if err := theDocument().checkReply(res, data); err != nil {
		s.t.Errorf("%s: the reply is outside its schema: %.300v\n%.300s", res.Request.URL.Path, err, data)
	}
	return data
}

// ok returns the body of a request that must succeed.
func (s *site) ok(request string, body any) []byte {
	s.t.Helper()
	res := s.open(s.t.Context(), request, body)
	data := s.read(res)
	if res.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: %s: %s", request, res.Status, data)
	}
	return data
}

// refused returns the problem of a request that must fail in this way.
func (s *site) refused(status int, code, request string, body any) Problem {
	s.t.Helper()
	res := s.open(s.t.Context(), request, body)
	data := s.read(res)
	p := into[Problem](data)
	if res.StatusCode != status || p.Status != status || p.Code != code || p.Title == "" || p.Detail == "" || len(p.Detail) > 1000 ||
		res.Header.Get("Content-Type") != "application/problem+json" {
		s.t.Errorf("%.80s: want a problem %d %s, got %s %s %.300s", request, status, code, res.Status, res.Header.Get("Content-Type"), data)
	}
	return p
}

func into[T any](data []byte) (v T) {
	err := json.Unmarshal(data, &v)
	return must(v, err)
}

// fact is a body for the namespace facts, with further names and values in turn.
func fact(subject, predicate, object string, more ...any) obj {
	body := obj{"namespace": "facts", "subject": subject, "predicate": predicate, "object": object}
	for i := 0; i < len(more); i += 2 {
		body[more[i].(string)] = more[i+1]
	}
	return body
}

// values lists what the namespace facts holds, as "subject predicate object; ...".
func (s *site) values() string {
	s.t.Helper()
	var rows []string
	for _, f := range into[peer.FactPage](s.ok("GET /api/facts?namespace=facts", nil)).Facts {
		rows = append(rows, f.Subject+" "+f.Predicate+" "+f.Object)
	}
	return strings.Join(rows, "; ")
}

func (s *site) status() peer.Status {
	s.t.Helper()
	return into[peer.Status](s.ok("GET /api/status", nil))
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
