package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/internal/memgraph"
	"github.com/factmesh/factmesh/peer"
)

// assistant is an MCP client, and the `peerd mcp` that it started.
type assistant struct {
	t *testing.T
	*mcp.ClientSession
	cmd *exec.Cmd
	// told has a value after the graph has changed, once it has subscribed.
	told chan struct{}
}

func (n *node) assistant(flags ...string) *assistant {
	n.t.Helper()
	ctx, kill := context.WithTimeout(context.Background(), 5*patience)
	n.t.Cleanup(kill)
	a := &assistant{t: n.t, cmd: command(ctx, nil, append([]string{"mcp", "--dir", n.dir}, flags...)), told: make(chan struct{}, 1)}
	stderr := new(output)
	a.cmd.Stderr = stderr
	options := &mcp.ClientOptions{ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) {
		select {
		case a.told <- struct{}{}:
		default:
		}
	}}
	var err error
	transport := &mcp.CommandTransport{Command: a.cmd, TerminateDuration: patience}
	if a.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(ctx, transport, nil); err != nil {
		n.t.Fatalf("%v: %s", err, stderr)
	}
	n.t.Cleanup(func() { a.Close() })
	return a
}

// graph calls a tool, and returns the graph in its result.
func (a *assistant) graph(tool string, arguments any) (g memgraph.Graph, _ error) {
	res, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return g, err
	} else if res.IsError {
		return g, fmt.Errorf("%s: %s", tool, res.Content[0].(*mcp.TextContent).Text)
	}
	data, err := json.Marshal(res.StructuredContent)
	if err != nil {
		return g, err
	}
	return g, json.Unmarshal(data, &g)
}

// create checks that the call reports the entity as new.
func (a *assistant) create(name string) {
	g, err := a.graph("create_entities", map[string]any{"entities": []memgraph.Entity{{Name: name, Type: "t", Observations: []string{}}}})
	if err != nil || len(g.Entities) != 1 {
		a.t.Errorf("creating %s gave %v, %v", name, g, err)
	}
}

func (a *assistant) holds(want int) error {
	g, err := a.graph("read_graph", nil)
	if err == nil && len(g.Entities) != want {
		err = fmt.Errorf("%d entities, want %d", len(g.Entities), want)
	}
	return err
}

// written counts the operations in the default namespace.
func (n *node) written() int {
	var page peer.EventPage
	if err := json.Unmarshal([]byte(n.peerd("events", "shared", "--json")), &page); err != nil {
		n.t.Fatal(err)
	}
	return len(page.Events)
}

func TestTwoMCPProcessesKeepEveryWrite(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	both := []*assistant{n.assistant("--as", "admin"), n.assistant("--as", "second")}
	var calls sync.WaitGroup
	for i := range 400 {
		calls.Go(func() { both[i%2].create(fmt.Sprint(i)) })
	}
	calls.Wait()
	if err := both[0].Close(); err != nil {
		t.Errorf("at the end of its input: %v", err)
	}
	if err := both[1].holds(400); err != nil {
		t.Error(err)
	}
	var page httpapi.AgentPage
	if err := json.Unmarshal([]byte(n.peerd("agent", "list", "--json")), &page); err != nil || len(page.Agents) != 3 {
		t.Fatalf("the agents are %+v: %v", page, err)
	}
	for _, agent := range page.Agents {
		if agent.Permissions.Admin != (agent.Name == "founder") {
			t.Errorf("%s has %+v", agent.Name, agent.Permissions)
		}
	}
}

func TestMCPCallsTakeEffectOnceWhoeverHoldsTheDirectory(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	holder, survivor := n.assistant("--as", "holder"), n.assistant("--as", "survivor")
	var sent, answered atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop.Store(true)
	for range 8 {
		writers.Go(func() {
			for !stop.Load() && !t.Failed() {
				survivor.create(fmt.Sprint(sent.Add(1)))
				answered.Add(1)
			}
		})
	}
	// Each step begins with calls in flight, and they go on after it.
	for _, step := range []func(){
		func() {},
		func() { _ = holder.cmd.Process.Kill() },
		func() { n.start() }, n.kill, func() { n.start() }, n.kill,
		func() { n.peerd("put", "facts", "s", "p", "o") },
		func() { n.start() }, n.stop,
	} {
		step()
		goal := answered.Load() + 20
		eventually(t, func() error {
			if answered.Load() < goal && !t.Failed() {
				return fmt.Errorf("only %d calls were answered", answered.Load())
			}
			return nil
		})
	}
	stop.Store(true)
	writers.Wait()
	if got := n.written(); got != int(sent.Load()) {
		t.Errorf("%d writes for %d calls", got, sent.Load())
	}
}

