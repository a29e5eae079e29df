package cli

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

// paging is the flags of a list.
type paging struct {
	limit  int
	cursor string
}

func (p *paging) flags(cmd *cobra.Command) {
	cmd.Flags().IntVar(&p.limit, "limit", 0, "print one page of at most this many (default: everything)")
	cmd.Flags().StringVar(&p.cursor, "cursor", "", "go on from an earlier page")
}

// list is show for a reply whose member called field is a page of a list. Unless
// --limit asks for one page, it joins all of them into one reply.
func list[T any](ctx context.Context, a *app, r request, p paging, field string, text func(T)) error {
	if p.limit != 0 {
		r.query.Set("limit", strconv.Itoa(p.limit))
	}
	var members map[string]jsontext.Value
	var items [][]byte
	for more := true; more; more = p.cursor != "" && p.limit == 0 {
		r.query.Set("cursor", p.cursor)
		page, _, err := call[struct {
			Next   string                    `json:"next"`
			Others map[string]jsontext.Value `json:",embed"`
		}](ctx, a, r)
		if err != nil {
			return err
		}
		members, p.cursor = page.Others, page.Next
		if part := members[field]; len(part) > len("[]") {
			items = append(items, part[1:len(part)-1])
		}
	}
	members[field] = fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(",")))
	if p.cursor != "" {
		members["next"] = strconv.AppendQuote(nil, p.cursor)
	}
	raw, err := json.Marshal(members, lenient, json.Deterministic(true))
	if err != nil {
		return err
	}
	return render(a, raw, func(reply T) {
		if text(reply); p.cursor != "" {
			a.warn("there is more: add --cursor %s", p.cursor)
		}
	})
}

// eachPage calls visit with every page of a list, while the next one is fetched.
func eachPage[T any](ctx context.Context, a *app, r request, visit func(T) error) error {
	both, ctx := errgroup.WithContext(ctx)
	pages := make(chan []byte)
	both.Go(func() error {
		defer close(pages)
		for {
			page, raw, err := call[struct {
				Next string `json:"next"`
			}](ctx, a, r)
			if err != nil {
				return err
			}
			select {
			case pages <- raw:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if r.query.Set("cursor", page.Next); page.Next == "" {
				return nil
			}
		}
	})
	both.Go(func() error {
		for raw := range pages {
			var page T
			if err := json.Unmarshal(raw, &page, lenient); err != nil {
				return err
			}
			if err := visit(page); err != nil {
				return err
			}
		}
		return nil
	})
	return both.Wait()
}
