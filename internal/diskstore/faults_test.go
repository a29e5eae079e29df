//go:build linux || darwin

package diskstore

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

var (
	killRounds = flag.Int("kill-rounds", 4, "how often TestKill kills its writer")
	smallDisk  = flag.String("small-disk", "", "a folder on a file system of a few MiB, which TestFullDisk fills")
	childDir   = flag.String("child-dir", "", "set by a test that runs itself in a child process")
)

func child(t *testing.T, dir string) *exec.Cmd {
	return exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m", "-child-dir", dir)
}

func TestKill(t *testing.T) {
	const size = 3000
	if *childDir != "" {
		s := mustOpen(t, *childDir)
		n, err := countValues(t.Context(), s)
		must(t, err)
		for i := range 10_000 {
			putRange(t, s, n, n+1+i%7, size)
			n += 1 + i%7
			fmt.Println(n)
		}
		return
	}
	dir, random := newDir(t), rand.New(rand.NewPCG(3, 4))
	for range *killRounds {
		cmd := child(t, dir)
		out, err := cmd.StdoutPipe()
		must(t, errors.Join(err, cmd.Start()))
		acknowledged := 0
		for lines, left := bufio.NewScanner(out), random.IntN(30); lines.Scan(); left-- {
			acknowledged, err = strconv.Atoi(lines.Text())
			must(t, err)
			if left == 0 {
				must(t, cmd.Process.Kill())
			}
		}
		if err := cmd.Wait(); err == nil || acknowledged == 0 {
			t.Fatalf("the writer was not killed at work: %v", err)
		}
		// A copy is examined, so that the next writer meets the crash as it is.
		s := mustOpen(t, copyDir(t, dir, newDir(t)))
		n, err := countValues(t.Context(), s)
		if n < acknowledged {
			t.Fatalf("got %d values of %d acknowledged: %v", n, acknowledged, err)
		}
		wantValues(t, s, n, size)
		wantNoDamage(t, s)
		must(t, errors.Join(s.Close(), os.RemoveAll(s.dir)))
	}
}

// TestFullDisk fills the -small-disk if one is given. Otherwise a limit on file
// size stands in for it, which needs no privileges.
func TestFullDisk(t *testing.T) {
	if *smallDisk != "" {
		fillSmallDisk(t)
		return
	}
	if *childDir == "" {
		out, err := child(t, newDir(t)).CombinedOutput()
		if err != nil || !bytes.HasPrefix(out, []byte("PASS")) {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	runOutOfRoom(t, *childDir, func(room int64) {
		var size int64
		if info, err := os.Stat(filepath.Join(*childDir, firstLog)); err == nil && room > 0 {
			size = info.Size()
		}
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(size + room), Max: before.Max}))
	}, func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) })
}

func fillSmallDisk(t *testing.T) {
	root, err := os.MkdirTemp(*smallDisk, "")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	filler := filepath.Join(root, "filler")
	runOutOfRoom(t, filepath.Join(root, "log"), func(room int64) {
		if err := os.WriteFile(filler, make([]byte, 64<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the disk did not fill: %v", err)
		}
		info, err := os.Stat(filler)
		must(t, err)
		must(t, os.Truncate(filler, info.Size()-room))
	}, func() { must(t, os.Remove(filler)) })
}

// runOutOfRoom takes a store through a full disk. leave takes away all but the
// given room, and free gives it back.
func runOutOfRoom(t *testing.T, dir string, leave func(room int64), free func()) {
	const size = 10_000
	ctx, s, n := t.Context(), mustOpen(t, dir), 1
	putRange(t, s, 0, n, size)
	wantFull := func(err error) {
		t.Helper()
		if !errors.Is(err, ErrFull) {
			t.Fatalf("got %v, want ErrFull", err)
		}
	}

	for range 3 {
		leave(3*size + size/2)
		var reader sync.WaitGroup
		reader.Go(func() {
			for range 2000 {
				if got, err := s.Get(ctx, key(0)); !bytes.Equal(got, value(0, size)) {
					t.Errorf("Get on a full disk: %v", err)
					return
				}
			}
		})
		for limit := n + 10; n < limit && s.Put(ctx, key(n), value(n, size)) == nil; {
			n++
		}
		leave(0)
		for range 3 {
			wantFull(s.Put(ctx, key(n), value(-1, size)))
		}
		wantFull(s.Scrub(ctx))
		wantNoLeftovers(t, s)
		reader.Wait()
		wantValues(t, s, n, size)
		free()
		putRange(t, s, n, n+2, size)
		n += 2
	}

	leave(0) // with writes that no table holds yet
	for range 2 {
		must(t, s.Close())
		s = mustOpen(t, dir)
		wantValues(t, s, n, size)
		wantFull(s.Put(ctx, key(n), value(-1, size)))
	}
	free()
	putRange(t, s, n, n+1, size)
	wantNoDamage(t, s)
	must(t, s.Close())

	flip(99).apply(t, dir, firstLog)
	leave(0)
	_, err := Open(dir, nil)
	wantFull(err)
	free()
	s = mustOpen(t, dir)
	wantValues(t, s, n+1, size, 0)
	must(t, s.Scrub(ctx))
	wantValues(t, s, n+1, size, 0)
}
