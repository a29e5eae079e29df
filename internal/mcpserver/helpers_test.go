package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/internal/memgraph"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

type obj = map[string]any

// world is a peer in memory, behind Handler.
type world struct {
	t       *testing.T
	peer    *peer.Peer
	admin   *peer.Agent
	handler http.Handler
	// ahead is how far the peer's clock has been put forward.
	ahead atomic.Int64
}

type actorKey struct{}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t}
	now := func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }
	w.peer = must(peer.Open(t.Context(), "", peer.Offline(), peer.WithClock(now), peer.WithDatastore(dssync.MutexWrap(datastore.NewMapDatastore()))))
	t.Cleanup(func() { w.peer.Close() })
	w.admin = must(w.peer.Agent(""))
	w.handler = Handler(must(memory.Open(w.peer, memory.Config{Every: -1})), func(ctx context.Context) *peer.Agent { return ctx.Value(actorKey{}).(*peer.Agent) })
	return w
}

// user is an agent's client, which reaches Handler through Relay.
type user struct {
	*world
	*mcp.ClientSession
	agent *peer.Agent
	// between, if set, makes each message go twice, as if the first reply had
	// been lost, and runs in between.
	between func()
}

func (w *world) hire(name string, rights acl.Permissions) *user {
	return &user{world: w, agent: must(w.peer.Register(w.t.Context(), name, rights))}
}

func (w *world) user(name string, rights acl.Permissions) *user {
	u := w.hire(name, rights)
	in, toRelay := io.Pipe()
	fromRelay, out := io.Pipe()
	done := make(chan error)
	go func() { done <- Relay(context.Background(), u, in, out) }()
	u.ClientSession = must(mcp.NewClient(&mcp.Implementation{Name: name}, nil).Connect(w.t.Context(), &mcp.IOTransport{Reader: fromRelay, Writer: toRelay}, nil))
	w.t.Cleanup(func() {
		if err := errors.Join(u.Close(), <-done); err != nil {
			w.t.Error(err)
		}
	})
	return u
}

var writer = acl.Permissions{Write: []string{"shared/*"}}

func (u *user) Post(ctx context.Context, message []byte) ([]byte, error) {
	if u.between != nil {
		u.post(ctx, message)
		u.between()
	}
	return u.post(ctx, message), nil
}

func (u *user) post(ctx context.Context, message []byte) []byte {
	req := httptest.NewRequestWithContext(context.WithValue(ctx, actorKey{}, u.agent), http.MethodPost, Path, bytes.NewReader(message))
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	res := httptest.NewRecorder()
	u.handler.ServeHTTP(res, req)
	return res.Body.Bytes()
}

func (u *user) Watch(context.Context, func()) error { return errors.ErrUnsupported }

// try calls a tool. arguments is JSON, or a value to encode.
func (u *user) try(name string, arguments any) *mcp.CallToolResult {
	if text, ok := arguments.(string); ok {
		arguments = json.RawMessage(text)
	}
	return must(u.CallTool(u.t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments}))
}

func textOf(res *mcp.CallToolResult, i int) string { return res.Content[i].(*mcp.TextContent).Text }

// ask returns the result of a call that must succeed, and fit the tool's schema.
func ask[T any](u *user, name string, arguments any) (out T) {
	u.t.Helper()
	res := u.try(name, arguments)
	if res.IsError {
		u.t.Fatalf("%s: %s", name, textOf(res, 0))
	}
	for _, t := range tools() {
		if t.Name == name {
			if err := must(t.OutputSchema.(*jsonschema.Schema).Resolve(nil)).Validate(res.StructuredContent); err != nil {
				u.t.Errorf("%s: %v", name, err)
			}
		}
	}
	if err := json.Unmarshal(must(json.Marshal(res.StructuredContent)), &out); err != nil {
		u.t.Fatal(err)
	}
	return out
}

// gives checks the whole structured result of a call.
func (u *user) gives(name string, arguments any, want string) {
	u.t.Helper()
	var wanted obj
	if err := json.Unmarshal([]byte(want), &wanted); err != nil {
		u.t.Fatal(err)
	}
	if got := ask[obj](u, name, arguments); !reflect.DeepEqual(got, wanted) {
		u.t.Errorf("%s gave %s, want %s", name, must(json.Marshal(got)), want)
	}
}

func (u *user) fails(name string, arguments any, says string) {
	u.t.Helper()
	if res := u.try(name, arguments); !res.IsError || !strings.Contains(textOf(res, 0), says) || len(textOf(res, 0)) > 1000 {
		u.t.Errorf("%s gave %.1200s, want a short error with %q", name, textOf(res, 0), says)
	}
}

func (u *user) create(names ...string) {
	u.t.Helper()
	var entities []memgraph.Entity
	for _, name := range names {
		entities = append(entities, memgraph.Entity{Name: name, Type: "thing", Observations: []string{}})
	}
	ask[obj](u, "create_entities", obj{"entities": entities})
}

// sees checks the names that a read returns.
func (u *user) sees(name string, arguments any, want string) {
	u.t.Helper()
	var names []string
	for _, e := range ask[graphOut](u, name, arguments).Entities {
		names = append(names, e.Name)
	}
	if got := strings.Join(names, " "); got != want {
		u.t.Errorf("%s %v gave %q, want %q", name, arguments, got, want)
	}
}

// written counts the operations in the default namespace.
func (w *world) written() int {
	return len(must(w.admin.Events(w.t.Context(), peer.EventQuery{Namespace: DefaultNamespace})).Events)
}

func (w *world) setRules(ns string, rules acl.Rules) {
	if err := w.admin.SetRules(w.t.Context(), ns, "", rules); err != nil {
		w.t.Fatal(err)
	}
}
