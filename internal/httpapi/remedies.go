package httpapi

import (
	"context"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) remedyRoutes() {
	post(a, "/api/take-back", "Void what an agent wrote", takeBack)
	post(a, "/api/reissue", "Make void operations anew", reissue)
	post(a, "/api/erase", "Destroy content on every peer", erase)
}

// TakeBackRequest is the body of POST /api/take-back.
type TakeBackRequest struct {
	Naming
	// Namespace is a pointer so that an empty one is refused, not taken for all.
	Namespace *string   `json:"namespace,omitempty" doc:"A namespace or a pattern; all if left out."`
	Since     time.Time `json:"since,omitzero" doc:"By the agent's own clock."`
	FromEvent crdt.ID   `json:"from_event,omitzero" doc:"This event's batch and all that it had not seen, whatever the agent's clock said."`
	DryRun    bool      `json:"dry_run,omitempty"`
}

func takeBack(ctx context.Context, as *peer.Agent, in *TakeBackRequest) (peer.TakenBack, error) {
	opts := peer.TakeBackOptions{Since: peer.Moment{Time: in.Since, Event: in.FromEvent}, DryRun: in.DryRun}
	if in.Namespace != nil {
		if opts.Namespace = *in.Namespace; opts.Namespace == "" {
			return peer.TakenBack{}, crdt.Invalid("namespace", "is empty: leave it out to mean all")
		}
	}
	return as.TakeBack(ctx, in.Agent, opts)
}

// ReissueRequest is the body of POST /api/reissue.
type ReissueRequest struct {
	Acting
	IDs []crdt.ID `json:"ids" minItems:"1" nullable:"false" doc:"Void operations of one namespace."`
}

func reissue(ctx context.Context, as *peer.Agent, in *ReissueRequest) (reply BatchReply, err error) {
	reply.Results, err = as.Reissue(ctx, in.IDs...)
	return reply, err
}

// EraseRequest is the body of POST /api/erase. It has one of Subject, All and
// Missing, so that no value left empty by accident widens it.
type EraseRequest struct {
	Acting
	Namespace string  `json:"namespace" minLength:"1"`
	Subject   *string `json:"subject,omitempty"`
	Predicate *string `json:"predicate,omitempty" doc:"All of the subject's if left out."`
	All       bool    `json:"all,omitempty" doc:"Erase the whole namespace."`
	Missing   bool    `json:"missing,omitempty" doc:"Give up the writes that this peer cannot get or open."`
}

func erase(ctx context.Context, as *peer.Agent, in *EraseRequest) (peer.Erased, error) {
	slot := in.Subject != nil || in.Predicate != nil
	switch {
	case in.All && !in.Missing && !slot:
		return as.EraseNamespace(ctx, in.Namespace)
	case in.Missing && !in.All && !slot:
		return as.EraseMissing(ctx, in.Namespace)
	case in.All || in.Missing || in.Subject == nil:
		return peer.Erased{}, crdt.Invalid("subject", "or all or missing must be given, and only one of them")
	case in.Predicate == nil:
		return as.Erase(ctx, in.Namespace, *in.Subject, "")
	case *in.Predicate == "":
		return peer.Erased{}, crdt.Invalid("predicate", "is empty: leave it out to erase the whole subject")
	}
	return as.Erase(ctx, in.Namespace, *in.Subject, *in.Predicate)
}
