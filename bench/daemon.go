package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// workshop is a temporary folder with peerd built into it.
type workshop struct{ dir, peerd string }

func newWorkshop(ctx context.Context) (w workshop, err error) {
	if w.dir, err = os.MkdirTemp("", "factmesh-bench-"); err != nil {
		return w, err
	}
	w.peerd = filepath.Join(w.dir, "peerd")
	if out, err := exec.CommandContext(ctx, "go", "-C", "..", "build", "-o", w.peerd, "./cmd/peerd").CombinedOutput(); err != nil {
		return w, errors.Join(fmt.Errorf("build peerd: %w: %s", err, out), w.close())
	}
	return w, nil
}

func (w workshop) close() error { return os.RemoveAll(w.dir) }

// command runs peerd on dir, and discards what it prints unless it fails.
func (w workshop) command(ctx context.Context, dir string, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, w.peerd, append([]string{"--dir", dir}, args...)...)
	cmd.Stdout, cmd.Stderr = io.Discard, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("peerd %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return nil
}

// daemon is a running `peerd run`.
type daemon struct {
	cmd        *exec.Cmd
	URL, Token string
}

// run returns once the daemon serves.
func (w workshop) run(ctx context.Context, dir string) (*daemon, error) {
	d := &daemon{cmd: exec.CommandContext(ctx, w.peerd, "run", "--dir", dir)}
	if err := d.cmd.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	err := poll(ctx, func() (bool, error) {
		data, _ := os.ReadFile(filepath.Join(dir, "api.json")) // It is not there at first.
		return json.Unmarshal(data, d) == nil, nil
	})
	if err != nil {
		return nil, errors.Join(err, d.stop())
	}
	return d, nil
}

func (d *daemon) stop() error { return errors.Join(d.cmd.Process.Signal(os.Interrupt), d.cmd.Wait()) }

// ask gets a route, or posts to it if there is content. The reply must hold want.
func (d *daemon) ask(ctx context.Context, route, content, want string) error {
	method := http.MethodGet
	if content != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, d.URL+route, strings.NewReader(content))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+d.Token)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err == nil && (res.StatusCode != http.StatusOK || !bytes.Contains(body, []byte(want))) {
		err = fmt.Errorf("%s: %s without %q: %.300s", route, res.Status, want, body)
	}
	return err
}

// residentMB asks ps how much memory the daemon has.
func (d *daemon) residentMB(ctx context.Context) (float64, error) {
	out, err := exec.CommandContext(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(d.cmd.Process.Pid)).Output()
	if err != nil {
		return 0, err
	}
	kib, err := strconv.Atoi(strings.TrimSpace(string(out)))
	return float64(kib) * 1024 / 1e6, err
}

// timed returns how long f takes.
func timed(f func() error) (time.Duration, error) {
	start := time.Now()
	err := f()
	return time.Since(start), err
}
