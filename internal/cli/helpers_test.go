package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// shell runs commands in this process, on a directory that does not exist yet.
type shell struct {
	t     *testing.T
	dir   string
	env   map[string]string
	stdin string
}

func newShell(t *testing.T) *shell {
	dir := filepath.Join(t.TempDir(), "peer")
	return &shell{t: t, dir: dir, env: map[string]string{"PEERD_DIR": dir}}
}

func (s *shell) exec(ctx context.Context, stdout, stderr io.Writer, args []string) int {
	getenv := func(name string) string { return s.env[name] }
	return Main(ctx, Process{Args: args, Getenv: getenv, Stdin: strings.NewReader(s.stdin), Stdout: stdout, Stderr: stderr})
}

func (s *shell) run(args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = s.exec(s.t.Context(), &out, &errs, args)
	return out.String(), errs.String(), status
}

// ok returns the output of a command that must succeed.
func (s *shell) ok(args ...string) string {
	s.t.Helper()
	stdout, stderr, status := s.run(args...)
	if status != 0 {
		s.t.Fatalf("peerd %.200q: %s", args, stderr)
	}
	return stdout
}

// fails checks that a command prints nothing but one line on stderr, which says this.
func (s *shell) fails(says string, args ...string) {
	s.t.Helper()
	stdout, stderr, status := s.run(args...)
	if status == 0 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, says) {
		s.t.Errorf("peerd %.80q: status %d, stdout %q, stderr %.500q; want one line with %q", args, status, stdout, stderr, says)
	}
}

// printed returns what a command prints with --json.
func printed[T any](s *shell, args ...string) (v T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.ok(append(args, "--json")...)), &v); err != nil {
		s.t.Fatal(err)
	}
	return v
}

// job is a command that runs until it is stopped, at the latest with its test.
type job struct {
	t     *testing.T
	lines chan string // of stdout and stderr
	stop  func()
}

func (s *shell) start(args ...string) *job {
	ctx, cancel := context.WithCancel(context.Background())
	r, w := io.Pipe()
	j, status := &job{t: s.t, lines: make(chan string, 1000)}, make(chan int, 1)
	go func() {
		status <- s.exec(ctx, w, w, args)
		w.Close()
	}()
	go func() {
		defer close(j.lines)
		for lines := bufio.NewScanner(r); lines.Scan(); {
			j.lines <- lines.Text()
		}
	}()
	j.stop = sync.OnceFunc(func() {
		if cancel(); <-status != 0 {
			s.t.Errorf("peerd %q did not stop cleanly", args)
		}
	})
	s.t.Cleanup(j.stop)
	return j
}

// until returns the next line that holds text.
func (j *job) until(text string) string {
	j.t.Helper()
	var line string
	for line = range j.lines {
		if strings.Contains(line, text) {
			return line
		}
	}
	j.t.Fatalf("it ended without printing %q; its last line was %q", text, line)
	return ""
}

// daemon returns once `peerd run` serves.
func (s *shell) daemon(flags ...string) *job {
	s.t.Helper()
	j := s.start(append([]string{"run"}, flags...)...)
	j.until("msg=serving")
	return j
}

// eitherWay runs test without a daemon, and with one.
func eitherWay(t *testing.T, test func(*testing.T, *shell)) {
	t.Run("alone", func(t *testing.T) {
		t.Parallel()
		test(t, newShell(t))
	})
	t.Run("daemon", func(t *testing.T) {
		t.Parallel()
		s := newShell(t)
		s.daemon()
		test(t, s)
	})
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
