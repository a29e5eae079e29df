package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

// Config describes a server. The zero value is a free port on loopback.
type Config struct {
	// Addr is the HOST:PORT to listen on.
	Addr string
	// Certificate, if set, serves the API over TLS.
	Certificate *tls.Certificate
	// Insecure allows an Addr beyond loopback without TLS, where tokens and
	// facts travel unencrypted.
	Insecure bool
	// Memory sets the tiers of the memory that is served.
	Memory memory.Config
	// Logger is told of requests that fail through no fault of the client.
	Logger *slog.Logger
}

// Server is a peer's API being served.
type Server struct {
	api   *httpapi.Server
	claim io.Closer
}

// Start serves p, and writes api.json in its directory as the daemon does. ctx
// bounds the start only. Close the server before the peer.
func Start(ctx context.Context, p *peer.Peer, cfg Config) (*Server, error) {
	if p.Dir() == "" {
		return nil, errors.New("the peer has no directory to hold api.json: give peer.Open one")
	}
	if err := cfg.Memory.Check(); err != nil {
		return nil, err
	}
	claim, err := httpapi.Claim(ctx, p.Dir())
	if err != nil {
		return nil, err
	}
	ln, err := httpapi.Listen(cmp.Or(cfg.Addr, httpapi.DefaultAddr), cfg.Certificate != nil || cfg.Insecure)
	if errors.Is(err, httpapi.ErrExposed) {
		err = fmt.Errorf("%w, or set Certificate or Insecure", err)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("serve the API: %w", err), claim.Close())
	}
	s := &Server{httpapi.ServeTLS(p, ln, cfg.Certificate, cfg.Memory, cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))), claim}
	if err := s.api.Publish(p.Dir()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// URL returns where a client on this machine reaches the API.
func (s *Server) URL() string { return s.api.URL() }

// Close removes api.json and lets requests finish. It leaves the peer open, and
// may be called again.
func (s *Server) Close() error { return errors.Join(s.api.Close(), s.claim.Close()) }
