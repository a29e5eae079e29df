package httpapi

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// shutdownGrace is how long Close lets requests finish.
const shutdownGrace = 5 * time.Second

// Server serves one peer's API.
type Server struct {
	http    http.Server
	stop    context.CancelFunc
	stopped chan error
	close   func() error
	secret  string

	mu       sync.Mutex // guards api.json, and what it is made from
	dir, url string
}

// Serve serves p on ln until Close, which does not close p.
func Serve(p *peer.Peer, ln net.Listener, logger *slog.Logger) *Server {
	s := &Server{secret: rand.Text(), stopped: make(chan error, 1), url: localURL(ln.Addr())}
	s.close = sync.OnceValue(s.shutDown)
	a := &api{peer: p, logger: logger, mux: http.NewServeMux(), publish: s.republish}
	a.stopping, s.stop = context.WithCancel(context.Background())
	a.mux.HandleFunc("GET "+proofPath, s.prove)
	s.http = http.Server{
		Handler:           a.handler(),
		MaxHeaderBytes:    limits.HeaderBytes,
		ReadHeaderTimeout: limits.HeaderWait,
		ReadTimeout:       limits.RequestWait,
		IdleTimeout:       limits.IdleWait,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	go func() { s.stopped <- s.http.Serve(netutil.LimitListener(impatientListener{ln}, limits.APIConnections)) }()
	return s
}

// URL returns where a client on this machine reaches the server.
func (s *Server) URL() string { return s.url }

func localURL(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: tcp.Port}
	}
	return "http://" + addr.String()
}

// Close removes api.json, ends the streams and lets other requests finish. It may
// be called again.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() error {
	err := s.unpublish()
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		err = errors.Join(err, s.http.Close())
	}
	if served := <-s.stopped; !errors.Is(served, http.ErrServerClosed) {
		err = errors.Join(err, served)
	}
	return err
}

// impatientListener drops a client that stops reading. A server's WriteTimeout
// bounds a whole reply instead, which would end every stream.
type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, limits.ReplyPieceBytes) {
		if err := c.SetWriteDeadline(time.Now().Add(limits.ReplyPieceWait)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
