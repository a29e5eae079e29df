package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/peer"
)

func TestImportKeepsEveryValueAndAddsNothingTwice(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *shell) {
		const rows = 2*importBatch + 1
		var file strings.Builder
		for i := range rows {
			fmt.Fprintf(&file, "s%d\tlinks\to%d\n", i%7, i)
		}
		s.stdin = file.String()
		if got := printed[peer.Imported](s, "import", "-", "--dry-run"); got.Added != rows {
			t.Errorf("a dry run: got %+v", got)
		}
		first, before := printed[peer.Imported](s, "import", "-"), printed[peer.Status](s, "status")
		second, after := printed[peer.Imported](s, "import", "-"), printed[peer.Status](s, "status")
		if first.Added != rows || second != (peer.Imported{Unchanged: rows}) || after.Facts != rows || after.Digest != before.Digest {
			t.Errorf("got %+v, then %+v and %+v", first, second, after)
		}

		// The bad row is one that only the peer can judge, in the last request.
		s.ok("agent", "add", "other", "--write", "*")
		s.ok("namespace", "set", "more", "--predicate", "status", "--owner", "other")
		s.stdin += "s\tstatus\tdone\n"
		s.fails(fmt.Sprintf("line %d: permission denied", rows+1), "import", "-", "--namespace", "more")
		if got := printed[peer.Status](s, "status").Facts; got != rows {
			t.Errorf("a refused import left %d facts", got)
		}
	})
}

func TestImportingEntriesTwiceAddsNothing(t *testing.T) {
	s := newShell(t)
	s.ok("put", "other", "s", "p", "o")
	s.ok("namespace", "set", "facts", "--append-only")
	s.stdin = "t,evidence,same\nt,evidence,same\n"
	holds(t, s.ok("import", "-"), "added 2 facts")
	holds(t, s.ok("import", "-"), "added 0 facts")
}

func TestAnExportComesBackWhole(t *testing.T) {
	from := newShell(t)
	from.ok("put", "a", "s", "p", "=1+1", "--confidence", "0.8", "--source", "plan", "--observed-at", "2030-01-31", "--metadata", `{"k":[1]}`)
	from.ok("add", "b/c", "s", "p", "one")
	from.ok("add", "b/c", "s", "p", "two\nlines")
	facts := func(s *shell) (all string) {
		for _, ns := range []string{"a", "b/c"} {
			for _, f := range printed[peer.FactPage](s, "get", ns).Facts {
				all += fmt.Sprintln(ns, f.Subject, f.Predicate, f.Object, f.Confidence, f.Many, f.Provenance)
			}
		}
		return all
	}
	for _, name := range []string{"m.jsonl", "m.json", "m.csv", "m.tsv"} {
		path, to := filepath.Join(t.TempDir(), name), newShell(t)
		from.ok("export", path)
		from.fails("exists", "export", path)
		if to.ok("import", path); facts(to) != facts(from) {
			t.Errorf("%s: got\n%swant\n%sfrom\n%s", name, facts(to), facts(from), must(os.ReadFile(path)))
		}
		holds(t, from.ok("import", path), "added 0 facts")
	}
}
