package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

func putCommand(a *app) *cobra.Command {
	return a.writeCommand("write", &cobra.Command{
		Use:   "put NAMESPACE SUBJECT PREDICATE OBJECT",
		Short: "Claim the one value of a subject and predicate",
		Long: `Claim the one value of a subject and predicate.

It replaces the agent's own earlier claim. Other agents' claims stay as rivals, and
the most confident wins. With --if-version it is a correction, and replaces them all.`,
		Example: `  peerd put facts Project_Alpha has_budget '$100,000' --confidence 0.8 --source plan.pdf
  peerd put facts Room_1 booked_by alice --if-version none
  peerd put notes Project_Alpha summary --file summary.txt`,
	})
}

func addCommand(a *app) *cobra.Command {
	return a.writeCommand("add", &cobra.Command{
		Use:     "add NAMESPACE SUBJECT PREDICATE OBJECT",
		Short:   "Claim one of many values that hold together",
		Example: `  peerd add facts Alice works_on API`,
	})
}

func removeCommand(a *app) *cobra.Command {
	return a.writeCommand("remove", &cobra.Command{
		Use:     "remove NAMESPACE SUBJECT PREDICATE OBJECT",
		Short:   "Take out an added value, whoever added it",
		Example: `  peerd remove facts Alice works_on API`,
	})
}

func retractCommand(a *app) *cobra.Command {
	return a.writeCommand("retract", &cobra.Command{
		Use:     "retract NAMESPACE SUBJECT PREDICATE",
		Short:   "Withdraw the agent's own claims; the best rival then stands",
		Example: `  peerd retract facts Project_Alpha has_budget --as research`,
	})
}

func deleteCommand(a *app) *cobra.Command {
	return a.writeCommand("delete", &cobra.Command{
		Use:     "delete NAMESPACE SUBJECT PREDICATE",
		Short:   "Clear every agent's claims; the history keeps them",
		Example: `  peerd delete facts Project_Alpha has_budget --reason 'project cancelled'`,
	})
}

// writeCommand completes cmd as the command for one operation.
func (a *app) writeCommand(op string, cmd *cobra.Command) *cobra.Command {
	claims := op == "write" || op == "add"
	in := httpapi.FactRequest{Op: op}
	var file string

	flags := cmd.Flags()
	versionFlag(cmd, &in.IfVersion)
	leaseFlag(cmd, &in.Lease)
	dryRun := flags.Bool("dry-run", false, "print what it would come to, and write nothing")
	flags.StringVar(&in.IdempotencyKey, "idempotency-key", "", "a `key` that makes repeating the command safe")
	flags.StringVar(&in.Reason, "reason", "", "why, for the history")
	flags.IntVar(&in.Replicas, "replicas", 0, "return once this many other peers hold the write")
	in.Timeout = new(httpapi.Duration(httpapi.DefaultReplicaWait))
	flags.DurationVar((*time.Duration)(in.Timeout), "timeout", httpapi.DefaultReplicaWait, "how long to wait for --replicas")
	if claims || op == "remove" {
		flags.StringVar(&file, "file", "", "take OBJECT from this `path`, as it is; - is standard input")
	}
	if claims {
		in.Confidence = flags.Float64("confidence", 1, "from 0 to 1")
		provenanceFlags(cmd, &in.Provenance)
		upkeepFlags(cmd, &in.Upkeep)
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		want := 3
		if flags.Lookup("file") != nil && file == "" {
			want++
		}
		if err := arguments(want, want)(cmd, args); err != nil {
			return err
		}
		in.Namespace, in.Subject, in.Predicate, in.Object = args[0], args[1], args[2], argument(args, 3)
		if file != "" {
			in.Object, err = a.readObject(cmd.Context(), file)
		}
		if err = cmp.Or(err, precheck(&in)); err == nil && in.Replicas > 0 {
			err = a.needDaemon(cmd.Context(), "--replicas")
		}
		if err != nil {
			return err
		}
		if *dryRun {
			return show(cmd.Context(), a, post("/api/facts/check", httpapi.CheckRequest{Namespace: in.Namespace, Operation: in.Operation}), a.printResult)
		}
		a.mayFound = claims
		return show(cmd.Context(), a, post("/api/facts", in), a.printResult)
	}
	return cmd
}

func versionFlag(cmd *cobra.Command, v **crdt.Version) {
	cmd.Flags().Func("if-version", "refuse unless the slot is at this `version`; none means empty", func(text string) error {
		*v = new(crdt.Version(text))
		return nil
	})
}

func provenanceFlags(cmd *cobra.Command, p *crdt.Provenance) {
	flags := cmd.Flags()
	flags.StringVar(&p.Kind, "kind", "", "what sort of claim it is, such as decision or finding")
	flags.StringVar(&p.Source, "source", "", "where it came from")
	flags.StringVar(&p.Revision, "revision", "", "the source's revision")
	flags.StringVar(&p.Task, "task", "", "the task that produced it")
	timeFlag(cmd, &p.ObservedAt, "observed-at", "when it was observed")
	timeFlag(cmd, &p.ExpiresAt, "expires-at", "when reads stop showing it")
	flags.Func("derived-from", "`IDs` of the claims that it follows from, with commas between", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			p.DerivedFrom = append(p.DerivedFrom, crdt.ID{})
			if err := p.DerivedFrom[len(p.DerivedFrom)-1].UnmarshalText([]byte(text)); err != nil {
				return err
			}
		}
		return nil
	})
	flags.Func("metadata", "a `JSON` object", func(text string) error {
		p.Metadata = json.RawMessage(text)
		return nil
	})
}

