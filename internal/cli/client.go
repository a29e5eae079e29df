package cli

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// request is one call to the API.
type request struct {
	method, path string
	query        url.Values
	body         any
	// keyed is set if the body makes the request safe to send again, whatever
	// became of it. The reply is then read whole before it counts.
	keyed bool
	// token, if set, saves reading the agent's from the directory.
	token string
}

// get takes the query as names and values in turn, and leaves out empty values.
func get(path string, query ...string) request {
	r := request{method: http.MethodGet, path: path, query: url.Values{}}
	for i := 0; i < len(query); i += 2 {
		if query[i+1] != "" {
			r.query.Set(query[i], query[i+1])
		}
	}
	return r
}

// when adds a time to the query, unless it is zero.
func (r request) when(name string, t time.Time) request {
	if !t.IsZero() {
		r.query.Set(name, t.Format(time.RFC3339Nano))
	}
	return r
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

// send returns the body of the reply to r, or an *httpapi.Problem. While the
// directory changes hands it tries again, but never what it might write twice.
func (a *app) send(ctx context.Context, r request) (reply io.ReadCloser, err error) {
	var body []byte
	if r.body != nil {
		if body, err = httpapi.EncodeRequest(r.body); err != nil {
			return nil, err
		}
	}
	err = a.whileBusy(ctx, func() error {
		l, err := a.connect(ctx)
		if err != nil {
			return err
		}
		if reply, err = a.sendOnce(ctx, l, r, body); errors.Is(err, peer.ErrLocked) {
			if ctx.Err() != nil { // The link is not to blame, and others may be using it.
				return context.Cause(ctx)
			}
			if err := a.drop(l); err != nil {
				return err
			}
		}
		return err
	})
	return reply, err
}

// sendOnce returns peer.ErrLocked if the server is gone and r can be sent again.
func (a *app) sendOnce(ctx context.Context, l *link, r request, body []byte) (io.ReadCloser, error) {
	if r.token == "" {
		var err error
		if r.token, err = peer.LocalToken(a.dir, a.as); err != nil {
			return nil, err
		}
	}
	// A body is held back until the server asks for it. Until then it has done
	// nothing, and from then on it finishes the request even if it is stopping.
	var begun atomic.Bool
	begun.Store(r.method != http.MethodGet && body == nil)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got100Continue: func() { begun.Store(true) }})
	req, err := http.NewRequestWithContext(traced, r.method, l.url+r.path+"?"+r.query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+r.token)
	if a.readReason != "" {
		req.Header.Set(httpapi.ReasonHeader, url.PathEscape(a.readReason))
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream") // MCP insists on both.
	}
	if body != nil && !r.keyed {
		req.Header.Set("Expect", "100-continue")
	}
	res, err := l.transport.RoundTrip(req)
	if err == nil && r.keyed {
		var whole []byte
		whole, err = io.ReadAll(res.Body)
		res.Body.Close()
		res.Body = io.NopCloser(bytes.NewReader(whole))
	}
	switch {
	case err == nil && res.StatusCode == http.StatusOK:
		return res.Body, nil
	case err == nil:
		defer res.Body.Close()
		return nil, readProblem(res)
	case r.keyed || errors.Is(err, httpapi.ErrNotServing):
		return nil, peer.ErrLocked
	case begun.Load():
		return nil, fmt.Errorf("no reply came (%w), so the change may or may not have been made: check before repeating it", err)
	case l.gone(ctx):
		return nil, peer.ErrLocked
	}
	return nil, fmt.Errorf("the server dropped the request, and changed nothing: %w", err)
}

func readProblem(res *http.Response) error {
	problem := new(httpapi.Problem)
	switch err := json.UnmarshalRead(res.Body, problem); {
	case err != nil:
		return fmt.Errorf("the request was refused: %s", res.Status)
	case problem.Code == httpapi.CodeClosed:
		return peer.ErrLocked
	}
	return problem
}

// whileBusy repeats try for as long as it returns peer.ErrLocked, up to --lock-wait.
func (a *app) whileBusy(ctx context.Context, try func() error) error {
	start, told := time.Now(), !a.interactive()
	for {
		if err := try(); !errors.Is(err, peer.ErrLocked) {
			return err
		}
		waited := time.Since(start)
		if waited >= a.lockWait {
			return fmt.Errorf("%s is in use by a process that did not answer in %v: stop it, or raise --lock-wait", a.dir, a.lockWait)
		}
		if !told && waited > 2*time.Second {
			a.warn("waiting for the process that has %s open", a.dir)
			told = true
		}
		select {
		case <-time.After(min(5*time.Millisecond+waited/10, lockPoll)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// fetch returns the whole reply to r.
func (a *app) fetch(ctx context.Context, r request) ([]byte, error) {
	body, err := a.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	raw, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("the request succeeded, but its reply was cut short: %w", err)
	}
	return raw, nil
}

// call returns the reply to r, decoded and as it came.
func call[T any](ctx context.Context, a *app, r request) (reply T, raw []byte, err error) {
	if raw, err = a.fetch(ctx, r); err == nil {
		err = json.Unmarshal(raw, &reply, lenient)
	}
	return reply, raw, err
}

// lenient reads any metadata that a Go program could have stored.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// show prints the reply to r: by text, or as it came with --json.
func show[T any](ctx context.Context, a *app, r request, text func(T)) error {
	raw, err := a.fetch(ctx, r)
	if err != nil {
		return err
	}
	return render(a, raw, text)
}

func render[T any](a *app, raw []byte, text func(T)) error {
	if a.json {
		a.printJSON(raw)
		return nil
	}
	var reply T
	if err := json.Unmarshal(raw, &reply, lenient); err != nil {
		return err
	}
	text(reply)
	return nil
}
