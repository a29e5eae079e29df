package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

// The headings of the help.
const (
	groupPeer      = "Running a peer"
	groupFacts     = "Facts"
	groupSearch    = "Search and memory"
	groupConflicts = "Conflicts and history"
	groupRecords   = "Governed namespaces"
	groupAccess    = "Agents and access"
)

// commands are listed in the help in this order.
var commands = []struct {
	group string
	build func(*app) *cobra.Command
}{
	{groupPeer, demoCommand},
	{groupPeer, runCommand},
	{groupPeer, mcpCommand},
	{groupPeer, statusCommand},
	{groupPeer, uiCommand},
	{groupPeer, verifyCommand},
	{groupPeer, backupCommand},
	{groupPeer, restoreCommand},
	{groupPeer, simulateCommand},
	{groupPeer, versionCommand},

	{groupFacts, putCommand},
	{groupFacts, addCommand},
	{groupFacts, removeCommand},
	{groupFacts, retractCommand},
	{groupFacts, deleteCommand},
	{groupFacts, getCommand},
	{groupFacts, leaseCommand},
	{groupFacts, watchCommand},
	{groupFacts, importCommand},
	{groupFacts, exportCommand},

	{groupSearch, searchCommand},
	{groupSearch, graphCommand},
	{groupSearch, memoryCommand},
	{groupSearch, feedbackCommand},
	{groupSearch, reliabilityCommand},

	{groupConflicts, namespaceCommand},
	{groupConflicts, trustCommand},
	{groupConflicts, conflictsCommand},
	{groupConflicts, resolveCommand},
	{groupConflicts, whyCommand},
	{groupConflicts, refusalsCommand},
	{groupConflicts, eventsCommand},
	{groupConflicts, replayCommand},
	{groupConflicts, undoCommand},
	{groupConflicts, redoCommand},

	{groupRecords, reviewCommand},
	{groupRecords, approveCommand},
	{groupRecords, withdrawCommand},
	{groupRecords, sourceCommand},
	{groupRecords, taskCommand},
	{groupRecords, readsCommand},

	{groupAccess, inviteCommand},
	{groupAccess, agentCommand},
	{groupAccess, tokenCommand},
	{groupAccess, grantCommand},
	{groupAccess, revokeCommand},
	{groupAccess, accessCommand},
	{groupAccess, roleCommand},
	{groupAccess, adminCommand},
	{groupAccess, voterCommand},
	{groupAccess, takeBackCommand},
	{groupAccess, reissueCommand},
	{groupAccess, eraseCommand},
}

func init() { cobra.EnableCommandSorting = false }

