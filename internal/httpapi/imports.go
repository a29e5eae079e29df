package httpapi

import (
	"context"

	"github.com/factmesh/factmesh/peer"
)

func (a *api) importRoutes() {
	post(a, "/api/facts/import", "Make a batch, but for what the agent already claims", importFacts)
}

// ImportRequest is the body of POST /api/facts/import.
type ImportRequest struct {
	Acting
	Namespace string      `json:"namespace" minLength:"1"`
	Facts     []Operation `json:"facts" minItems:"1" nullable:"false"`
	DryRun    bool        `json:"dry_run,omitempty" doc:"Check and count, and write nothing."`
}

func importFacts(ctx context.Context, as *peer.Agent, in *ImportRequest) (peer.Imported, error) {
	ops, err := parseAll(as, in.Facts)
	if err != nil {
		return peer.Imported{}, err
	}
	return as.Import(ctx, in.Namespace, ops, in.DryRun)
}
