package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"

	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

// features register the routes.
var features = []func(*api){
	(*api).factRoutes,
	(*api).conflictRoutes,
	(*api).historyRoutes,
	(*api).ruleRoutes,
	(*api).consistencyRoutes,
	(*api).importRoutes,
	(*api).recordRoutes,
	(*api).searchRoutes,
	(*api).memoryRoutes,
	(*api).watchRoutes,
	(*api).mcpRoutes,
	(*api).statusRoutes,
	(*api).dashboardRoutes,
	(*api).monitorRoutes,
	(*api).agentRoutes,
	(*api).tokenRoutes,
	(*api).accessRoutes,
	(*api).remedyRoutes,
}

// api is what routes share.
type api struct {
	peer   *peer.Peer
	bank   *memory.Bank
	logger *slog.Logger
	// mux takes routes that are not JSON. Those under /api/ need a token.
	mux  *http.ServeMux
	huma huma.API
	// describes is set in the copy that the OpenAPI document is made from.
	describes bool
	// stopping ends when the server begins to shut down.
	stopping context.Context
	// streams counts the open watches.
	streams *semaphore.Weighted
	// publish rewrites api.json.
	publish func() error
}

func (a *api) handler() http.Handler {
	a.register()
	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(a.described().huma.OpenAPI()) })
	a.mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		text, err := document()
		if err != nil {
			a.refuse(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/openapi+json")
		_, _ = w.Write(text) // It fails if the client has gone.
	})
	a.mux.HandleFunc(noRoute, a.unrouted)
	return a.gate(a.mux)
}

// described returns a copy with the schemas of bodies. Serving needs none of them, and
// they take megabytes, and a quarter of the time of a command that runs with no daemon.
func (a *api) described() *api {
	d := *a
	d.mux, d.describes = http.NewServeMux(), true
	d.register()
	makeExact(d.huma.OpenAPI())
	return &d
}

func (a *api) register() {
	config := huma.DefaultConfig("Factmesh", "1")
	config.CreateHooks = nil // They add $schema to every body.
	config.DocsPath = ""     // That page loads scripts from elsewhere.
	config.SchemasPath, config.OpenAPIPath = "", ""
	config.RejectUnknownQueryParameters = true
	config.Formats = map[string]huma.Format{"application/json": {Marshal: encode}, "json": {Marshal: encode}}
	config.Transformers = []huma.Transformer{restate}
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[Problem]())
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}

	a.huma = humago.New(a.mux, config)
	for _, register := range features {
		register(a)
	}
}

// action answers one request, as the agent that its token names.
type action[In, Out any] func(ctx context.Context, as *peer.Agent, in *In) (Out, error)

// none is the input of a route without parameters, or the reply of one with
// nothing to say.
type none struct{}

// operation describes the route at pattern, as in "GET /api/facts".
func operation(pattern, summary string) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	return huma.Operation{Method: method, Path: path, Summary: summary, OperationID: huma.GenerateOperationID(method, path, none{})}
}

type reply struct{ Body any }

// content describes a JSON body of type t. name is for a type that has none.
func (a *api) content(t reflect.Type, name string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: a.huma.OpenAPI().Components.Schemas.Schema(t, true, name)}}
}

// route registers a route without a body. In has huma's query and path tags.
func route[In, Out any](a *api, pattern, summary string, do action[In, Out]) {
	op := operation(pattern, summary)
	if a.describes {
		op.Responses = map[string]*huma.Response{"200": {Content: a.content(reflect.TypeFor[Out](), op.OperationID+"Response")}}
	}
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*reply, error) {
		out, err := do(ctx, actor(ctx), in)
		if err != nil {
			return nil, a.problem(err)
		}
		return &reply{out}, nil
	})
}

// get is route for GET.
func get[In, Out any](a *api, path, summary string, do action[In, Out]) {
	route(a, "GET "+path, summary, do)
}

// post registers a route whose input is a JSON body, which embeds Acting. Schema
// tags on In only document it: values are checked by the library.
func post[In interface{ actsAs(*peer.Agent) error }, Out any](a *api, path, summary string, do action[In, Out]) {
	route(a, "POST "+path, summary, func(ctx context.Context, as *peer.Agent, body *unread) (out Out, err error) {
		var in In
		if err = decode(body.reader, &in); err == nil {
			err = in.actsAs(as)
		}
		if err != nil {
			return out, err
		}
		return do(ctx, as, &in)
	})
	if a.describes {
		a.huma.OpenAPI().Paths[path].Post.RequestBody = &huma.RequestBody{Required: true, Content: a.content(reflect.TypeFor[In](), "")}
	}
}

// unread takes a body past huma, which would parse it twice, replace bad UTF-8
// and echo it whole in an error.
type unread struct{ reader io.Reader }

func (u *unread) Resolve(ctx huma.Context) []error {
	u.reader = ctx.BodyReader()
	return nil
}

// untilStop returns a context for a call that may wait for long, which must not
// hold up a shutdown.
func (a *api) untilStop(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(a.stopping, func() { cancel(peer.ErrClosed) })
	return ctx, func() {
		detach()
		cancel(nil)
	}
}