// Process is what a command has of its surroundings.
type Process struct {
	Args           []string
	Getenv         func(string) string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// app is one run of one command.
type app struct {
	Process
	// The flags that every command takes.
	dir, as    string
	json       bool
	lockWait   time.Duration
	readReason string

	embedding embedding
	// embed and tiers are for a peer that this process opens.
	embed peer.Option
	tiers memory.Config

	// mayFound lets the command found a network in a directory without one. Only
	// one that creates something sets it, once it has checked its input.
	mayFound bool
	// founder names that network's first agent, in place of defaultFounder.
	founder string
	// lingers is set by a command that runs for long; see standIn.
	lingers bool
	// listen is where a stand-in listens for peers, if not where the peer last did.
	listen []string
	// linking lets several goroutines make calls.
	linking sync.Mutex
	link    *link
	// outErr is the first failure to write to Stdout.
	outErr error
}

// Main runs a command and returns its exit status. Cancelling ctx stops it cleanly.
func Main(ctx context.Context, p Process) int {
	a := &app{Process: p}
	err := a.root().ExecuteContext(ctx)
	if err = errors.Join(err, a.disconnect(), a.outErr); err != nil {
		a.warn("%s", strings.ReplaceAll(err.Error(), "\n", "; "))
		return 1
	}
	return 0
}

func (a *app) root() *cobra.Command {
	root := parent("peerd", "Shared memory for AI agents, with no server in the middle")
	root.Long = root.Short + `.

A command uses the daemon running on its directory, and works without one too.
Every flag also comes from the environment: --if-version from PEERD_IF_VERSION.`
	root.Example = `  peerd demo
  peerd put facts Project_Alpha has_budget '$100,000' --confidence 0.8
  peerd get facts Project_Alpha`
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, a.Args...)) // Given nil, cobra reads os.Args.
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
			return usage(cmd, "%v; put -- before arguments that begin with a dash", err)
		}
		return usage(cmd, "%v", err)
	})
	root.PersistentPreRunE = a.settleFlags

	flags := root.PersistentFlags()
	flags.StringVar(&a.dir, "dir", "", "the peer's `directory` (default: factmesh in your data folder)")
	flags.StringVar(&a.as, "as", "", "act as this hosted `agent` (default: the directory's first)")
	flags.BoolVar(&a.json, "json", false, "print what the HTTP API returns")
	flags.StringVar(&a.readReason, "read-reason", "", "`why` the agent reads, for a namespace whose reads are audited")
	flags.DurationVar(&a.lockWait, "lock-wait", time.Minute, "how long to wait for a directory that is in use")

	a.embedding.flags(root)

	for _, c := range commands {
		if !root.ContainsGroup(c.group) {
			root.AddGroup(&cobra.Group{ID: c.group, Title: c.group + ":"})
		}
		cmd := c.build(a)
		cmd.GroupID = c.group
		root.AddCommand(cmd)
	}
	return root
}

// settleFlags fills in from the environment what the command line left out.
func (a *app) settleFlags(cmd *cobra.Command, _ []string) (err error) {
	flags := cmd.Flags()
	flags.VisitAll(func(f *pflag.Flag) {
		name := "PEERD_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		values := []string{a.Getenv(name)}
		// PEERD_VERSION is more likely an installer's variable than a wish for --version.
		if f.Changed || values[0] == "" || f.Name == "version" {
			return
		}
		if _, repeats := f.Value.(pflag.SliceValue); repeats {
			values = strings.Split(values[0], ",")
		}
		for _, value := range values {
			if bad := flags.Set(f.Name, value); bad != nil {
				err = fmt.Errorf("%s: %w", name, bad)
			}
		}
	})
	// An unset shell variable must not mean the admin, or another directory.
	for _, name := range []string{"as", "dir"} {
		if f := flags.Lookup(name); f.Changed && f.Value.String() == "" {
			return usage(cmd, "--%s is empty", name)
		}
	}
	if a.dir == "" {
		a.dir = a.defaultDir()
	}
	if err == nil {
		a.embed, err = a.embedder()
	}
	return cmp.Or(err, a.tiers.Check())
}

// defaultDir is relative only if the environment names no home.
func (a *app) defaultDir() string {
	data := a.Getenv("XDG_DATA_HOME")
	switch {
	case data != "":
	case runtime.GOOS == "windows":
		data = a.Getenv("LOCALAPPDATA")
	case runtime.GOOS == "darwin":
		data = filepath.Join(a.Getenv("HOME"), "Library", "Application Support")
	default:
		data = filepath.Join(a.Getenv("HOME"), ".local", "share")
	}
	return filepath.Join(data, "factmesh")
}

// parent returns a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usage(cmd, "unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return usage(cmd, "unknown command %q", args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}

// arguments accepts from least to most of them.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usage(cmd, "the form is `%s`, and the number of arguments was %d", cmd.UseLine(), len(args))
		}
		return nil
	}
}

// argument returns args[i], or "" if it was left out.
func argument(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

func usage(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%s (see `%s --help`)", fmt.Sprintf(format, args...), cmd.CommandPath())
}

// interactive reports whether a person is likely to be reading Stderr.
func (a *app) interactive() bool { return isDevice(a.Stderr) }

func isDevice(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
