package httpapi

import (
	"context"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) historyRoutes() {
	get(a, "/api/events", "List the audit trail", listEvents)
	post(a, "/api/undo", "Cancel one of the agent's own operations", undoing((*peer.Agent).Undo))
	post(a, "/api/redo", "Bring back an operation that was undone", undoing((*peer.Agent).Redo))
}

type eventQuery struct {
	Namespace string    `query:"namespace" doc:"A namespace or a pattern. Without it, changes of rights are included."`
	Subject   string    `query:"subject" doc:"Needs one exact namespace."`
	Predicate string    `query:"predicate" doc:"Needs one exact namespace."`
	Agent     string    `query:"agent" doc:"An author's name or key."`
	Since     time.Time `query:"since"`
	Until     time.Time `query:"until"`
	Void      bool      `query:"void" doc:"Only the writes that have no effect."`
	Reverse   bool      `query:"reverse" doc:"The latest first."`
	Paging
}

func listEvents(ctx context.Context, as *peer.Agent, in *eventQuery) (peer.EventPage, error) {
	return as.Events(ctx, peer.EventQuery{
		Namespace: in.Namespace, Subject: in.Subject, Predicate: in.Predicate, Agent: in.Agent,
		Since: in.Since, Until: in.Until, Void: in.Void, Reverse: in.Reverse, Limit: in.Limit, Cursor: in.Cursor,
	})
}

// moment reads a time or an event's ID. Only the empty text is the zero Moment.
func moment(field, text string) (m peer.Moment, _ error) {
	if text == "" {
		return m, nil
	}
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil && !t.IsZero() {
		return peer.Moment{Time: t}, nil
	}
	if m.Event.UnmarshalText([]byte(text)) != nil || m.Event == (crdt.ID{}) {
		return m, crdt.Invalid(field, "is %q, and must be an event's ID or an RFC 3339 time, such as 2030-01-31T09:00:00Z", brief(text))
	}
	return m, nil
}

// UndoRequest is the body of POST /api/undo and /api/redo.
type UndoRequest struct {
	Acting
	ID        *crdt.ID `json:"id,omitempty" doc:"The operation; the agent's latest if left out."`
	Namespace string   `json:"namespace,omitempty" doc:"A namespace or a pattern to look in."`
}

func undoing(do func(*peer.Agent, context.Context, string, crdt.ID) (crdt.Result, error)) action[UndoRequest, crdt.Result] {
	return func(ctx context.Context, as *peer.Agent, in *UndoRequest) (crdt.Result, error) {
		var id crdt.ID
		if in.ID != nil {
			if id = *in.ID; id == (crdt.ID{}) { // It would mean the latest.
				return crdt.Result{}, crdt.Invalid("id", "is all zeros, which names no operation")
			}
		}
		return do(as, ctx, in.Namespace, id)
	}
}
