package serve_test

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/internal/cli"
	"github.com/factmesh/factmesh/peer"
	"github.com/factmesh/factmesh/serve"
)

func ExampleStart() {
	ctx := context.Background()
	p, err := peer.Open(ctx, "./memory")
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	server, err := serve.Start(ctx, p, serve.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	defer server.Close()
	// From here on, `peerd --dir ./memory status` works beside this program.
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestCommandsWorkBesideAnEmbeddedPeer(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	p := must(peer.Open(ctx, dir))
	defer p.Close()
	peerd := func(wantStatus int, says string, args ...string) {
		t.Helper()
		var out strings.Builder
		status := cli.Main(ctx, cli.Process{Args: append(args, "--dir", dir), Getenv: func(string) string { return "" }, Stdout: &out, Stderr: &out})
		if status != wantStatus || !strings.Contains(out.String(), says) {
			t.Errorf("peerd %q: status %d, and %q; want %d, and %q", args, status, &out, wantStatus, says)
		}
	}
	if _, err := serve.Start(ctx, p, serve.Config{Addr: ":0"}); err == nil || !strings.Contains(err.Error(), "Insecure") {
		t.Fatalf("beyond loopback: %v", err)
	}

	server := must(serve.Start(ctx, p, serve.Config{}))
	peerd(0, server.URL(), "status")
	peerd(0, "", "put", "facts", "s", "p", "from the shell")
	if rows := must(must(p.Agent("")).Get(ctx, "facts", "s", "p")); len(rows) != 1 || rows[0].Object != "from the shell" {
		t.Errorf("the program reads %+v", rows)
	}
	peerd(1, "already running", "run")

	if err := errors.Join(server.Close(), server.Close(), p.Ready(ctx)); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "api.json")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("api.json after Close: %v", err)
	}
	if err := must(serve.Start(ctx, p, serve.Config{})).Close(); err != nil {
		t.Error(err)
	}
}