func timeFlag(cmd *cobra.Command, t *time.Time, name, usage string) {
	cmd.Flags().TimeVar(t, name, time.Time{}, []string{time.RFC3339Nano, time.DateOnly}, usage+", as an RFC 3339 `time` or a date")
}

// precheck asks the library what the server will, so that a write that is bound
// to be refused founds no network.
func precheck(in *httpapi.FactRequest) error {
	_, badNamespace := crdt.Namespace(in.Namespace)
	op, err := in.Parse()
	if err == nil {
		_, err = crdt.Prepare([]crdt.Op{op})
	}
	return cmp.Or(badNamespace, err, in.Check())
}

// readObject reads no more than it takes to see that a file is past the limit.
func (a *app) readObject(ctx context.Context, path string) (string, error) {
	source := a.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		source = file
	}
	var data []byte
	read := make(chan error, 1)
	go func() { // Reading a terminal cannot be interrupted.
		var err error
		data, err = io.ReadAll(io.LimitReader(source, limits.ObjectBytes+1))
		read <- err
	}()
	select {
	case err := <-read:
		return string(data), cmp.Or(err, crdt.CheckSize("object", len(data), limits.ObjectBytes, "bytes or more"))
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (a *app) printResult(r crdt.Result) {
	rows := [][]string{{"outcome", string(r.Resolution.Action) + ": " + r.Resolution.Rationale}}
	if r.Record != nil {
		rows = append(rows, []string{"state", string(r.Record.State)})
	}
	if r.TextOnly {
		a.warn(textOnlyWarning)
	}
	if r.Repeated {
		rows = append(rows, []string{"repeated", "the idempotency key had been used, so nothing was written"})
	}
	if r.Current != nil {
		rows = append(rows, []string{"current", describeClaim(r.Current)})
	}
	id := r.ID.String()
	if r.ID == (crdt.ID{}) {
		id = "none: it was a dry run, and nothing was written"
	}
	a.table(append(rows, []string{"version", string(r.Version)}, []string{"id", id}))
}

func describeClaim(c *crdt.Claim) string {
	return c.Object + " (" + c.Agent + ", " + number(c.Confidence) + ")"
}

func getCommand(a *app) *cobra.Command {
	var state string
	var lease uint64
	var local bool
	var pages paging
	cmd := &cobra.Command{
		Use:   "get NAMESPACE [SUBJECT [PREDICATE]]",
		Short: "Print current values, and the claims that lost to them",
		Example: `  peerd get facts
  peerd get facts Project_Alpha has_budget --json`,
		Args: arguments(1, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			r := getSlots("/api/facts", args, "state", state, "lease", strconv.FormatUint(lease, 10), "local", strconv.FormatBool(local))
			return list(cmd.Context(), a, r, pages, "facts", a.printFacts)
		},
	}
	cmd.Flags().StringVar(&state, "state", "", "in a governed namespace: list the records in these `states`, with commas between, or all")
	pages.flags(cmd)
	leaseFlag(cmd, &lease)
	cmd.Flags().BoolVar(&local, "local", false, "in an optimistic or locked namespace: read this peer's copy without asking the voters")
	return cmd
}

func (a *app) warnIfStale(stale bool) {
	if stale {
		a.warn("an optimistic or locked namespace was read from the peer's own copy, and later writes may be missing")
	}
}

func (a *app) printFacts(page peer.FactPage) {
	a.warnIfStale(page.Stale)
	if page.Incomplete {
		a.warn("some writes are not shown yet: the namespace awaits a content key from a peer that reads it")
	}
	if len(page.Facts) == 0 {
		a.warn("no facts match")
		return
	}
	if page.Facts[0].Record != nil {
		a.printRecords(page.Facts)
		return
	}
	rows := [][]string{{"SUBJECT", "PREDICATE", "OBJECT", "CONFIDENCE", "AGENT", "VERSION"}}
	for _, f := range page.Facts {
		if f.Dispute != "" {
			rows = append(rows, []string{f.Subject, f.Predicate, "(disputed)", "-", "-", string(f.Version)}, []string{"  disputed: " + f.Dispute})
			for _, rival := range f.Rivals {
				rows = append(rows, []string{"  claim: " + describeClaim(&rival.Claim)})
			}
			continue
		}
		rows = append(rows, []string{f.Subject, f.Predicate, f.Object, number(f.Confidence), f.Agent, string(f.Version)})
		for _, rival := range f.Rivals {
			rows = append(rows, []string{"  lost: " + rival.Rationale})
		}
	}
	a.table(rows)
}
