package httpapi

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

// shutdownGrace is how long Close lets requests finish.
const shutdownGrace = 5 * time.Second

// Server serves one peer's API.
type Server struct {
	http    *http.Server
	streams *semaphore.Weighted
	bank    *memory.Bank
	// stop asks what waits to end, and cut drops the sockets that did not.
	stop, cut           context.CancelFunc
	stopped             chan error
	close               func() error
	secret, fingerprint string

	mu       sync.Mutex // guards api.json, and what it is made from
	dir, url string
}

// Serve serves p on ln until Close, which does not close p.
func Serve(p *peer.Peer, ln net.Listener, logger *slog.Logger) *Server {
	return ServeTLS(p, ln, nil, memory.Config{}, logger)
}

// ServeTLS is Serve, over TLS unless cert is nil. tiers must have passed its Check.
func ServeTLS(p *peer.Peer, ln net.Listener, cert *tls.Certificate, tiers memory.Config, logger *slog.Logger) *Server {
	s := &Server{secret: rand.Text(), stopped: make(chan error, 1), streams: semaphore.NewWeighted(limits.APIWatches)}
	ln = bounded(ln)
	s.url = "http://" + localAddr(ln.Addr())
	if cert != nil {
		// HTTP/2 is not offered: its streams would get round the bound on connections.
		ln = tls.NewListener(ln, &tls.Config{Certificates: []tls.Certificate{*cert}})
		s.url, s.fingerprint = "https://"+localAddr(ln.Addr()), fingerprint(cert.Certificate[0])
	}
	s.close = sync.OnceValue(s.shutDown)
	tiers.Logger = logger
	s.bank, _ = memory.Open(p, tiers) // It fails only as Check does.
	a := &api{peer: p, bank: s.bank, logger: logger, mux: http.NewServeMux(), streams: s.streams, publish: s.republish}
	a.stopping, s.stop = context.WithCancel(context.Background())
	a.mux.HandleFunc("GET "+proofPath, s.prove)
	var serving context.Context
	serving, s.cut = context.WithCancel(context.Background())
	s.http = newHTTPServer(a.handler(), logger)
	s.http.BaseContext = func(net.Listener) context.Context { return serving }
	go func() { s.stopped <- s.http.Serve(ln) }()
	return s
}

func newHTTPServer(handler http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    limits.HeaderBytes,
		ReadHeaderTimeout: limits.HeaderWait,
		ReadTimeout:       limits.RequestWait,
		IdleTimeout:       limits.IdleWait,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

func bounded(ln net.Listener) net.Listener {
	return netutil.LimitListener(impatientListener{ln}, limits.APIConnections)
}

// URL returns where a client on this machine reaches the server.
func (s *Server) URL() string { return s.url }

func localAddr(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: tcp.Port}
	}
	return addr.String()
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
	// The server has let go of WebSockets, so it waits for none and closes none.
	_ = s.streams.Acquire(ctx, limits.APIWatches)
	s.cut()
	if served := <-s.stopped; !errors.Is(served, http.ErrServerClosed) {
		err = errors.Join(err, served)
	}
	return errors.Join(err, s.bank.Close())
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
