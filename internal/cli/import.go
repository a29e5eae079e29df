package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/factfile"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

const (
	defaultNamespace = "facts"
	// importBatch is how many facts go in one request, and importBytes how much
	// text waits in all namespaces together: little enough to fit a request even
	// if every byte is escaped.
	importBatch = 1000
	importBytes = limits.BatchBytes / 4
)

// importer is one run of the import command.
type importer struct {
	*app
	file      factfile.File
	size      int64
	namespace string
	single    bool
	dryRun    bool
}

func importCommand(a *app) *cobra.Command {
	im := &importer{app: a}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the facts in a CSV, TSV, JSON or JSON Lines file",
		Long: `Add the facts in a CSV, TSV, JSON or JSON Lines file, or in the memory file of the
reference MCP server. FILE "-" is standard input.

A table has a header that names subject, predicate and object, or else has just those
columns and perhaps a confidence. Every value of a subject and predicate is kept. The
whole file is checked before anything is written, and importing it twice adds nothing.`,
		Example: `  peerd import triples.tsv --namespace knowledge
  peerd import budgets.csv --single --dry-run`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return im.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&im.namespace, "namespace", "", "put every fact in this `namespace` (default: what the file says, else "+defaultNamespace+")")
	flags.StringVar(&im.file.Format, "format", "", "csv, tsv, json, jsonl or mcp (default: by the name or the content)")
	flags.Func("delimiter", "the `character` between cells, or tab (default: by the content)", func(text string) error {
		if text == "tab" || text == `\t` {
			text = "\t"
		}
		if im.file.Delimiter, _ = utf8.DecodeRuneInString(text); string(im.file.Delimiter) != text || strings.ContainsAny(text, "\"\r\n") {
			return errors.New("it must be one character, and not a quote")
		}
		return nil
	})
	flags.BoolVar(&im.file.NoHeader, "no-header", false, "the first row is a fact, though it looks like a header")
	flags.BoolVar(&im.single, "single", false, "claim one value for each subject and predicate, as put does; the last row counts")
	flags.BoolVar(&im.dryRun, "dry-run", false, "check and count, and write nothing")
	return cmd
}

func (im *importer) run(ctx context.Context, path string) error {
	content, release, err := im.rereadable(path)
	if err != nil {
		return err
	}
	defer release()
	im.file.Content, im.file.Format = content, cmp.Or(im.file.Format, factfile.FormatOf(path))
	im.lingers, im.mayFound = true, !im.dryRun

	count, err := im.pass(ctx, "checking", true)
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was imported", path, err)
	} else if count == (peer.Imported{}) {
		return fmt.Errorf("%s holds no facts", path)
	}
	for _, note := range im.file.Notes {
		im.warn("%s", note)
	}
	verb := "would add"
	if !im.dryRun {
		if verb = "added"; count.Added > 0 {
			if count, err = im.pass(ctx, "importing", false); err != nil {
				return fmt.Errorf("%s: %w; %d facts were imported, and importing again adds the rest", path, err, count.Added)
			}
		}
	}
	raw, _ := json.Marshal(count) // Two numbers have a JSON form.
	return render(im.app, raw, func(peer.Imported) {
		im.printf("%s %d facts; %d were already there", verb, count.Added, count.Unchanged)
	})
}

// rereadable opens a file for two passes. What can be read only once is copied.
func (im *importer) rereadable(path string) (_ *os.File, release func(), _ error) {
	source := im.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, nil, err
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			im.size = info.Size()
			return file, func() { file.Close() }, nil
		}
		defer file.Close()
		source = file
	}
	spool, err := os.CreateTemp("", "peerd-import-*")
	if err != nil {
		return nil, nil, err
	}
	release = func() {
		spool.Close()
		os.Remove(spool.Name())
	}
	if im.size, err = io.Copy(spool, source); err != nil {
		release()
		return nil, nil, err
	}
	return spool, release, nil
}

// importPart is the facts that wait for one namespace, and their lines.
type importPart struct {
	httpapi.ImportRequest
	lines []int
}

// pass sends the whole file. It reads on while a request is under way.
func (im *importer) pass(ctx context.Context, doing string, dryRun bool) (count peer.Imported, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ready, sent := make(chan *importPart), make(chan struct{})
	go func() {
		defer close(sent)
		for part := range ready {
			if ctx.Err() != nil {
				continue
			}
			done, err := im.sendPart(ctx, part)
			if count.Added, count.Unchanged = count.Added+done.Added, count.Unchanged+done.Unchanged; err != nil {
				stop(err)
			}
		}
	}()

	parts, bytes, told := map[string]*importPart{}, 0, time.Now()
	sizes := map[string]int{} // of the parts sent last, which the next are likely to match
	flush := func() {
		clear(sizes)
		for _, ns := range slices.Sorted(maps.Keys(parts)) {
			sizes[ns] = len(parts[ns].Facts)
			ready <- parts[ns]
		}
		parts, bytes = map[string]*importPart{}, 0
	}
	err = im.file.Read(func(r factfile.Record) error {
		ns := cmp.Or(im.namespace, r.Namespace, defaultNamespace)
		if parts[ns] == nil {
			parts[ns] = &importPart{Namespace: ns, DryRun: dryRun, Facts: make([]httpapi.Operation, 0, sizes[ns])}
		}
		part := parts[ns]
		part.lines, part.Facts = append(part.lines, r.Line), append(part.Facts, httpapi.Operation{
			Subject: r.Subject, Predicate: r.Predicate, Object: r.Object, Confidence: r.Confidence, Provenance: r.Provenance,
			Many: *cmp.Or(r.Many, new(!im.single)),
		})
		if bytes += r.Size(); len(part.Facts) == importBatch || bytes > importBytes {
			flush()
			if time.Since(told) > time.Second {
				told = time.Now()
				im.warn("%s: line %d, %d%%", doing, r.Line, 100*im.file.Progress()/max(im.size, 1))
			}
		}
		return context.Cause(ctx)
	})
	if err == nil {
		flush()
	}
	close(ready)
	<-sent
	return count, cmp.Or(context.Cause(ctx), err)
}

func (im *importer) sendPart(ctx context.Context, part *importPart) (peer.Imported, error) {
	done, _, err := call[peer.Imported](ctx, im.app, post("/api/facts/import", part.ImportRequest))
	if errors.Is(err, peer.ErrNoPeer) && im.dryRun && im.as == "" {
		done, err = part.precheck()
	}
	problem, refused := errors.AsType[*httpapi.Problem](err)
	if !refused {
		return done, err
	}
	i := *cmp.Or(problem.Index, new(0))
	return done, &factfile.LineError{Line: part.lines[i], Err: errors.New(strings.TrimPrefix(problem.Detail, fmt.Sprintf("facts[%d]: ", i)))}
}

// precheck stands in for a dry run where there is no peer to ask.
func (part *importPart) precheck() (peer.Imported, error) {
	for i, op := range part.Facts {
		if err := precheck(&httpapi.FactRequest{Namespace: part.Namespace, Operation: op}); errors.Is(err, crdt.ErrInvalid) {
			return peer.Imported{}, &factfile.LineError{Line: part.lines[i], Err: err}
		}
	}
	return peer.Imported{Added: len(part.Facts)}, nil
}
