package diskstore

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/factmesh/factmesh/internal/limits"
)

// The sample store is nine commits of one value each.
const (
	samples, sampleSize = 9, 300
	putBytes, endBytes  = 341, 42
	commitBytes         = putBytes + endBytes
	firstLog            = "000000.vlog"
)

// sample returns the sample store as a clean close or a crash leaves it.
func sample(t testing.TB, crash bool) string {
	dir := newDir(t)
	s := mustOpen(t, dir)
	for i := range samples {
		putRange(t, s, i, i+1, sampleSize)
	}
	if crash {
		dir = copyDir(t, dir, newDir(t))
	}
	must(t, s.Close())
	return dir
}

func copyDir(t testing.TB, from, to string) string {
	must(t, os.CopyFS(to, os.DirFS(from)))
	return to
}

// A fault changes the bytes of a file; nil removes it.
type fault func([]byte) []byte

func flip(at int) fault       { return func(b []byte) []byte { b[at] ^= 0x10; return b } }
func zero(from, to int) fault { return func(b []byte) []byte { clear(b[from:to]); return b } }
func cut(at int) fault        { return func(b []byte) []byte { return b[:at] } }
func add(tail []byte) fault   { return func(b []byte) []byte { return append(b, tail...) } }
func remove([]byte) []byte    { return nil }

func (f fault) apply(t testing.TB, dir, name string) []byte {
	path := filepath.Join(dir, name)
	b, err := os.ReadFile(path)
	must(t, err)
	if b = f(b); b == nil {
		must(t, os.Remove(path))
	} else {
		must(t, os.WriteFile(path, b, 0o600))
	}
	return b
}

func TestTornTailReopens(t *testing.T) {
	const last, end = 8 * commitBytes, 9 * commitBytes
	for name, c := range map[string]struct {
		crash bool
		fault fault
		left  int
	}{
		"in the header":         {true, cut(last + 5), 8},
		"in the value":          {true, cut(last + 100), 8},
		"before the end record": {true, cut(last + putBytes), 8},
		"in the end record":     {true, cut(end - 1), 8},
		"zeros from the value":  {true, zero(last+100, end), 8},
		"zeros from the end":    {true, zero(end-20, end), 8},
		"zeros after a close":   {false, add(make([]byte, 4096)), 9},
		"noise after a close":   {false, add(value(99, 4096)), 9},
	} {
		t.Run(name, func(t *testing.T) {
			dir := sample(t, c.crash)
			c.fault.apply(t, dir, firstLog)
			must(t, check(t, dir))
			s := mustOpen(t, dir)
			wantValues(t, s, c.left, sampleSize)
			putRange(t, s, c.left, 12, sampleSize)
			must(t, s.Close())
			s = mustOpen(t, dir)
			wantValues(t, s, 12, sampleSize)
			wantNoDamage(t, s)
		})
	}
}

func TestDamageIsSetAsideAndSalvaged(t *testing.T) {
	const fourth, end = 3 * commitBytes, 9 * commitBytes
	for name, c := range map[string]struct {
		crash     bool
		file      string
		fault     fault
		cause     string
		lostBytes int64
		lost      []int
	}{
		"bit in a value":       {false, firstLog, flip(fourth + 99), "has bad bytes at offset 1149", putBytes, []int{3}},
		"bit after a crash":    {true, firstLog, flip(fourth + 99), "has bad bytes at offset 1149", putBytes, []int{3}},
		"bit in a length":      {true, firstLog, flip(fourth + 5), "has bad bytes at offset 1149", putBytes, []int{3}},
		"bit in the last put":  {true, firstLog, flip(end - 99), "has bad bytes at offset 3064", putBytes, []int{8}},
		"bit in the last end":  {true, firstLog, flip(end - 35), "has bad bytes at offset 3405", endBytes, nil},
		"zeroed block":         {true, firstLog, zero(1024, 1536), "has bad bytes at offset 766", 2*commitBytes + putBytes, []int{2, 3, 4}},
		"zeroed end":           {false, firstLog, zero(end-99, end), "is cut short or unreadable from offset 3064", commitBytes, []int{8}},
		"cut between commits":  {false, firstLog, cut(7 * commitBytes), "is cut short or unreadable from offset 2681", 2 * commitBytes, []int{7, 8}},
		"log missing":          {false, firstLog, remove, "is missing", end, []int{0, 1, 2, 3, 4, 5, 6, 7, 8}},
		"bit in a table":       {false, "000001.sst", flip(40), "fails its checksum", 0, nil},
		"table emptied":        {false, "000001.sst", cut(0), "fails its checksum", 0, nil},
		"table missing":        {false, "000001.sst", remove, "is missing", 0, nil},
		"bit in the manifest":  {false, "MANIFEST", flip(40), "cannot be decoded (manifest has checksum mismatch)", 0, nil},
		"manifest missing too": {true, "MANIFEST", remove, "is missing", 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := sample(t, c.crash)
			damaged := c.fault.apply(t, dir, c.file)
			want := Damage{dir + ".damaged-1", c.file + " " + c.cause, c.lostBytes, samples - len(c.lost)}
			if err := check(t, dir); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want.Cause) {
				t.Fatalf("the snapshot found: %v", err)
			}
			for range 2 {
				s := mustOpen(t, dir)
				if got := s.Damage(); !slices.Equal(got, []Damage{want}) {
					t.Fatalf("got %v, want %v", got, want)
				}
				wantValues(t, s, samples, sampleSize, c.lost...)
				must(t, s.Close())
			}
			if kept, _ := os.ReadFile(filepath.Join(want.SetAside, c.file)); !bytes.Equal(kept, damaged) {
				t.Error("the damaged file was changed")
			}
			must(t, os.RemoveAll(want.SetAside))
			wantNoDamage(t, mustOpen(t, dir))
		})
	}
}

