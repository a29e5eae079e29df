package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/internal/durable"
	"github.com/factmesh/factmesh/internal/factfile"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

func exportCommand(a *app) *cobra.Command {
	var pattern, format string
	var force bool
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the current facts as JSON Lines, JSON, CSV or TSV",
		Long: `Write the current facts that the agent may read to FILE, or to standard output.

JSON Lines and JSON keep every fact and its provenance exactly. For the claims that
lost, and for history, take a backup.`,
		Example: `  peerd export > memory.jsonl
  peerd export budgets.csv --namespace 'facts/*'`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := argument(args, 0)
			if format = cmp.Or(format, factfile.FormatOf(path)); format == "" && a.json {
				format = factfile.JSON
			}
			export := func(w io.Writer) error {
				return a.export(cmd.Context(), w, pattern, cmp.Or(format, factfile.JSONLines))
			}
			switch {
			case path != "" && path != "-":
				if err := mayWrite(path, force); err != nil {
					return err
				}
				return durable.Create(path, export)
			case isDevice(a.Stdout):
				return export(&terminal{out: a.Stdout})
			}
			return export(a.Stdout)
		},
	}
	cmd.Flags().StringVar(&pattern, "namespace", "", "only the namespaces that match this `pattern`")
	cmd.Flags().StringVar(&format, "format", "", "jsonl, json, csv, tsv, or mcp for a memory file (default: by the name, else jsonl)")
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists, once the new one is whole")
	return cmd
}

func (a *app) export(ctx context.Context, to io.Writer, pattern, format string) error {
	w, err := factfile.NewWriter(to, format)
	if err != nil {
		return err
	}
	a.lingers = true
	err = eachPage(ctx, a, get("/api/namespaces", "namespace", pattern), func(page httpapi.NamespacePage) error {
		for _, ns := range page.Namespaces {
			if err := a.exportNamespace(ctx, w, ns.Name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.Close()
}

func (a *app) exportNamespace(ctx context.Context, w factfile.Writer, ns string) error {
	return eachPage(ctx, a, get("/api/facts", "namespace", ns), func(page peer.FactPage) error {
		if page.Incomplete {
			return fmt.Errorf("some writes in %q cannot be read yet: retry once a peer that has them is reached, or leave it out with --namespace", ns)
		}
		for i := range page.Facts {
			if row := &page.Facts[i]; row.Dispute != "" {
				a.warn("%s %s %s is left out, since no value stands: %s", ns, row.Subject, row.Predicate, row.Dispute)
			} else if err := w.Write(&row.Claim); err != nil {
				return err
			}
		}
		return nil
	})
}

// terminal shows the lines of a file, escaped.
type terminal struct {
	out     io.Writer
	partial string
}

func (t *terminal) Write(p []byte) (int, error) {
	lines := strings.Split(t.partial+string(p), "\n")
	t.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		if _, err := fmt.Fprintln(t.out, escape(line)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
