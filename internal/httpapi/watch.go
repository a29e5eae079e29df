package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/factmesh/factmesh/peer"
)

// The events of a watch stream.
const (
	// EventReady comes first. Its data is a Ready.
	EventReady = "ready"
	// EventChange has a crdt.Change.
	EventChange = "change"
	// EventError has a Problem, and ends the stream.
	EventError = "error"
)

// Ready says where a watch begins, so that it can resume before any change came.
type Ready struct {
	Cursor string `json:"cursor"`
}

// heartbeat is how often a quiet stream says that it is alive.
const heartbeat = 15 * time.Second

type watchQuery struct {
	Namespace   string `query:"namespace" default:"*" doc:"A namespace or a pattern."`
	Cursor      string `query:"cursor" doc:"Resume after this change; start means the whole history. From now if left out."`
	LastEventID string `header:"Last-Event-ID" doc:"Takes the place of cursor."`
}

func (a *api) watchRoutes() {
	op := operation("GET /api/watch", "Stream changes as server-sent events")
	op.Responses = map[string]*huma.Response{"200": {
		Description: "The events ready, change and error",
		Content:     map[string]*huma.MediaType{"text/event-stream": {Schema: &huma.Schema{Type: huma.TypeString}}},
	}}
	huma.Register(a.huma, op, func(ctx context.Context, in *watchQuery) (*huma.StreamResponse, error) {
		watcher, err := actor(ctx).Watch(ctx, in.Namespace, cmp.Or(in.LastEventID, in.Cursor))
		if err != nil {
			return nil, a.problem(err)
		}
		return &huma.StreamResponse{Body: func(c huma.Context) {
			_, w := humago.Unwrap(c)
			a.stream(ctx, w, watcher)
		}}, nil
	})
}

// stream relays changes until the client leaves or the watch fails.
func (a *api) stream(ctx context.Context, w http.ResponseWriter, watcher *peer.Watcher) {
	ctx, release := a.untilStop(ctx)
	defer release()
	w.Header().Set("Content-Type", "text/event-stream")
	out := bufio.NewWriter(w) // It keeps the first error for flush.
	flush := func() error { return cmp.Or(out.Flush(), http.NewResponseController(w).Flush()) }
	send := func(event string, data any) error {
		fmt.Fprintf(out, "event: %s\nid: %s\ndata: ", event, watcher.Cursor())
		return cmp.Or(encode(out, data), out.WriteByte('\n'))
	}

	err := send(EventReady, Ready{watcher.Cursor()})
	for err == nil && (watcher.Buffered() || flush() == nil) {
		quiet, cancel := context.WithTimeout(ctx, heartbeat)
		change, failure := watcher.Next(quiet)
		cancel()
		switch {
		case failure == nil:
			err = send(EventChange, change)
		case errors.Is(failure, context.DeadlineExceeded):
			_, err = out.WriteString(":\n\n")
		default:
			_ = cmp.Or(send(EventError, a.problem(cmp.Or(context.Cause(ctx), failure))), flush())
			return
		}
	}
}
