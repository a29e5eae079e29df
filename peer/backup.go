package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/archive"
	"github.com/factmesh/factmesh/internal/diskstore"
	"github.com/factmesh/factmesh/internal/durable"
)

// Why Restore refuses, besides ErrDamaged and ErrNewerFormat for what a sound
// archive holds.
var (
	// ErrNotEmpty means that the directory already holds something.
	ErrNotEmpty = errors.New("the directory is not empty")
	// ErrNotBackup means that the input does not begin as a backup does.
	ErrNotBackup = archive.ErrNotArchive
	// ErrBackupNewer means that the backup was made by a later release.
	ErrBackupNewer = archive.ErrNewer
	// ErrBackupTruncated means that the backup ends too soon.
	ErrBackupTruncated = archive.ErrTruncated
	// ErrBackupAltered means that the backup is not as it was written.
	ErrBackupAltered = archive.ErrAltered
)

// restoringFile holds the keys while a restore runs. It is the first file made,
// so it marks what is beside it as unfinished, and renaming it to keysFile is
// the one step that makes the directory a peer.
const restoringFile = "restoring"

// backupFiles are what a backup holds before the log, in this order.
var backupFiles = []struct {
	kind archive.Kind
	name string
}{{archive.Keys, keysFile}, {archive.Founder, founderFile}, {archive.Addresses, addrsFile}}

