package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/v2"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
)

func watchCommand(a *app) *cobra.Command {
	var cursor string
	cmd := &cobra.Command{
		Use:   "watch [PATTERN]",
		Short: "Print changes as they happen, until interrupted",
		Long: `Print changes as they happen, until interrupted.

It misses none while the daemon stops or starts. With --json each line is one change,
and holds the cursor that resumes after it.`,
		Example: `  peerd watch 'facts/*'
  peerd watch --cursor start --json`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			a.lingers = true
			for ctx := cmd.Context(); err == nil && a.outErr == nil && ctx.Err() == nil; {
				if err = a.follow(ctx, argument(args, 0), &cursor); err == nil {
					err = a.disconnect()
				}
			}
			return unlessStopped(cmd.Context(), err)
		},
	}
	cmd.Flags().StringVar(&cursor, "cursor", "", "resume after this change; start means the whole history (default: from now)")
	return cmd
}

// follow prints one stream, and moves cursor along. It returns nil if the server
// went away.
func (a *app) follow(ctx context.Context, pattern string, cursor *string) error {
	body, err := a.send(ctx, get("/api/watch", "namespace", pattern, "cursor", *cursor))
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewReader(body)
	for a.outErr == nil {
		event, whole := readEvent(lines)
		if !whole {
			break
		}
		switch string(event["event"]) {
		case httpapi.EventReady:
			if *cursor == "" {
				a.warn("watching from --cursor %s", event["id"])
			}
		case httpapi.EventChange:
			err = render(a, event["data"], a.printChange)
		case httpapi.EventError:
			problem := new(httpapi.Problem)
			if err = json.Unmarshal(event["data"], problem); err == nil && problem.Code != httpapi.CodeClosed {
				err = problem
			}
		default:
			continue
		}
		if err != nil {
			return err
		}
		*cursor = string(event["id"])
	}
	return nil
}

// readEvent returns the fields of one server-sent event, unless the stream ends first.
func readEvent(lines *bufio.Reader) (fields map[string][]byte, whole bool) {
	fields = map[string][]byte{}
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil || len(line) == 1 {
			return fields, err == nil
		}
		name, value, _ := bytes.Cut(line[:len(line)-1], []byte(": "))
		fields[string(name)] = value
	}
}

func (a *app) printChange(c crdt.Change) {
	what := describeEvent(&c.Event)
	switch {
	case c.Repeated:
		what += "; a retry of an earlier change"
	case c.Current != nil && c.Current.Object != c.Object:
		what += "; now " + c.Current.Object
	case c.Current == nil && c.ConflictType == crdt.ValueConflict && c.Op != "add":
		what += "; no one claim stands"
	}
	a.printf("%s  %s  %s  %s  %s", instant(c.Time), c.Agent, c.Op, c.Namespace, what)
}
