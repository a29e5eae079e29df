package embeddings

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
)

const (
	// patience bounds one request, and leaves time for a model to be loaded.
	patience = 10 * time.Second
	// rest is how long an endpoint that timed out is left alone, so that every
	// write does not wait for it in turn.
	rest = 30 * time.Second
)

// Client implements peer.Embedder.
type Client struct {
	url, model, key string
	http            http.Client
	restsUntil      atomic.Pointer[time.Time]
}

// New returns a client for a model. The endpoint is its full URL, the base that
// ends in /v1, or just the server's. The key, unless empty, is sent as a bearer token.
func New(endpoint, model, key string) (*Client, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, crdt.Invalid("embeddings URL", "must be like http://127.0.0.1:11434/v1")
	}
	if err := crdt.CheckLabel("embeddings model", model); err != nil {
		return nil, err
	}
	if u.Path = strings.TrimSuffix(u.Path, "/"); u.Path == "" {
		u.Path = "/v1"
	}
	u.Path = strings.TrimSuffix(u.Path, "/embeddings") + "/embeddings"
	c := &Client{url: u.String(), model: model, key: key}
	c.http.Timeout = patience
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// Embed returns a vector for each text.
func (c *Client) Embed(ctx context.Context, texts []string) (vectors []crdt.Vector, _ error) {
	if until := c.restsUntil.Load(); until != nil && time.Now().Before(*until) {
		return nil, errors.New("embeddings endpoint: it timed out a moment ago")
	}
	for chunk := range slices.Chunk(texts, limits.EmbedTexts) {
		some, err := c.request(ctx, chunk)
		if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() && ctx.Err() == nil {
			c.restsUntil.Store(new(time.Now().Add(rest)))
		}
		if err != nil {
			return nil, fmt.Errorf("embeddings endpoint: %w", err)
		}
		vectors = append(vectors, some...)
	}
	return vectors, nil
}

func (c *Client) request(ctx context.Context, texts []string) ([]crdt.Vector, error) {
	body, err := json.Marshal(map[string]any{"model": c.model, "input": texts})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The URL that it adds may hold a secret.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK { // Its body may repeat the texts, which are never logged.
		return nil, fmt.Errorf("it answered %d %s: check its URL, model and key", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return c.read(io.LimitReader(response.Body, limits.EmbedReplyBytes), len(texts))
}

func (c *Client) read(body io.Reader, asked int) ([]crdt.Vector, error) {
	var reply struct {
		Data []struct {
			Index     *int
			Embedding []float32
		}
	}
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("its reply is not a list of embeddings: %w", err)
	}
	if len(reply.Data) != asked {
		return nil, fmt.Errorf("it gave %d embeddings for %d texts", len(reply.Data), asked)
	}
	vectors := make([]crdt.Vector, asked)
	for i, item := range reply.Data {
		if item.Index != nil {
			i = *item.Index
		}
		if i < 0 || i >= asked || vectors[i].Model != "" {
			return nil, fmt.Errorf("its reply has the index %d out of range or twice", i)
		}
		vectors[i] = crdt.Vector{Model: c.model, Values: slices.Clone(item.Embedding)}
	}
	return vectors, nil
}
