package httpapi

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

const metricsPath = "/metrics"

var errStarting = errors.New("the peer is opening its log, or catching up after a join")

// probes answer for a peer that may not be open yet.
type probes struct {
	peer atomic.Pointer[peer.Peer]
	// metrics is made on first use, so that a command that serves itself does not pay.
	metrics func() http.Handler
}

func newProbes(mux *http.ServeMux) *probes {
	p := new(probes)
	p.metrics = sync.OnceValue(func() http.Handler {
		registry := prometheus.NewRegistry()
		registry.MustRegister(p.peer.Load().Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: limits.Scrapes, DisableCompression: true})
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { verdict(w, nil) })
	mux.HandleFunc("GET /readyz", p.once(func(w http.ResponseWriter, r *http.Request) { verdict(w, p.peer.Load().Ready(r.Context())) }))
	mux.HandleFunc("GET "+metricsPath, p.once(func(w http.ResponseWriter, r *http.Request) { p.metrics().ServeHTTP(w, r) }))
	return p
}

// once lets requests through once there is a peer.
func (p *probes) once(open http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if p.peer.Load() == nil {
			verdict(w, errStarting)
			return
		}
		open(w, r)
	}
}

func verdict(w http.ResponseWriter, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (a *api) monitorRoutes() { newProbes(a.mux).peer.Store(a.peer) }

// Monitor serves metrics, health and readiness, with no token and nothing else.
// It can start before the peer opens, so that a long start is not taken for a hang.
type Monitor struct {
	probes *probes
	http   *http.Server
}

// ServeMonitor serves on ln until Close.
func ServeMonitor(ln net.Listener, logger *slog.Logger) *Monitor {
	mux := http.NewServeMux()
	m := &Monitor{newProbes(mux), newHTTPServer(mux, logger)}
	go func() {
		if err := m.http.Serve(bounded(ln)); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("metrics are no longer served", "error", err)
		}
	}()
	return m
}

// Watch gives the monitor its peer. It is called once.
func (m *Monitor) Watch(p *peer.Peer) { m.probes.peer.Store(p) }

// Close stops at once.
func (m *Monitor) Close() error { return m.http.Close() }
