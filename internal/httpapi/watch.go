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
	op := operation("GET /api/watch", "Stream changes, as server-sent events or over a WebSocket")
	op.Description = "The events are ready, change and error. Their data are a Ready, a Change and a Problem."
	op.Responses = map[string]*huma.Response{"200": {
		Description: "Server-sent events",
		Content:     map[string]*huma.MediaType{"text/event-stream": {Schema: &huma.Schema{Type: huma.TypeString}}},
	}}
	huma.Register(a.huma, op, func(ctx context.Context, in *watchQuery) (*huma.StreamResponse, error) {
		watcher, err := actor(ctx).Watch(ctx, in.Namespace, cmp.Or(in.LastEventID, in.Cursor))
		if err != nil {
			return nil, a.problem(err)
		}
		return &huma.StreamResponse{Body: func(c huma.Context) {
			r, w := humago.Unwrap(c)
			a.stream(w, r, watcher)
		}}, nil
	})
	if a.describes {
		op.Responses["101"] = socketReply(a.huma.OpenAPI().Components.Schemas)
	}
}

func (a *api) stream(w http.ResponseWriter, r *http.Request, watcher *peer.Watcher) {
	if !a.streams.TryAcquire(1) {
		a.refuse(w, errStreams)
		return
	}
	defer a.streams.Release(1)
	if wantsSocket(r) {
		a.streamToSocket(w, r, watcher)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	a.relay(r.Context(), watcher, eventStream{bufio.NewWriter(w), http.NewResponseController(w)})
}

// outlet carries a watch to one client. Any error means that the client is gone.
type outlet interface {
	// send may hold an event back until flush.
	send(event, cursor string, data any) error
	flush() error
	// beat tells the client that a quiet stream is alive.
	beat() error
}

// relay sends changes until the client leaves or the watch fails.
func (a *api) relay(ctx context.Context, watcher *peer.Watcher, out outlet) {
	ctx, release := a.untilStop(ctx)
	defer release()
	err := out.send(EventReady, watcher.Cursor(), Ready{watcher.Cursor()})
	for err == nil && (watcher.Buffered() || out.flush() == nil) {
		quiet, cancel := context.WithTimeout(ctx, heartbeat)
		change, failure := watcher.Next(quiet)
		cancel()
		switch {
		case failure == nil:
			err = out.send(EventChange, watcher.Cursor(), change)
		case errors.Is(failure, context.DeadlineExceeded):
			err = out.beat()
		default:
			_ = cmp.Or(out.send(EventError, watcher.Cursor(), a.problem(cmp.Or(context.Cause(ctx), failure))), out.flush())
			return
		}
	}
}

// eventStream is an outlet of server-sent events.
type eventStream struct {
	out   *bufio.Writer // It keeps the first error for flush.
	reply *http.ResponseController
}

func (s eventStream) send(event, cursor string, data any) error {
	fmt.Fprintf(s.out, "event: %s\nid: %s\ndata: ", event, cursor)
	return cmp.Or(encode(s.out, data), s.out.WriteByte('\n'))
}

func (s eventStream) flush() error { return cmp.Or(s.out.Flush(), s.reply.Flush()) }

func (s eventStream) beat() error {
	_, err := s.out.WriteString(":\n\n")
	return err
}
