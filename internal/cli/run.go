package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/multiformats/go-multiaddr"
	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/durable"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

const (
	defaultFounder = "admin"
	defaultAPI     = "127.0.0.1:0"
	// reachableFlag is the advice for a peer that other machines cannot dial.
	reachableFlag = "--listen /ip4/0.0.0.0/tcp/4001"

	// daemonLock is held by `peerd run` from before it has the directory. It
	// tells commands to keep off, and a stand-in to give way.
	daemonLock = "daemon.lock"
	// lockPoll is the longest between two looks at a lock.
	lockPoll = 100 * time.Millisecond
	// claimWait outlasts the commands that are only looking at daemonLock.
	claimWait = time.Second
)

type runFlags struct {
	name, api             string
	join, identity        string
	apiCert, apiKey       string
	listen, peers         []string
	noGossip, apiInsecure bool
	logLevel              slog.Level
}

func runCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long: `Run the daemon, which syncs with other peers and serves the HTTP API.

In an empty directory it founds a network, unless told to join one. Once it serves,
it writes api.json there, with the API's URL and a token. SIGTERM stops it cleanly.`,
		Example: `  peerd run --listen /ip4/0.0.0.0/tcp/4001 --api 127.0.0.1:7070
  peerd run --dir ./second --join "$(peerd invite writer --write 'facts/*')"`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkListen(f.listen); err != nil {
				return err
			}
			options := []peer.Option{peer.Name(f.name), peer.Listen(f.listen...), peer.Connect(f.peers...)}
			if cmd.Flags().Changed("join") { // An empty ticket must not found a network.
				options = append(options, peer.Join(f.join))
			}
			if cmd.Flags().Changed("identity") {
				id, err := a.readIdentity(cmd.Context(), f.identity)
				if err != nil {
					return fmt.Errorf("--identity: %w", err)
				}
				options = append(options, peer.As(id))
			}
			if f.noGossip {
				options = append(options, peer.WithoutGossip())
			}
			return a.daemon(cmd.Context(), &f, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", defaultFounder, "`name` of the first agent, when founding a network")
	flags.StringArrayVar(&f.listen, "listen", nil, "`multiaddr` to listen on for peers; repeats (default "+peer.DefaultListen+")")
	flags.StringVar(&f.api, "api", defaultAPI, "`host:port` of the HTTP API; port 0 picks a free one")
	flags.StringVar(&f.apiCert, "api-cert", "", "serve the API over TLS, with the certificate chain in this PEM `file`")
	flags.StringVar(&f.apiKey, "api-key", "", "PEM `file` of that certificate's private key")
	flags.BoolVar(&f.apiInsecure, "api-insecure", false, "allow --api beyond loopback without TLS, where tokens and facts travel unencrypted")
	flags.StringVar(&f.join, "join", "", "join the network of this `ticket`; safe to repeat on later starts")
	flags.StringVar(&f.identity, "identity", "", "run as the agent in this `file` from agent export; - is standard input")
	flags.StringArrayVar(&f.peers, "peer", nil, "`multiaddr` of a member to keep a link to; repeats")
	flags.BoolVar(&f.noGossip, "no-gossip", false, "replicate by reconciliation alone")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "`level`: debug, info, warn or error")
	return cmd
}

func (a *app) readIdentity(ctx context.Context, path string) (peer.Identity, error) {
	text, err := a.readObject(ctx, path)
	if err != nil {
		return peer.Identity{}, err
	}
	return peer.ParseIdentity([]byte(text))
}

// checkListen finds what peer.Open would only after founding a network.
func checkListen(addrs []string) error {
	for _, addr := range addrs {
		if _, err := multiaddr.NewMultiaddr(addr); err != nil {
			return fmt.Errorf("%w: the form is %s", err, reachableFlag)
		}
	}
	return nil
}

// daemon returns nil when it is told to stop, even while it is still starting.
func (a *app) daemon(ctx context.Context, f *runFlags, options []peer.Option) error {
	logger := slog.New(slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{Level: f.logLevel}))
	cert, err := loadCertificate(f)
	if err != nil {
		return err
	}
	claim, err := claimDaemon(ctx, a.dir)
	if err != nil {
		return err
	}
	defer claim.Close()
	// The port comes first, so that a bad one founds nothing and uses no ticket.
	ln, err := listenAPI(f)
	if err != nil {
		return err
	}
	defer ln.Close()

	var p *peer.Peer
	err = a.whileBusy(ctx, func() (err error) {
		p, err = peer.Open(ctx, a.dir, append(options, peer.WithLogger(logger))...)
		return err
	})
	if err != nil {
		return unlessStopped(ctx, err)
	}
	server := httpapi.ServeTLS(p, ln, cert, logger)
	if err = server.Publish(a.dir); err == nil {
		logger.Info("serving", "dir", a.dir, "api", server.URL(), "addrs", p.Addrs())
		<-ctx.Done()
		logger.Info("stopping")
	}
	return errors.Join(err, server.Close(), closeOnline(p, func(message string) { logger.Warn(message) }))
}

// unlessStopped is for commands whose normal end is a signal.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// loadCertificate returns nil if the API is not to use TLS.
func loadCertificate(f *runFlags) (*tls.Certificate, error) {
	switch {
	case f.apiCert == "" && f.apiKey == "":
		return nil, nil
	case f.apiCert == "" || f.apiKey == "":
		return nil, errors.New("TLS needs both --api-cert and --api-key")
	}
	cert, err := tls.LoadX509KeyPair(f.apiCert, f.apiKey)
	if err != nil {
		return nil, fmt.Errorf("--api-cert and --api-key take a certificate and its key, as PEM files: %w", err)
	}
	return &cert, nil
}

func listenAPI(f *runFlags) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", f.api)
	if err != nil {
		return nil, fmt.Errorf("--api takes HOST:PORT, such as 127.0.0.1:7070: %w", err)
	}
	if !addr.IP.IsLoopback() && f.apiCert == "" && !f.apiInsecure {
		return nil, fmt.Errorf("--api %s would send tokens over the network unencrypted: use 127.0.0.1:%d, give --api-cert and --api-key, or add --api-insecure", f.api, addr.Port)
	}
	ln, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another with --api", err)
	}
	return ln, nil
}

func claimDaemon(ctx context.Context, dir string) (*flock.Flock, error) {
	if err := durable.MakeDir(dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, claimWait)
	defer cancel()
	lock := flock.New(filepath.Join(dir, daemonLock), flock.SetPermissions(0o600))
	_, err := lock.TryLockContext(ctx, claimWait/100)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s is in use: a daemon is already running there; stop it, or give another --dir", dir)
	}
	return lock, err
}

// daemonRuns reports whether `peerd run` has dir, or is waiting for it.
func daemonRuns(dir string) bool {
	lock := flock.New(filepath.Join(dir, daemonLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// daemonTried reports whether `peerd run` was ever started on dir. If that left
// no peer, it may have been a join that failed, and nothing else should found one.
func daemonTried(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, daemonLock))
	return err == nil
}

// needDaemon refuses what cannot work offline. A stand-in will do.
func (a *app) needDaemon(ctx context.Context, what string) error {
	if daemonRuns(a.dir) {
		return nil
	}
	if endpoint, err := httpapi.ReadEndpoint(a.dir); err == nil {
		if conn, err := endpoint.Dial(ctx); err == nil {
			return conn.Close()
		}
	}
	return fmt.Errorf("%s needs other peers, and no daemon is running on %s: start one with `peerd run`", what, a.dir)
}
