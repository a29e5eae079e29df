package cli

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"reflect"
	"strconv"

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

// pageEnd is what the pages of all lists have in common.
type pageEnd struct {
	Next string `json:"next"`
}

// list is show for a reply whose member called field is a page of a list. Unless
// --limit asks for one page, it joins all of them into one reply.
func list[T any](ctx context.Context, a *app, r request, p paging, field string, text func(T)) error {
	r.query.Set("cursor", p.cursor)
	switch {
	case p.limit != 0:
		r.query.Set("limit", strconv.Itoa(p.limit))
		end, raw, err := call[pageEnd](ctx, a, r)
		if err != nil {
			return err
		}
		return render(a, raw, func(page T) {
			if text(page); end.Next != "" {
				a.warn("there is more: add --cursor %s", end.Next)
			}
		})
	case a.json:
		return printJoined(ctx, a, r, field)
	}
	var pages []T
	err := eachPage(ctx, a, r, func(page T) error {
		pages = append(pages, page)
		return nil
	})
	if err == nil {
		text(joined(pages))
	}
	return err
}

// joined returns the last page with the items of all. They are a page's first field.
func joined[T any](pages []T) T {
	items := func(page *T) reflect.Value { return reflect.ValueOf(page).Elem().Field(0) }
	whole, count := pages[len(pages)-1], 0
	for i := range pages {
		count += items(&pages[i]).Len()
	}
	all := reflect.MakeSlice(items(&whole).Type(), 0, count)
	for i := range pages {
		all = reflect.AppendSlice(all, items(&pages[i]))
	}
	items(&whole).Set(all)
	return whole
}

// printJoined is joined for --json, which prints the items as they came.
func printJoined(ctx context.Context, a *app, r request, field string) error {
	var last map[string]jsontext.Value
	var items [][]byte
	err := eachPage(ctx, a, r, func(page map[string]jsontext.Value) error {
		if last = page; len(page[field]) > len("[]") {
			items = append(items, page[field][1:len(page[field])-1])
		}
		return nil
	})
	if err != nil {
		return err
	}
	last[field] = fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(",")))
	raw, err := json.Marshal(last, lenient, json.Deterministic(true))
	if err == nil {
		a.printJSON(raw)
	}
	return err
}

// eachPage calls visit with every page of a list, while the next one is fetched.
func eachPage[T any](ctx context.Context, a *app, r request, visit func(T) error) error {
	both, ctx := errgroup.WithContext(ctx)
	pages := make(chan []byte)
	both.Go(func() error {
		defer close(pages)
		for {
			page, raw, err := call[pageEnd](ctx, a, r)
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
