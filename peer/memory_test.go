package peer_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestWritesLetGoOfTheTextTheyWereCutFrom(t *testing.T) {
	t.Parallel()
	ctx, a := t.Context(), must(open(t, t.TempDir(), peer.Offline()).Agent(""))
	must(a.Write(ctx, "n", fact("s", "p", "first")))
	for name, write := range map[string]func(ns string, f crdt.Fact, key crdt.Option){
		"a write": func(ns string, f crdt.Fact, key crdt.Option) { must(a.Write(ctx, ns, f, key)) },
		"a batch": func(ns string, f crdt.Fact, _ crdt.Option) {
			must(a.Batch(ctx, ns, slices.Repeat([]crdt.Op{crdt.Add(f)}, 200)...))
		},
		"a refused write": func(ns string, f crdt.Fact, key crdt.Option) {
			if _, err := a.Write(ctx, ns, f, key, crdt.IfVersion(crdt.None)); !errors.Is(err, crdt.ErrStale) {
				t.Fatal(err)
			}
		},
	} {
		text := "n s p value " + strings.ReplaceAll(name, " ", "-") + strings.Repeat(" ", 1<<16)
		held, words := weak.Make(unsafe.StringData(text)), strings.Fields(text)
		write(words[0], fact(words[1], words[2], words[3]), crdt.IdempotencyKey(words[4]))
		must(a.Write(ctx, "n", fact("s", "p", "next")))
		if runtime.GC(); held.Value() != nil {
			t.Errorf("%s keeps the caller's text", name)
		}
	}
}
