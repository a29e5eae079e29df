package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// link is a command's way to the API of its directory.
type link struct {
	url       string
	transport *http.Transport
	// stop ends the server, if it is this process's. It may be called twice.
	stop func() error
}

func newLink(url string, dial func(context.Context) (net.Conn, error), stop func() error) *link {
	connect := func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	return &link{url, &http.Transport{
		DialContext:           connect,
		DialTLSContext:        connect,
		ExpectContinueTimeout: math.MaxInt64, // Never send a body unasked.
	}, stop}
}

// gone reports whether the server has stopped.
func (l *link) gone(ctx context.Context) bool {
	conn, err := l.transport.DialContext(ctx, "", "")
	if err == nil {
		conn.Close()
	}
	return err != nil
}

// connect sets a.link, or returns peer.ErrLocked if that is worth trying again.
// It goes by the locks, which end with their process, before it believes api.json.
func (a *app) connect(ctx context.Context) error {
	if a.link != nil {
		return nil
	}
	if !daemonRuns(a.dir) {
		p, err := a.openOffline(ctx)
		if err == nil {
			a.link, err = a.host(p)
		}
		if !errors.Is(err, peer.ErrLocked) {
			return err
		}
	}
	endpoint, err := httpapi.ReadEndpoint(a.dir)
	if err != nil {
		return peer.ErrLocked
	}
	a.link = newLink(endpoint.URL, endpoint.Dial, func() error { return nil })
	return nil
}

// disconnect lets go of the directory. Another call takes it again.
func (a *app) disconnect() error {
	l := a.link
	if l == nil {
		return nil
	}
	a.link = nil
	l.transport.CloseIdleConnections()
	return l.stop()
}

func (a *app) openOffline(ctx context.Context) (*peer.Peer, error) {
	p, err := peer.Open(ctx, a.dir, peer.Offline(), peer.MustExist())
	switch {
	case !errors.Is(err, peer.ErrNoPeer):
		return p, err
	case !a.mayFound || a.as != "" || daemonTried(a.dir):
		return nil, fmt.Errorf("%w (`peerd run` does either; --dir names another directory)", err)
	}
	if p, err = peer.Open(ctx, a.dir, peer.Offline()); err == nil {
		a.warn("founded a new network in %s", a.dir)
	}
	return p, err
}

// host serves p to this command, and takes charge of closing it.
func (a *app) host(p *peer.Peer) (*link, error) {
	if err := httpapi.RemoveEndpoint(a.dir); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	if a.lingers {
		return a.standIn(p)
	}
	pipe := httpapi.NewPipe()
	server := httpapi.Serve(p, pipe, slog.New(slog.DiscardHandler))
	return newLink(server.URL(), pipe.Dial, func() error { return errors.Join(server.Close(), p.Close()) }), nil
}

// standIn serves p to other commands too, so that one that runs for long locks
// nobody out. It gives the directory up as soon as a daemon wants it.
func (a *app) standIn(p *peer.Peer) (*link, error) {
	ln, err := net.Listen("tcp", defaultAPI)
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	server := httpapi.Serve(p, ln, slog.New(slog.DiscardHandler))
	stopped := make(chan struct{})
	stop := sync.OnceValue(func() error {
		close(stopped)
		return errors.Join(server.Close(), p.Close())
	})
	if err := server.Publish(a.dir); err != nil {
		return nil, errors.Join(err, stop())
	}
	go func() {
		for !daemonRuns(a.dir) {
			select {
			case <-time.After(lockPoll):
			case <-stopped:
				return
			}
		}
		_ = stop() // disconnect reports it.
	}()
	return newLink(server.URL(), server.Endpoint().Dial, stop), nil
}
