package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var tiny = runner{runs: 1, scale: 0.012, rival: true, floor: true, timeout: runTimeout, progress: io.Discard}

func TestEveryRowRunsOnEverySide(t *testing.T) {
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			r, err := tiny.measure(t.Context(), row)
			if err != nil {
				t.Fatal(err)
			}
			ahead := r.Ours < r.Rival
			if row.unit == perSecond {
				ahead = r.Ours > r.Rival
			}
			if r.Ours <= 0 || r.Rival <= 0 || r.LowerBound || ahead != (r.Ratio > 1) || (r.Bare > 0) != (row.bare != nil) || (r.FloorRatio > 0) != row.floored {
				t.Errorf("got %+v", r)
			}
		})
	}
}

// forgetful takes every write and keeps none.
type forgetful struct{ claimsToHold bool }

func (f forgetful) String() string                                        { return "forgetful" }
func (f forgetful) start(context.Context, string, shape) (cluster, error) { return f, nil }
func (f forgetful) write(context.Context, int, int, []fact) error         { return nil }
func (f forgetful) has(context.Context, int, fact) (bool, error)          { return false, nil }
func (f forgetful) holds(context.Context, int, int) (bool, error)         { return f.claimsToHold, nil }
func (f forgetful) close() error                                          { return nil }

func TestLostFactsFailTheRow(t *testing.T) {
	row := rows[0]
	row.rival = forgetful{claimsToHold: true}
	if _, err := tiny.measure(t.Context(), row); err == nil || !strings.Contains(err.Error(), "peer 0 lacks") {
		t.Fatalf("got %v", err)
	}
}

func TestTimeoutOfTheRivalGivesALowerBound(t *testing.T) {
	r, row := tiny, rows[0]
	r.runs, row.rival, row.bare = 2, forgetful{}, nil
	row.work = func(ctx context.Context, t *trial) (time.Duration, error) {
		if t.cluster == (forgetful{}) {
			t.timeout = time.Millisecond
		}
		return replicate(ctx, t)
	}
	got, err := r.measure(t.Context(), row)
	if err != nil || !got.LowerBound || got.RivalRuns != 1 || got.Rival != perSecond.of(time.Millisecond, got.Facts) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestGeneratedSizes(t *testing.T) {
	if f := generate(1)[0]; len(f.key) != 30 || len(f.value) != 60 || f.subject()+predicate != f.key {
		t.Fatalf("got %+v", f)
	}
}

func TestTriples(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffa\tis\tb\r\na\tis\tc\r\n\r\n a\tis\tb\r\n": "3 triples, 2 distinct, 2 read back",
		"a\tis\tb\na,is,c\n":                              "line 2: wrong number of fields",
		"a\tis\tb\n\tis\tc\n":                             "line 2: subject",
		"\n":                                              "holds no triples",
	} {
		path := filepath.Join(t.TempDir(), "triples.tsv")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := dispatch(t.Context(), []string{"triples", path}, &out, io.Discard); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q gave %q, want %q", text, out.String(), want)
		}
	}
}
