//go:build unix

package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestSIGTERMStopsCleanly(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	for _, name := range []string{"api.json", "keys.json", "founder.key"} {
		if info, err := os.Stat(filepath.Join(n.dir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v; want mode 0600", name, info, err)
		}
	}
	watch := n.spawn("watch")
	watch.await(t, &watch.stderr, "watching")
	n.stop() // An open stream does not hold it up.

	n.peerd("put", "facts", "s", "p", "after")
	watch.await(t, &watch.stdout, "s p after")
	if status := watch.signal(syscall.SIGTERM); status != 0 {
		t.Errorf("watch: exit status %d: %s", status, &watch.stderr)
	}
	if _, err := os.Stat(filepath.Join(n.dir, "api.json")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("api.json is left behind: %v", err)
	}
}

func TestCommandsWorkAfterTheDaemonIsKilled(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	n.peerd("add", "facts", "s", "p", "1")
	n.kill()
	var commands []*process
	for _, object := range []string{"2", "3", "4"} {
		commands = append(commands, n.spawn("add", "facts", "s", "p", object))
	}
	n.start()
	for _, p := range commands {
		if p.wait() != 0 {
			t.Error(&p.stderr)
		}
	}
	wantFacts(t, n, "s p 1", "s p 2", "s p 3", "s p 4")

	if second := n.spawn("run"); second.wait() != 1 {
		t.Errorf("a second daemon was not refused: %s", &second.stderr)
	}
}
