package cli

import (
	"cmp"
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
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// link is a command's way to the API of its directory.
type link struct {
	url       string
	transport *http.Transport
	// stop ends the server, if it is this process's. It may be called twice.
	stop func() error
	// serving, if the process stands in for a daemon, is closed when that ends.
	serving chan struct{}
}

func newLink(url string, dial func(context.Context) (net.Conn, error), stop func() error) *link {
	connect := func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	return &link{url, &http.Transport{
		DialContext:           connect,
		DialTLSContext:        connect,
		ExpectContinueTimeout: math.MaxInt64, // Never send a body unasked.
		MaxIdleConnsPerHost:   limits.RelayedCalls,
		IdleConnTimeout:       limits.IdleWait / 2,
	}, stop, nil}
}

// gone reports whether the server has stopped.
func (l *link) gone(ctx context.Context) bool {
	conn, err := l.transport.DialContext(ctx, "", "")
	if err == nil {
		conn.Close()
	}
	return err != nil
}

// connect returns a.link, which it makes if there is none, or peer.ErrLocked if
// that is worth trying again.
func (a *app) connect(ctx context.Context) (_ *link, err error) {
	a.linking.Lock()
	defer a.linking.Unlock()
	if a.link == nil {
		a.link, err = a.reach(ctx)
	}
	return a.link, err
}

// reach goes by the locks, which end with their process, before it believes api.json.
func (a *app) reach(ctx context.Context) (*link, error) {
	if !daemonRuns(a.dir) {
		if p, err := a.open(ctx); err == nil {
			return a.host(p)
		} else if !errors.Is(err, peer.ErrLocked) {
			return nil, err
		}
	}
	endpoint, err := httpapi.ReadEndpoint(a.dir)
	if err != nil {
		return nil, peer.ErrLocked
	}
	return newLink(endpoint.URL, endpoint.Dial, func() error { return nil }), nil
}

// disconnect lets go of the directory. Another call takes it again. No other
// goroutine may be making calls.
func (a *app) disconnect() error { return a.drop(a.link) }

// drop is disconnect, unless another goroutine has replaced l already.
func (a *app) drop(l *link) error {
	a.linking.Lock()
	defer a.linking.Unlock()
	if l == nil || l != a.link {
		return nil
	}
	a.link = nil
	l.transport.CloseIdleConnections()
	return l.stop()
}

// open opens the directory offline, or for a stand-in where it last listened.
func (a *app) open(ctx context.Context) (*peer.Peer, error) {
	options := []peer.Option{a.embed, peer.Offline()}
	if a.lingers {
		options = []peer.Option{a.embed, peer.ListenAsBefore(), peer.Listen(a.listen...)}
	}
	p, err := peer.Open(ctx, a.dir, append(options, peer.MustExist())...)
	switch {
	case !errors.Is(err, peer.ErrNoPeer):
		return p, err
	case !a.mayFound || a.as != "" || daemonTried(a.dir):
		return nil, fmt.Errorf("%w (`peerd run` does either; --dir names another directory)", err)
	}
	if p, err = peer.Open(ctx, a.dir, append(options, peer.Name(cmp.Or(a.founder, defaultFounder)))...); err == nil {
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
	server := httpapi.ServeTLS(p, pipe, nil, a.tiers, slog.New(slog.DiscardHandler))
	return newLink(server.URL(), pipe.Dial, func() error { return errors.Join(server.Close(), p.Close()) }), nil
}

// closeOnline closes p. Writes that no other peer has confirmed are only worth a warning.
func closeOnline(p *peer.Peer, warn func(string)) error {
	err := p.Close()
	if errors.Is(err, peer.ErrNotHandedOver) {
		warn(err.Error())
		return nil
	}
	return err
}

// standIn serves p to other commands too, so that one that runs for long locks
// nobody out. It gives the directory up as soon as a daemon wants it.
func (a *app) standIn(p *peer.Peer) (*link, error) {
	ln, err := net.Listen("tcp", defaultAPI)
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	server := httpapi.ServeTLS(p, ln, nil, a.tiers, slog.New(slog.DiscardHandler))
	stopped := make(chan struct{})
	stop := sync.OnceValue(func() error {
		close(stopped)
		return errors.Join(server.Close(), closeOnline(p, func(message string) { a.warn("%s", message) }))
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
	l := newLink(server.URL(), server.Endpoint().Dial, stop)
	l.serving = stopped
	return l, nil
}
