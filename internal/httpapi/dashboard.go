package httpapi

import (
	"context"
	"fmt"
	"net/http"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/internal/dashboard"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) dashboardRoutes() {
	a.mux.Handle("GET "+dashboard.Path, dashboard.Handler())
	get(a, "/api/activity", "List how much each agent has written", listActivity)
}

// viewAsHeader names the agent whose view an admin asks for.
const viewAsHeader = "Factmesh-View-As"

// viewing returns whom a request by as reads as.
func viewing(r *http.Request, as *peer.Agent) (*peer.Agent, error) {
	switch who := r.Header.Get(viewAsHeader); {
	case who == "":
		return as, nil
	case r.Method != http.MethodGet:
		return nil, fmt.Errorf("%w: %s is for GET only", acl.ErrDenied, viewAsHeader)
	default:
		return as.ViewAs(r.Context(), who)
	}
}

// ActivityPage is part of the list of agents that have written.
type ActivityPage struct {
	Activity []peer.Activity `json:"activity"`
	Next     string          `json:"next,omitempty"`
}

func listActivity(ctx context.Context, as *peer.Agent, in *Paging) (out ActivityPage, err error) {
	if out.Activity, err = as.Activity(ctx); err == nil {
		out.Activity, out.Next, err = page(*in, out.Activity, func(a peer.Activity) string { return a.Agent + "\x00" + a.Key.String() })
	}
	return out, err
}
