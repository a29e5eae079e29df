package peer

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/search"
)

// Embedder turns texts into vectors. Package embeddings has one for any
// OpenAI-compatible endpoint. It is called from many goroutines.
type Embedder interface {
	// Embed returns one vector for each text. Writes wait for it, so it must
	// give up by itself on a model that does not answer.
	Embed(ctx context.Context, texts []string) ([]crdt.Vector, error)
}

// WithEmbedder gives a vector to every claim written on this peer without one,
// and to every query. The embedder is shown their text. If it fails the call goes
// on with words alone, and its result says TextOnly.
func WithEmbedder(e Embedder) Option { return func(o *options) { o.embedder = e } }

// embed returns a valid vector for each text, or else logs why not and returns nil.
func (p *Peer) embed(ctx context.Context, texts []string) []crdt.Vector {
	vectors, err := p.opts.embedder.Embed(ctx, texts)
	if err == nil && len(vectors) != len(texts) {
		err = fmt.Errorf("%d vectors came for %d texts", len(vectors), len(texts))
	}
	for i := range vectors {
		err = cmp.Or(err, vectors[i].Check())
	}
	if err == nil {
		p.embedFailing.Store(false)
		return vectors
	}
	if ctx.Err() == nil && !p.embedFailing.Swap(true) {
		p.opts.logger.Warn("embedding failed; writes and searches use words alone until it works again", "error", err)
	}
	return nil
}

func (p *Peer) embedQuery(ctx context.Context, text string) (_ *crdt.Vector, failed bool) {
	if p.opts.embedder == nil {
		return nil, false
	}
	if vectors := p.embed(ctx, []string{search.Clip(strings.TrimSpace(text))}); vectors != nil {
		return &vectors[0], false
	}
	return nil, true
}

// textOnly lists the claims in a batch that went without their vectors.
type textOnly []int

func (t textOnly) mark(results []crdt.Result) {
	for _, i := range t {
		if i < len(results) {
			results[i].TextOnly = true
		}
	}
}

// embedClaims gives a vector to each claim that lacks one. One that holds a
// credential is not shown to the embedder.
func (a *Agent) embedClaims(ctx context.Context, ns string, intents []crdt.Intent) (textOnly, error) {
	if a.peer.opts.embedder == nil {
		return nil, nil
	}
	// Every right implies this one. The commit checks the rest.
	if err := a.peer.replica.Authorize(a.actor.Caller(), acl.Read, ns); err != nil {
		return nil, err
	}
	var lacking textOnly
	var texts []string
	for i := range intents {
		if in := &intents[i]; in.Claims() && in.Credential == nil && (in.Extra == nil || in.Extra.Vector == nil) {
			if text := search.Passage(&in.Content); text != "" {
				lacking, texts = append(lacking, i), append(texts, text)
			}
		}
	}
	if len(texts) == 0 {
		return nil, nil
	}
	vectors := a.peer.embed(ctx, texts)
	if vectors == nil {
		return lacking, ctx.Err()
	}
	for n, i := range lacking {
		intents[i].Embed(&vectors[n])
	}
	size := 0
	for i := range intents {
		size += len(intents[i].Plaintext)
	}
	return nil, crdt.CheckSize("facts", size, limits.BatchBytes, "bytes with their vectors")
}