// Backup writes the peer in dir to w, with every write that was acknowledged
// before the call. The backup holds the peer's private keys, and whoever has it
// can read and write all that the peer can.
//
// It reads as Verify does and makes the same checks. After an error, what it
// wrote lacks its trailer, and Restore refuses it.
func Backup(ctx context.Context, dir string, w io.Writer) (LogReport, error) {
	log, err := openStoredLog(ctx, dir)
	if err != nil {
		return LogReport{}, err
	}
	defer log.close()
	if log.Err != nil {
		return LogReport{}, log.Err
	}
	out := archive.NewWriter(w)
	for _, file := range backupFiles {
		data, err := os.ReadFile(filepath.Join(dir, file.name))
		if errors.Is(err, fs.ErrNotExist) && file.kind != archive.Keys {
			continue
		} else if err == nil {
			err = out.Add(file.kind, data)
		}
		if err != nil {
			return LogReport{}, err
		}
	}
	report, err := log.check(ctx, func(deltas []delta.Verified) error {
		for _, v := range deltas {
			if err := out.Add(archive.Delta, v.Delta().Bytes()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return report, err
	}
	return report, out.Finish()
}

// Restore makes the peer that a backup holds in dir, which must be empty or
// missing, and checks it as Verify does. The result has the identity of the peer
// that was backed up, and fetches what it has missed from the others.
//
// After an error dir is as it was. After a crash it holds either the whole peer
// or remains that do not open, and that the next Restore clears away.
func Restore(ctx context.Context, dir string, r io.Reader) (report LogReport, err error) {
	in, err := archive.NewReader(r)
	if err != nil {
		return report, err
	}
	if _, err := restoreRemains(dir); err != nil {
		return report, err // before a lock file is left among someone's files
	}
	_, statErr := os.Stat(dir)
	h, err := lockHome(dir, &options{})
	if err != nil {
		return report, err
	}
	if err = clearRestore(dir); err == nil {
		if report, err = h.restore(ctx, in); err == nil {
			return report, h.close()
		}
		err = errors.Join(err, clearRestore(dir))
	}
	err = errors.Join(err, h.close())
	if !errors.Is(err, ErrNotEmpty) {
		_ = os.Remove(filepath.Join(dir, lockFile)) // Left behind, these two are in nobody's way.
		if statErr != nil {
			_ = os.Remove(dir)
		}
	}
	return report, err
}

// restoreRemains lists what an unfinished restore left in dir, its mark last.
// Anything else there is ErrNotEmpty.
func restoreRemains(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ours := []string{restoringFile + ".new"}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == restoringFile }) {
		ours = append(ours, logDir, logDir+".lock", founderFile, founderFile+".new", addrsFile, addrsFile+".new", restoringFile)
	}
	for _, e := range entries {
		// The root of a volume has a lost+found from the start.
		if name := e.Name(); name != lockFile && name != "lost+found" && !slices.Contains(ours, name) {
			return nil, fmt.Errorf("%w: %s holds %q; restore into a new directory, or move this one away", ErrNotEmpty, dir, name)
		}
	}
	return ours, nil
}

func clearRestore(dir string) error {
	names, err := restoreRemains(dir)
	for i := 0; i < len(names) && err == nil; i++ {
		err = os.RemoveAll(filepath.Join(dir, names[i]))
	}
	return err
}

func (h *home) restore(ctx context.Context, in *archive.Reader) (LogReport, error) {
	report, err := h.unpack(ctx, in)
	if err == nil {
		return report, durable.Rename(filepath.Join(h.dir, restoringFile), filepath.Join(h.dir, keysFile))
	}
	err = diskstore.MarkFull(err)
	// An altered archive shows first as bad content. Its checksum knows the cause.
	for ctx.Err() == nil && !errors.Is(err, ErrDiskFull) {
		if _, _, cause := in.Next(); errors.Is(cause, io.EOF) {
			break
		} else if cause != nil {
			return LogReport{}, cause
		}
	}
	return report, err
}

// unpack writes all of an archive to the directory, with the keys as restoringFile.
func (h *home) unpack(ctx context.Context, in *archive.Reader) (_ LogReport, err error) {
	// The files are checked in memory before any of them is put on disk.
	staged := &home{store: datastore.NewMapDatastore()}
	files := map[string][]byte{}
	kind, data, readErr := in.Next()
	for _, file := range backupFiles {
		if readErr == nil && kind == file.kind {
			files[file.name] = data
			if err := staged.store.Put(ctx, datastore.NewKey(file.name), data); err != nil {
				return LogReport{}, err
			}
			kind, data, readErr = in.Next()
		}
	}
	k, err := staged.checkKeys()
	if err != nil {
		return LogReport{}, fmt.Errorf("in the backup: %w", err)
	} else if k == nil {
		return LogReport{}, fmt.Errorf("%w: it holds no keys", ErrBackupAltered)
	}
	if err := durable.WriteFile(filepath.Join(h.dir, restoringFile), files[keysFile]); err != nil {
		return LogReport{}, err
	}
	delete(files, keysFile)

	store, err := diskstore.Open(filepath.Join(h.dir, logDir), nil)
	if err != nil {
		return LogReport{}, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	storage, err := eventlog.OpenStorage(ctx, store, k.Network)
	if err != nil {
		return LogReport{}, err
	}
	c := newLogChecker(k.Network, func(deltas []delta.Verified) error {
		_, err := storage.Append(ctx, deltas, time.Now())
		return err
	})
	for seq := eventlog.Seq(0); readErr == nil && len(c.orphans) == 0 && c.report.err() == nil; seq++ {
		if kind != archive.Delta {
			return c.report, fmt.Errorf("%w: its entries are out of order", ErrBackupAltered)
		}
		d, err := delta.Decode(data)
		if errors.Is(err, delta.ErrVersion) {
			return c.report, fmt.Errorf("%w (%w): upgrade to restore it", ErrBackupNewer, err)
		} else if err != nil {
			c.report.problem("record %d is refused: %v", seq, err)
		} else if err := errors.Join(ctx.Err(), c.add(eventlog.Record{Delta: d, Seq: seq})); err != nil {
			return c.report, err
		}
		kind, data, readErr = in.Next()
	}
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		return c.report, readErr
	}
	if err := c.flush(); err != nil {
		return c.report, err
	}
	report, err := c.finish()
	for name, data := range files {
		if err == nil {
			err = durable.WriteFile(filepath.Join(h.dir, name), data)
		}
	}
	return report, err
}