func TestEveryFlippedBitIsFound(t *testing.T) {
	log, err := os.ReadFile(filepath.Join(sample(t, true), firstLog))
	must(t, err)
	log = log[:2*commitBytes]
	for bit := range 8 * len(log) {
		log[bit/8] ^= 1 << (bit % 8)
		if found, puts := scanBytes(t, log); found.firstBad < 0 || puts == 0 {
			t.Fatalf("bit %d: %+v with %d puts", bit, found, puts)
		}
		log[bit/8] ^= 1 << (bit % 8)
	}
}

func TestDamageToAFinishedLog(t *testing.T) {
	const size = limits.DeltaBytes
	whole := newDir(t)
	s := mustOpen(t, whole)
	for i := range 3 {
		putRange(t, s, i, i+1, size)
	}
	must(t, s.Put(t.Context(), key(3), value(3, size)))
	crashed := copyDir(t, whole, newDir(t))
	must(t, s.Close())
	must(t, check(t, whole))

	cut(2*(size+commitBytes-sampleSize)).apply(t, crashed, firstLog)
	wantValues(t, mustOpen(t, crashed), 4, size, 2)
	for _, name := range []string{"000001.vlog", firstLog} {
		must(t, os.Rename(filepath.Join(whole, name), whole+".away"))
		if err := check(t, whole); !strings.Contains(fmt.Sprint(err), name+" is missing") {
			t.Errorf("without %s: %v", name, err)
		}
		must(t, os.Rename(whole+".away", filepath.Join(whole, name)))
	}
}

func TestSalvageKeepsOverwritesAndDeletes(t *testing.T) {
	dir := sample(t, false)
	s := mustOpen(t, dir)
	must(t, s.Put(t.Context(), key(1), []byte("replaced")))
	putRange(t, s, 1, 2, sampleSize)
	must(t, errors.Join(s.Delete(t.Context(), key(2)), s.Close()))
	for round := range 2 {
		flip(40).apply(t, dir, "MANIFEST")
		s = mustOpen(t, dir)
		wantValues(t, s, samples, sampleSize, 2)
		if d := s.Damage(); len(d) != round+1 || d[round].Salvaged != samples-1 {
			t.Fatal(d)
		}
		must(t, s.Close())
	}
}

func TestInterruptedSalvageIsFinished(t *testing.T) {
	for _, step := range []string{"copying", "set aside", "set aside, and the folder made anew"} {
		t.Run(step, func(t *testing.T) {
			dir := sample(t, false)
			flip(99).apply(t, dir, firstLog)
			if step == "copying" {
				copyDir(t, sample(t, true), dir+copySuffix)
			} else {
				must(t, errors.Join(mustOpen(t, dir).Close(), os.Rename(dir, dir+copySuffix)))
			}
			if strings.HasSuffix(step, "anew") {
				must(t, os.Mkdir(dir, 0o700))
			}
			s := mustOpen(t, dir)
			wantValues(t, s, samples, sampleSize, 0)
			if d := s.Damage(); len(d) != 1 || d[0].Salvaged != samples-1 {
				t.Fatal(d)
			}
		})
	}
}

func TestDamageUnderAnOpenStore(t *testing.T) {
	for _, f := range []fault{flip(99), flip(5), zero(0, putBytes), cut(10)} {
		s := mustOpen(t, sample(t, false))
		f.apply(t, s.dir, firstLog)
		if _, err := s.Get(t.Context(), key(0)); err == nil || errors.Is(err, datastore.ErrNotFound) {
			t.Errorf("Get: %v", err)
		}
		results, err := s.Query(t.Context(), query.Query{})
		must(t, err)
		if entries, err := results.Rest(); err == nil || len(entries) > 0 {
			t.Errorf("Query: %d entries, %v", len(entries), err)
		}
	}
}

func scanBytes(t testing.TB, log []byte) (found logScan, puts int) {
	s := &scanner{file: bytes.NewReader(log), size: int64(len(log))}
	found, err := s.scan(0, func(record) error { puts++; return nil })
	must(t, err)
	return found, puts
}

func FuzzScan(f *testing.F) {
	log, err := os.ReadFile(filepath.Join(sample(f, true), firstLog))
	must(f, err)
	commit := log[:commitBytes]
	f.Add(log[:2*commitBytes+50])
	f.Add(make([]byte, 64))
	f.Fuzz(func(t *testing.T, noise []byte) {
		found, _ := scanBytes(t, noise)
		if found.committed > found.size || found.badBytes > found.size || found.firstBad >= found.size {
			t.Fatalf("%+v lies outside the file", found)
		}
		found, puts := scanBytes(t, slices.Concat(noise, commit, commit))
		if puts == 0 || found.committed != found.size {
			t.Fatalf("missed a commit after the noise: %+v", found)
		}
	})
}
