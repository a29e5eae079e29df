package httpapi

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
)

func TestProbes(t *testing.T) {
	s := serve(t)
	ln := must(Listen(DefaultAddr, false))
	monitor := ServeMonitor(ln, slog.New(slog.DiscardHandler))
	defer monitor.Close()
	open := "http://" + ln.Addr().String()
	want := func(url string, status int, says string) {
		t.Helper()
		res := must(transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))))
		defer res.Body.Close()
		if body := string(must(io.ReadAll(res.Body))); res.StatusCode != status || !strings.Contains(body, says) {
			t.Errorf("%s: %s %.300q, want %d with %q", url, res.Status, body, status, says)
		}
	}
	want(open+"/healthz", http.StatusOK, "ok")
	want(open+"/readyz", http.StatusServiceUnavailable, "catching up")
	want(open+"/metrics", http.StatusServiceUnavailable, "catching up")

	monitor.Watch(s.peer)
	want(open+"/metrics", http.StatusOK, "\nfactmesh_ready 1\n")
	want(open+"/api/status", http.StatusNotFound, "")
	want(s.server.URL()+"/metrics", http.StatusUnauthorized, "Bearer")
	if got := string(s.ok("GET /metrics", nil)); !strings.Contains(got, "\nfactmesh_ready 1\n") {
		t.Errorf("with a token: %s", got)
	}
	for _, base := range []string{open, s.server.URL()} {
		want(base+"/readyz", http.StatusOK, "ok")
	}

	if err := s.peer.Close(); err != nil {
		t.Fatal(err)
	}
	for _, base := range []string{open, s.server.URL()} {
		want(base+"/healthz", http.StatusOK, "ok")
		want(base+"/readyz", http.StatusServiceUnavailable, "closed")
	}
}
