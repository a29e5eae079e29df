package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/internal/mesh"
	"github.com/factmesh/factmesh/peer"
)

const (
	defaultFounder = "admin"
	defaultAPI     = httpapi.DefaultAddr
	// reachableFlag is the advice for a peer that other machines cannot dial.
	reachableFlag = "--listen /ip4/0.0.0.0/tcp/4001"

	// lockPoll is the longest between two looks at a lock.
	lockPoll = 100 * time.Millisecond
)

type runFlags struct {
	name, api             string
	join, identity        string
	apiCert, apiKey       string
	listen, peers         []string
	noGossip, apiInsecure bool
	announce              []string
	relay, mdns           bool
	metrics, logFormat    string
	logLevel              slog.Level
}

// check refuses what peer.Open would only find out after founding a network.
func (f *runFlags) check() error {
	err := checkListen(f.listen)
	for _, addr := range f.announce {
		_, bad := mesh.ParseAnnounced(addr)
		err = cmp.Or(err, bad)
	}
	if f.logFormat != "text" && f.logFormat != "json" {
		return fmt.Errorf("--log-format is %q, and must be text or json", f.logFormat)
	}
	return err
}

func (f *runFlags) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.logLevel}
	if f.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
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
  peerd run --listen /ip4/0.0.0.0/tcp/4001 --listen /ip4/0.0.0.0/udp/4001/quic-v1 --relay
  peerd run --dir ./second --join "$(peerd invite writer --write 'facts/*')"`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			options := []peer.Option{peer.Name(f.name), peer.Listen(f.listen...), peer.Announce(f.announce...), peer.Connect(f.peers...)}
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
			if f.relay {
				options = append(options, peer.Relay())
			}
			if f.mdns {
				options = append(options, peer.MDNS())
			}
			if f.noGossip {
				options = append(options, peer.WithoutGossip())
			}
			return a.daemon(cmd.Context(), &f, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", defaultFounder, "`name` of the first agent, when founding a network")
	flags.StringArrayVar(&f.listen, "listen", nil, "`multiaddr` to listen on for peers, TCP or QUIC; repeats (default "+peer.DefaultListen+")")
	flags.StringArrayVar(&f.announce, "announce", nil, "`multiaddr` that reaches this peer from outside, such as a forwarded port; repeats")
	flags.BoolVar(&f.relay, "relay", false, "carry links between members that cannot dial each other")
	flags.BoolVar(&f.mdns, "mdns", false, "find members on the local networks that --listen covers")
	flags.StringVar(&f.metrics, "metrics", "", "`host:port` that serves /metrics, /healthz and /readyz with no token")
	flags.StringVar(&f.api, "api", defaultAPI, "`host:port` of the HTTP API; port 0 picks a free one")
	flags.StringVar(&f.apiCert, "api-cert", "", "serve the API over TLS, with the certificate chain in this PEM `file`")
	flags.StringVar(&f.apiKey, "api-key", "", "PEM `file` of that certificate's private key")
	flags.BoolVar(&f.apiInsecure, "api-insecure", false, "allow --api beyond loopback without TLS, where tokens and facts travel unencrypted")
	flags.StringVar(&f.join, "join", "", "join the network of this `ticket`; safe to repeat on later starts")
	flags.StringVar(&f.identity, "identity", "", "run as the agent in this `file` from agent export; - is standard input")
	flags.StringArrayVar(&f.peers, "peer", nil, "`multiaddr` of a member to keep a link to; repeats")
	flags.BoolVar(&f.noGossip, "no-gossip", false, "replicate by reconciliation alone")
	a.tierFlags(flags)
	flags.StringVar(&f.logFormat, "log-format", "text", "`format`: text or json")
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
		if _, err := mesh.ParseListen(addr); err != nil {
			return err
		}
	}
	return nil
}

// daemon returns nil when it is told to stop, even while it is still starting.
func (a *app) daemon(ctx context.Context, f *runFlags, options []peer.Option) error {
	logger := f.logger(a.Stderr)
	cert, err := loadCertificate(f)
	if err != nil {
		return err
	}
	claim, err := httpapi.Claim(ctx, a.dir)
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
	watch := func(*peer.Peer) {}
	if f.metrics != "" {
		ln, err := httpapi.Listen(f.metrics, true)
		if err != nil {
			return fmt.Errorf("%w: choose another with --metrics", err)
		}
		monitor := httpapi.ServeMonitor(ln, logger)
		defer monitor.Close()
		logger.Info("monitoring", "url", "http://"+ln.Addr().String())
		watch = monitor.Watch
	}

	var p *peer.Peer
	err = a.whileBusy(ctx, func() (err error) {
		p, err = peer.Open(ctx, a.dir, append(options, peer.WithLogger(logger), a.embed)...)
		return err
	})
	if err != nil {
		return unlessStopped(ctx, err)
	}
	server := httpapi.ServeTLS(p, ln, cert, a.tiers, logger)
	if err = server.Publish(a.dir); err == nil {
		watch(p)
		logger.Info("serving", "version", version(), "dir", a.dir, "api", server.URL(), "addrs", p.Addrs())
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
	ln, err := httpapi.Listen(f.api, f.apiCert != "" || f.apiInsecure)
	if errors.Is(err, httpapi.ErrExposed) {
		return nil, fmt.Errorf("%w, give --api-cert and --api-key, or add --api-insecure", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: choose another with --api", err)
	}
	return ln, nil
}

// daemonRuns reports whether a daemon has dir, or is waiting for it.
func daemonRuns(dir string) bool { return httpapi.Claimed(dir) }

// daemonTried reports whether `peerd run` was ever started on dir. If that left
// no peer, it may have been a join that failed, and nothing else should found one.
func daemonTried(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, httpapi.DaemonLock))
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
