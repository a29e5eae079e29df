package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/factmesh/factmesh/internal/durable"
)

const (
	// DefaultAddr is a free port on loopback.
	DefaultAddr = "127.0.0.1:0"
	// DaemonLock is held by whatever serves a directory for good: `peerd run`, from
	// before it has the directory, or a program that embeds the peer. It tells
	// commands to keep off, and a stand-in to give way.
	DaemonLock = "daemon.lock"
	// claimWait outlasts the commands that are only looking at DaemonLock.
	claimWait = time.Second
)

// ErrExposed refuses to serve the API beyond loopback.
var ErrExposed = errors.New("tokens would cross the network unencrypted")

// Listen binds addr, which must be on loopback unless anywhere is set.
func Listen(addr string, anywhere bool) (net.Listener, error) {
	tcp, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("the form is HOST:PORT, such as 127.0.0.1:7070: %w", err)
	}
	if !tcp.IP.IsLoopback() && !anywhere {
		return nil, fmt.Errorf("on %s %w: use 127.0.0.1:%d", addr, ErrExposed, tcp.Port)
	}
	return net.Listen("tcp", tcp.String())
}

// Claim takes dir's DaemonLock until the result is closed.
func Claim(ctx context.Context, dir string) (io.Closer, error) {
	if err := durable.MakeDir(dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, claimWait)
	defer cancel()
	lock := flock.New(filepath.Join(dir, DaemonLock), flock.SetPermissions(0o600))
	_, err := lock.TryLockContext(ctx, claimWait/100)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s is in use: a daemon is already running there; stop it, or use another directory", dir)
	}
	return lock, err
}

// Claimed reports whether a daemon has dir, or is waiting for it.
func Claimed(dir string) bool {
	lock := flock.New(filepath.Join(dir, DaemonLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
