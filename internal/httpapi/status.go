package httpapi

import (
	"context"

	"github.com/factmesh/factmesh/peer"
)

func (a *api) statusRoutes() {
	get(a, "/api/status", "Report on this peer", func(ctx context.Context, as *peer.Agent, _ *none) (peer.Status, error) {
		return as.Status(ctx)
	})
}
