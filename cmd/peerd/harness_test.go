package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// The tests here run real processes. Each is this test binary, which asPeerd
// turns into peerd, so nothing is built and the race detector covers them too.
const asPeerd = "FACTMESH_TEST_AS_PEERD"

// patience only ends a test that would otherwise hang.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	if os.Getenv(asPeerd) != "" {
		main()
	}
	os.Exit(m.Run())
}

// eventually waits until check returns nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); ; <-poll.C {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", patience, err)
		}
	}
}

// output collects what a running process prints.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// process is one peerd. It is killed when its test ends.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func command(ctx context.Context, via, args []string) *exec.Cmd {
	args = slices.Concat(via, os.Args[:1], args)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PEERD_") })
	cmd.Env = append(cmd.Env, asPeerd+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// spawn starts peerd, through via if that is a command that ends by executing it.
func spawn(t *testing.T, via, args []string) *process {
	t.Helper()
	ctx, kill := context.WithTimeout(context.Background(), 5*patience)
	p := &process{cmd: command(ctx, via, args), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		kill()
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // wait returns the status.
		close(p.exited)
	}()
	t.Cleanup(func() {
		kill()
		p.wait()
	})
	return p
}

// wait returns the exit status, which is -1 after a kill.
func (p *process) wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// signal sends sig, and waits for the process to end.
func (p *process) signal(sig os.Signal) int {
	_ = p.cmd.Process.Signal(sig) // It may have ended already.
	return p.wait()
}

// await waits until out, the process's stdout or stderr, holds text.
func (p *process) await(t *testing.T, out *output, text string) {
	t.Helper()
	eventually(t, func() error {
		ended := false
		select {
		case <-p.exited:
			ended = true
		default:
		}
		if strings.Contains(out.String(), text) {
			return nil
		}
		err := fmt.Errorf("peerd %q has not printed %q:\n%s%s", p.cmd.Args[1:], text, &p.stdout, &p.stderr)
		if ended {
			t.Fatal(err)
		}
		return err
	})
}

// node is a peer's directory, and the daemon that last ran on it.
type node struct {
	t   *testing.T
	dir string
	// flags go to every start of the daemon.
	flags []string
	// via is what every command is started through.
	via    []string
	daemon *process
	api    httpapi.Endpoint
}

// newNode returns a node whose directory does not exist yet.
func newNode(t *testing.T, flags ...string) *node {
	return &node{t: t, dir: filepath.Join(t.TempDir(), "peer"), flags: flags}
}

// spawn starts a command on the node's directory.
func (n *node) spawn(args ...string) *process {
	n.t.Helper()
	return spawn(n.t, n.via, append([]string{"--dir", n.dir}, args...))
}

// peerd runs a command that must succeed, and returns its stdout, trimmed.
func (n *node) peerd(args ...string) string {
	n.t.Helper()
	p := n.spawn(args...)
	if status := p.wait(); status != 0 {
		n.t.Fatalf("peerd %q: exit status %d: %s", args, status, &p.stderr)
	}
	return strings.TrimSpace(p.stdout.String())
}

// start runs the daemon, and returns once it serves.
func (n *node) start(flags ...string) *node {
	n.t.Helper()
	n.daemon = n.spawn(slices.Concat([]string{"run"}, n.flags, flags)...)
	n.daemon.await(n.t, &n.daemon.stderr, "serving")
	var err error
	if n.api, err = httpapi.ReadEndpoint(n.dir); err != nil {
		n.t.Fatal(err)
	}
	return n
}

// invite starts another node, with the same flags, whose agent may write anywhere.
func (n *node) invite(name string) *node {
	n.t.Helper()
	return newNode(n.t, n.flags...).start("--join", n.peerd("invite", name, "--write", "*"))
}

// stop ends the daemon with SIGTERM, which must be clean.
func (n *node) stop() {
	n.t.Helper()
	if status := n.daemon.signal(syscall.SIGTERM); status != 0 {
		n.t.Fatalf("exit status %d after SIGTERM: %s", status, &n.daemon.stderr)
	}
}

// kill ends the daemon as kill -9 does.
func (n *node) kill() { n.daemon.signal(os.Kill) }

// call makes a request of the daemon as its first agent: a POST of body, or a
// GET if that is nil. It decodes the answer into reply unless that is nil, and
// returns a refusal as an *httpapi.Problem. Any goroutine may use it.
func (n *node) call(path string, body, reply any) error {
	method, data := http.MethodGet, []byte(nil)
	if body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return err
		}
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(n.t.Context(), method, n.api.URL+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+n.api.Token)
	res, err := client.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if data, err = io.ReadAll(res.Body); err == nil && res.StatusCode != http.StatusOK {
		problem := new(httpapi.Problem)
		return cmp.Or(json.Unmarshal(data, problem), error(problem))
	}
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(data, reply)
}

var client = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func (n *node) status() (s peer.Status) {
	n.t.Helper()
	if err := n.call("/api/status", nil, &s); err != nil {
		n.t.Fatal(err)
	}
	return s
}

// converge waits until the daemons report one digest. It writes nothing.
func converge(t *testing.T, nodes ...*node) {
	t.Helper()
	eventually(t, func() error {
		first := nodes[0].status()
		for _, n := range nodes[1:] {
			if s := n.status(); s.Digest != first.Digest {
				return fmt.Errorf("the logs differ:\n%+v\n%+v", first, s)
			}
		}
		return nil
	})
}
