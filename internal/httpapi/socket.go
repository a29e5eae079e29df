package httpapi

import (
	"bytes"
	"context"
	"net/http"
	"reflect"
	"strings"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// JavaScript's WebSocket cannot set a header, and a URL ends up in logs. So it
// may offer two subprotocols: socketProtocol, and its token after tokenProtocol.
const (
	socketProtocol = "factmesh"
	tokenProtocol  = "bearer."
)

func wantsSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

func offeredToken(r *http.Request) (token string, ok bool) {
	for offer := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if token, ok = strings.CutPrefix(strings.TrimSpace(offer), tokenProtocol); ok {
			return token, true
		}
	}
	return "", false
}

func (a *api) streamToSocket(w http.ResponseWriter, r *http.Request, watcher *peer.Watcher) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols:       []string{socketProtocol},
		InsecureSkipVerify: true, // The gate has checked the origin.
	})
	if err != nil {
		return // Accept has answered.
	}
	defer conn.Close(websocket.StatusGoingAway, "")
	ctx := conn.CloseRead(r.Context())
	a.relay(ctx, watcher, socket{ctx, conn})
}

// socket is an outlet with one text message for each event.
type socket struct {
	ctx  context.Context
	conn *websocket.Conn
}

type socketMessage struct {
	Event string `json:"event"`
	Data  any    `json:"data"`
}

// socketReply describes each socketMessage for the OpenAPI document.
func socketReply(schemas huma.Registry) *huma.Response {
	message := func(event string, data reflect.Type) *huma.Schema {
		return &huma.Schema{Type: huma.TypeObject, Required: []string{"event", "data"}, Properties: map[string]*huma.Schema{
			"event": {Type: huma.TypeString, Const: event}, "data": schemas.Schema(data, true, ""),
		}}
	}
	return &huma.Response{Description: "A WebSocket, and each message on it", Content: map[string]*huma.MediaType{
		"application/json": {Schema: &huma.Schema{OneOf: []*huma.Schema{
			message(EventReady, reflect.TypeFor[Ready]()),
			message(EventChange, reflect.TypeFor[crdt.Change]()),
			message(EventError, reflect.TypeFor[Problem]()),
		}}},
	}}
}

func (s socket) send(event, _ string, data any) error {
	var message bytes.Buffer
	if err := encode(&message, socketMessage{event, data}); err != nil {
		return err
	}
	return s.conn.Write(s.ctx, websocket.MessageText, message.Bytes())
}

func (socket) flush() error { return nil }

func (s socket) beat() error {
	ctx, cancel := context.WithTimeout(s.ctx, limits.ReplyPieceWait)
	defer cancel()
	return s.conn.Ping(ctx)
}
