package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/mcpserver"
	"github.com/factmesh/factmesh/peer"
)

type actorKey struct{}

// actor returns the agent that the gate let in.
func actor(ctx context.Context) *peer.Agent { return ctx.Value(actorKey{}).(*peer.Agent) }

// gate stands before every route under /api/, MCP and the metrics, so that none can
// forget the token.
func (a *api) gate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if strings.HasPrefix(r.URL.Path, "/api/") || r.URL.Path == mcpserver.Path || r.URL.Path == metricsPath {
			as, err := a.admit(r)
			ctx := r.Context()
			if err == nil {
				ctx, err = reasoned(r)
			}
			if err != nil {
				a.refuse(w, err)
				return
			}
			r = r.WithContext(context.WithValue(ctx, actorKey{}, as))
			r.Body = http.MaxBytesReader(w, r.Body, limits.RequestBytes)
		}
		next.ServeHTTP(w, r)
	})
}

// admit looks at nothing else in a request until it knows who sent it.
func (a *api) admit(r *http.Request) (*peer.Agent, error) {
	// The standard check passes every GET, but reads are private here.
	var origins http.CrossOriginProtection
	if origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, Header: r.Header}) != nil {
		return nil, errOrigin
	}
	token, ok := bearer(r)
	if !ok {
		return nil, errNoToken
	}
	as, err := a.peer.Authenticate(token)
	if err != nil {
		return nil, err
	}
	if r.ContentLength > limits.RequestBytes {
		return nil, errBodySize
	}
	if as, err = viewing(r, as); err != nil {
		return nil, err
	}
	return as, checkQuery(r.URL.RawQuery)
}

func bearer(r *http.Request) (token string, ok bool) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token), true
	}
	return offeredToken(r)
}

// checkQuery refuses what would otherwise be dropped without a word, and so
// widen a filter.
func checkQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return crdt.Invalid("query", "is malformed (%v): percent-encode each value", err)
	}
	for name, values := range query {
		switch {
		case len(values) > 1:
			return crdt.Invalid(brief(name), "is given %d times, and may be given once", len(values))
		case !utf8.ValidString(values[0]):
			return crdt.Invalid(brief(name), "is not valid UTF-8")
		}
	}
	return nil
}

// Acting is part of every body.
type Acting struct {
	AgentID string `json:"agent_id,omitempty" doc:"If given, it must be the name or key of the token's agent."`
}

func (in Acting) actsAs(as *peer.Agent) error {
	if in.AgentID == "" || crdt.Normalize(in.AgentID) == as.Name() || in.AgentID == as.Key().String() {
		return nil
	}
	return fmt.Errorf("%w: agent_id is %q, but the token acts as %q; use that agent's own token", acl.ErrDenied, brief(in.AgentID), as.Name())
}

// noRoute is the pattern that matches when no other does.
const noRoute = "/"

// unrouted answers as the mux would, but with a problem.
func (a *api) unrouted(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != noRoute {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		a.refuse(w, fmt.Errorf("%w %q; /openapi.json lists those there are", errNoRoute, brief(r.URL.Path)))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	a.refuse(w, fmt.Errorf("%w: use %s", errMethod, strings.Join(allowed, " or ")))
}