func TestMCPProcessesSyncWithoutADaemon(t *testing.T) {
	t.Parallel()
	near, far := newNode(t), newNode(t)
	first, idle := near.assistant("--as", "first"), near.assistant("--as", "idle")
	first.create("one")
	ticket := near.peerd("invite", "far", "--write", "shared/*")
	remote := far.assistant("--join", ticket)
	if err := remote.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "memory://knowledge-graph"}); err != nil {
		t.Fatal(err)
	}
	// The subscription starts in the background, so only a later change is sure to be told.
	count := 1
	eventually(t, func() error {
		count++
		if first.create(fmt.Sprint(count)); len(remote.told) == 0 {
			return fmt.Errorf("not told of %d changes", count)
		}
		return nil
	})
	eventually(t, func() error { return remote.holds(count) })

	// With no call to prompt it, the other process takes over and goes on syncing.
	_ = first.cmd.Process.Kill()
	remote.create("two")
	if err := remote.Close(); err != nil {
		t.Error(err)
	}
	far.assistant("--join", ticket)
	eventually(t, func() error {
		var err error
		if near.api, err = httpapi.ReadEndpoint(near.dir); err != nil {
			return err
		}
		var page peer.FactPage
		if err = near.call("/api/facts?namespace=shared&subject=two", nil, &page); err == nil && len(page.Facts) == 0 {
			err = os.ErrNotExist
		}
		return err
	})
	if err := idle.holds(count + 1); err != nil {
		t.Error(err)
	}

	newcomer := far.spawn("mcp", "--as", "newcomer")
	if newcomer.wait() != 1 || !strings.Contains(newcomer.stderr.String(), "peerd invite newcomer") {
		t.Errorf("a new agent on a peer with no admin: %s", &newcomer.stderr)
	}
	far.assistant("--join", near.peerd("invite", "newcomer", "--write", "shared/*")).create("three")
}

func TestMCPOutlivesItsTokenAndUndoesNoRevocation(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	a := n.assistant("--as", "a")
	a.create("one")
	var page httpapi.TokenPage
	if err := json.Unmarshal([]byte(n.peerd("token", "list", "--json")), &page); err != nil {
		t.Fatal(err)
	}
	n.peerd("token", "revoke", page.Tokens[slices.IndexFunc(page.Tokens, func(t peer.Token) bool { return t.Agent == "a" })].ID)
	a.create("two")
	n.peerd("revoke", "a", "--write", "shared/*")
	for _, client := range []*assistant{a, n.assistant("--as", "a")} {
		if err := client.holds(2); err == nil || !strings.Contains(err.Error(), "denied") {
			t.Errorf("after the revocation: %v", err)
		}
	}
}

// bearer sends a token, and perhaps an origin, with every request.
type bearer struct{ token, origin string }

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.Header.Set("Authorization", "Bearer "+b.token); b.origin != "" {
		r.Header.Set("Origin", b.origin)
	}
	return client.Transport.RoundTrip(r)
}

func TestMCPOverHTTPHasTheAPIsGate(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	url := n.api.URL + "/mcp?namespace=team"
	for b, want := range map[bearer]int{{"", ""}: http.StatusUnauthorized, {n.api.Token, "https://other.invalid"}: http.StatusForbidden} {
		res, err := (&http.Client{Transport: b}).Post(url, "application/json", strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		if res.Body.Close(); res.StatusCode != want {
			t.Errorf("origin %q got %s, want %d", b.origin, res.Status, want)
		}
	}
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer{token: n.api.Token}}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	(&assistant{t: t, ClientSession: session}).create("x")
	if err := n.assistant("--as", "a", "--namespace", "team").holds(1); err != nil {
		t.Error(err)
	}
}
