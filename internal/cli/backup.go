package cli

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/diskstore"
	"github.com/factmesh/factmesh/internal/durable"
	"github.com/factmesh/factmesh/peer"
)

// These commands work on the directory's files and not through the API, so they
// serve a peer that cannot start, and no token can fetch the private keys.

func verifyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check every hash and signature in the log",
		Long: `Check the store's checksums, every hash and signature, and that each delta has its
parents and a grant. It changes nothing, and the daemon may be running.`,
		Example: `  peerd verify`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := peer.Verify(cmd.Context(), a.dir)
			if err != nil && len(report.Problems) == 0 {
				return err
			}
			return errors.Join(err, a.printReport("verified", a.dir, report))
		},
	}
}

func backupCommand(a *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the keys and the log to one file",
		Long: `Write the keys and the log to FILE, or to standard output if that is "-". The daemon
may be running.

The backup holds private keys, unencrypted: whoever has it can act as this peer.`,
		Example: `  peerd backup memory.backup
  peerd backup - | gpg --symmetric > memory.backup.gpg`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] != "-" {
				return a.backUp(cmd.Context(), args[0], force)
			}
			if a.json {
				return usage(cmd, "--json and the backup cannot share standard output")
			}
			if isDevice(a.Stdout) {
				return usage(cmd, "standard output is a terminal or other device: pipe it, or name a file")
			}
			report, err := peer.Backup(cmd.Context(), a.dir, a.Stdout)
			for _, warning := range report.Warnings {
				a.warn("%s", warning)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists, once the new backup is whole")
	return cmd
}

func (a *app) backUp(ctx context.Context, path string, force bool) error {
	if err := a.mayBackUpTo(path, force); err != nil {
		return err
	}
	var report peer.LogReport
	err := durable.Create(path, func(w io.Writer) (err error) {
		if report, err = peer.Backup(ctx, a.dir, w); err != nil {
			return err
		}
		return a.mayBackUpTo(path, force) // again, since a large backup takes a while
	})
	if err != nil {
		return diskstore.MarkFull(err)
	}
	return a.printReport("backed up to", path, report)
}

func (a *app) mayBackUpTo(path string, force bool) error {
	if path == "" {
		return errors.New("the name of the backup is empty")
	}
	folder, _ := filepath.Split(path)
	switch inside, err := isWithin(folder+".", a.dir); {
	case err != nil:
		return fmt.Errorf("cannot write %s: %w", path, err)
	case inside:
		return fmt.Errorf("%s is in the peer's own directory, and would be lost with it: name a file elsewhere", path)
	}
	return mayWrite(path, force)
}

// mayWrite refuses to replace a file unasked, and anything else ever.
func mayWrite(path string, force bool) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file: name one, or - for standard output", path)
	case !force:
		return fmt.Errorf("%s exists: name another file, or replace it with --force", path)
	}
	return nil
}

// isWithin reports whether folder is dir or lies below it, by whatever links.
func isWithin(folder, dir string) (bool, error) {
	root, _ := os.Stat(dir) // Nothing is within a directory that is missing.
	info, err := os.Stat(folder)
	for err == nil && !os.SameFile(info, root) {
		child := info
		folder += string(filepath.Separator) + ".."
		if info, err = os.Stat(folder); err != nil || os.SameFile(info, child) {
			return false, nil //nolint:nilerr // The search ends where the user may not look.
		}
	}
	return err == nil, err
}

func restoreCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a peer from a backup, in an empty directory",
		Long: `Make the peer that FILE holds, or standard input if that is "-", in an empty or missing
directory. It is the same peer, so stop the original before you run it. It then gets
what it has missed from the others.`,
		Example: `  peerd restore memory.backup --dir ./restored
  gpg --decrypt memory.backup.gpg | peerd restore - --dir ./restored`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in := a.Stdin
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				in = file
			}
			report, err := peer.Restore(cmd.Context(), a.dir, in)
			if err != nil {
				return err
			}
			return a.printReport("restored to", a.dir, report)
		},
	}
}

func (a *app) printReport(done, path string, r peer.LogReport) error {
	if a.json {
		raw, err := json.Marshal(r, lenient)
		a.printJSON(raw)
		return err
	}
	if len(r.Problems) > 0 {
		done = "damaged"
	}
	rows := [][]string{{done, path}, {"network", r.Network}, {"deltas", strconv.Itoa(r.Deltas)}}
	if r.Holes > 0 {
		rows = append(rows, []string{"holes", fmt.Sprintf("%d operations are without their content", r.Holes)})
	}
	for _, problem := range r.Problems {
		rows = append(rows, []string{"problem", problem})
	}
	if r.MoreProblems > 0 {
		rows = append(rows, []string{"problem", fmt.Sprintf("and %d more", r.MoreProblems)})
	}
	for _, warning := range r.Warnings {
		rows = append(rows, []string{"warning", warning})
	}
	a.table(rows)
	return nil
}
