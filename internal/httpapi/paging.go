package httpapi

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/crdt"
)

// Paging is part of the input of every list. The tags repeat limits.PageItems.
type Paging struct {
	Limit  int    `query:"limit" default:"1000" minimum:"1" maximum:"1000"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

// page cuts one page from a list that the library returns whole. It sorts items
// by key, which is unique; so a list that changes between pages skips nothing.
func page[T any](in Paging, items []T, key func(T) string) (_ []T, next string, _ error) {
	after, err := base64.RawURLEncoding.DecodeString(in.Cursor)
	if err != nil {
		return nil, "", crdt.Invalid("cursor", "is not the next of a page: copy it whole, or leave it out")
	}
	items = slices.DeleteFunc(items, func(item T) bool { return in.Cursor != "" && key(item) <= string(after) })
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	if len(items) <= in.Limit {
		return items, "", nil
	}
	return items[:in.Limit], base64.RawURLEncoding.EncodeToString([]byte(key(items[in.Limit-1]))), nil
}
