package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) conflictRoutes() {
	post(a, "/api/facts/check", "Say what an operation would come to, and write nothing", check)
	get(a, "/api/conflicts", "List the open conflicts", listConflicts)
	post(a, "/api/conflicts/resolve", "Settle a slot by a value or a strategy", resolve)
	get(a, "/api/why", "Explain why a slot reads as it does", why)
	get(a, "/api/refusals", "List the writes that this peer refused as stale", listRefusals)
}

// CheckRequest is the body of POST /api/facts/check.
type CheckRequest struct {
	Namespace string `json:"namespace" minLength:"1"`
	Operation
}

func check(ctx context.Context, as *peer.Agent, in *CheckRequest) (crdt.Result, error) {
	op, err := in.Parse()
	if err != nil {
		return crdt.Result{}, err
	}
	return as.Preview(ctx, in.Namespace, op)
}

type conflictQuery struct {
	Namespace string `query:"namespace" doc:"A namespace or a pattern."`
	Subject   string `query:"subject"`
	Predicate string `query:"predicate"`
	Paging
}

func listConflicts(ctx context.Context, as *peer.Agent, in *conflictQuery) (peer.ConflictPage, error) {
	return as.Conflicts(ctx, peer.ConflictQuery{Namespace: in.Namespace, Subject: in.Subject, Predicate: in.Predicate, Limit: in.Limit, Cursor: in.Cursor})
}

// ResolveRequest is the body of POST /api/conflicts/resolve.
type ResolveRequest struct {
	Acting
	Namespace  string         `json:"namespace" minLength:"1"`
	Subject    string         `json:"subject" minLength:"1"`
	Predicate  string         `json:"predicate" minLength:"1"`
	Value      string         `json:"value,omitempty" doc:"The slot's one value. Give this or strategy."`
	Strategy   *crdt.Strategy `json:"strategy,omitempty" doc:"Picks among the claims, this once."`
	Confidence *float64       `json:"confidence,omitempty" minimum:"0" maximum:"1"`
	Reason     string         `json:"reason,omitempty"`
	// IfVersion is a pointer so that an empty one is refused, not ignored.
	IfVersion *crdt.Version `json:"if_version,omitempty" doc:"Refuse unless the slot is at this version."`
}

func resolve(ctx context.Context, as *peer.Agent, in *ResolveRequest) (crdt.Result, error) {
	if in.IfVersion != nil && *in.IfVersion == "" {
		return crdt.Result{}, crdt.Invalid("if_version", "is empty: pass one from a read, or leave it out")
	}
	return as.Resolve(ctx, in.Namespace, in.Subject, in.Predicate, crdt.Choice{
		Value: in.Value, Strategy: in.Strategy, Confidence: in.Confidence, Reason: in.Reason, IfVersion: *cmp.Or(in.IfVersion, new(crdt.Version)),
	})
}

type slotQuery struct {
	Namespace string `query:"namespace" required:"true"`
	Subject   string `query:"subject" required:"true"`
	Predicate string `query:"predicate" required:"true"`
}

func why(ctx context.Context, as *peer.Agent, in *slotQuery) (peer.Why, error) {
	return as.Why(ctx, in.Namespace, in.Subject, in.Predicate)
}

// RefusalPage is part of the record of refusals, latest first.
type RefusalPage struct {
	Refusals []peer.Refusal `json:"refusals"`
	Next     string         `json:"next,omitempty"`
}

func listRefusals(ctx context.Context, as *peer.Agent, in *scopeQuery) (out RefusalPage, err error) {
	if out.Refusals, err = as.Refusals(ctx, in.Namespace); err == nil {
		out.Refusals, out.Next, err = page(in.Paging, out.Refusals, func(f peer.Refusal) string { return fmt.Sprintf("%016x", math.MaxInt64-f.Number) })
	}
	return out, err
}
