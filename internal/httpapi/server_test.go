package httpapi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/internal/bubble"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// inVirtualTime runs test with a connection to a server, and a header that
// authenticates a request.
func inVirtualTime(t *testing.T, test func(t *testing.T, conn net.Conn, headers string)) {
	dir := t.TempDir()
	bubble.Test(t, func(t *testing.T) {
		p := must(peer.Open(t.Context(), dir, peer.Offline(), peer.WithDatastore(inMemory())))
		defer p.Close()
		pipe := NewPipe()
		defer Serve(p, pipe, slog.New(slog.DiscardHandler)).Close()
		conn := must(pipe.Dial(t.Context()))
		defer conn.Close()
		test(t, conn, "Host: peer\r\nAuthorization: Bearer "+must(peer.LocalToken(dir, ""))+"\r\n")
	})
}

func TestSlowClientsAreDropped(t *testing.T) {
	for name, c := range map[string]struct {
		request, reply string
		after          time.Duration
	}{
		"headers": {"GET /api/status HTTP/1.1\r\n%s", "", limits.HeaderWait},
		"body":    {"POST /api/facts HTTP/1.1\r\n%sContent-Length: 99\r\n\r\n{", `"too_slow"`, limits.RequestWait},
		"idle":    {"GET /api/status HTTP/1.1\r\n%s\r\n", `"digest"`, limits.IdleWait},
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, conn net.Conn, headers string) {
				start := time.Now()
				fmt.Fprintf(conn, c.request, headers)
				if reply := string(must(io.ReadAll(conn))); !strings.Contains(reply, c.reply) {
					t.Errorf("reply = %q, want %s in it", reply, c.reply)
				}
				equal(t, "dropped after", time.Since(start).Truncate(time.Second), c.after)
			})
		})
	}
}

func TestAWatchLastsWhileItIsRead(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, conn net.Conn, headers string) {
		fmt.Fprintf(conn, "GET /api/watch HTTP/1.1\r\n%s\r\n", headers)
		lines := bufio.NewReader(must(http.ReadResponse(bufio.NewReader(conn), nil)).Body)
		stream{t, lines}.next(EventReady)
		for start := time.Now(); time.Since(start) < 2*limits.IdleWait; {
			if line := must(lines.ReadString('\n')); line != "\n" && line != ":\n" {
				t.Fatalf("a quiet stream said %q", line)
			}
		}
		<-time.After(heartbeat + limits.ReplyPieceWait + time.Second)
		if _, err := io.CopyN(io.Discard, lines, 100); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("after not reading: %v, want the stream cut", err)
		}
	})
}

func TestDialProvesTheServer(t *testing.T) {
	s, other := serve(t), serve(t)
	endpoint := must(ReadEndpoint(s.dir))
	must(endpoint.Dial(t.Context())).Close()

	moved := endpoint
	moved.URL = other.server.URL()
	if _, err := moved.Dial(t.Context()); !errors.Is(err, ErrNotServing) {
		t.Errorf("another server at the address: %v", err)
	}
	if err := s.server.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadEndpoint(s.dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("api.json after Close: %v", err)
	}
}

func TestCloseAnswersAWaitingWrite(t *testing.T) {
	s := serve(t)
	changes, _ := s.watch("")
	go func() {
		changes.next(EventChange)
		s.server.Close()
	}()
	s.refused(504, "not_replicated", "POST /api/facts", fact("a", "p", "1", "replicas", 1, "timeout", "10m"))
}
