package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/factmesh/factmesh/internal/limits"
)

// Holder is the way to whichever process has the directory open.
type Holder interface {
	// Post returns Handler's reply to a message. It may send it more than once.
	Post(ctx context.Context, message []byte) ([]byte, error)
	// Watch returns once it is watching the graph's namespace. From then until
	// ctx ends, it calls changed after each run of changes.
	Watch(ctx context.Context, changed func()) error
}

type relay struct {
	holder Holder
	server *mcp.Server
	slots  chan struct{}

	mu      sync.Mutex
	unwatch context.CancelFunc
}

// Relay serves one client on in and out, until ctx ends, or in ends and every
// call has been answered.
func Relay(ctx context.Context, holder Holder, in io.Reader, out io.Writer) error {
	r := &relay{holder: holder, slots: make(chan struct{}, limits.RelayedCalls)}
	defer r.watchWith(nil)
	options := mcp.ServerOptions{
		SubscribeHandler: r.subscribe,
		UnsubscribeHandler: func(_ context.Context, req *mcp.UnsubscribeRequest) error {
			if req.Params.URI == graphURI {
				r.watchWith(nil)
			}
			return nil
		},
	}
	r.server = newServer(options, func(tool) mcp.ToolHandler { return r.call }, r.read)
	return r.server.Run(ctx, &stdio{in: in, out: out})
}

func (r *relay) call(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	// The SDK's own type would take the structured result apart, and reorder it.
	var res struct {
		Content           []struct{ Text string }
		StructuredContent json.RawMessage
		IsError           bool
	}
	params := &mcp.CallToolParamsRaw{Name: req.Params.Name, Arguments: req.Params.Arguments, Meta: mcp.Meta{keyMeta: rand.Text()}}
	if err := r.ask(ctx, "tools/call", params, &res); err != nil {
		return failure(err), nil
	}
	out := &mcp.CallToolResult{IsError: res.IsError}
	if res.StructuredContent != nil {
		out.StructuredContent = res.StructuredContent
	}
	for _, part := range res.Content {
		out.Content = append(out.Content, &mcp.TextContent{Text: part.Text})
	}
	return out, nil
}

func (r *relay) read(ctx context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	res := new(mcp.ReadResourceResult)
	return res, r.ask(ctx, "resources/read", &mcp.ReadResourceParams{URI: req.Params.URI}, res)
}

func (r *relay) ask(ctx context.Context, method string, params, result any) error {
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	message, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	if err != nil {
		return err
	}
	if message, err = r.holder.Post(ctx, message); err != nil {
		return err
	}
	reply := struct {
		Result any
		Error  *jsonrpc.Error
	}{Result: result}
	if err = json.Unmarshal(message, &reply); err == nil && reply.Error != nil {
		return reply.Error
	}
	return err
}

func (r *relay) subscribe(_ context.Context, req *mcp.SubscribeRequest) error {
	if req.Params.URI != graphURI {
		return mcp.ResourceNotFoundError(req.Params.URI)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.watchWith(cancel)
	return r.holder.Watch(ctx, func() {
		_ = r.server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: graphURI}) // The client has gone.
	})
}

// watchWith ends the present watch, and keeps the way to end the next.
func (r *relay) watchWith(cancel context.CancelFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unwatch != nil {
		r.unwatch()
	}
	r.unwatch = cancel
}
