package diskstore

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/factmesh/factmesh/internal/limits"
)

func readLog(t *testing.T, dir, name string) []byte {
	t.Helper()
	log, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return log
}

// onRunway returns a store whose next commit writes over zeros.
func onRunway(t *testing.T, values int) *Store {
	s := mustOpen(t, newDir(t))
	for i := range values {
		putRange(t, s, i, i+1, sampleSize)
	}
	return s
}

func TestSmallCommitsDoNotGrowTheLog(t *testing.T) {
	s, sizes := onRunway(t, 20), map[int]bool{}
	for i := 20; i < 220; i++ {
		putRange(t, s, i, i+1, sampleSize)
		sizes[len(readLog(t, s.dir, firstLog))] = true
	}
	if len(sizes) != 1 {
		t.Errorf("the log had %d sizes", len(sizes))
	}
	wantValues(t, mustOpen(t, copyDir(t, s.dir, newDir(t))), 220, sampleSize)
	must(t, s.Close())
	if size := len(readLog(t, s.dir, firstLog)); size > 220*(commitBytes+2) {
		t.Errorf("a closed log keeps its zeros: %d bytes", size)
	}
}

func TestNoZerosAreLaidWhereALogMayEnd(t *testing.T) {
	s := mustOpen(t, newDir(t))
	for i := range 4 {
		must(t, s.Put(t.Context(), key(i), make([]byte, limits.StoreLogBytes/4-5000)))
	}
	for i := range 100 {
		putRange(t, s, i, i+1, sampleSize)
		info, err := os.Stat(filepath.Join(s.dir, firstLog))
		must(t, err)
		if info.Size() > limits.StoreLogBytes+2*commitBytes {
			t.Fatalf("the log has %d bytes", info.Size())
		}
	}
	wantValues(t, mustOpen(t, copyDir(t, s.dir, newDir(t))), 100, sampleSize)
}

func TestAPowerCutKeepsAnySectorsOfTheLastCommit(t *testing.T) {
	const sector = 512
	s := onRunway(t, 20)
	for n := 20; n < 140; n += 4 { // Each commit lies differently across its sectors.
		before := readLog(t, s.dir, firstLog)
		committed, _ := scanBytes(t, before)
		putRange(t, s, n, n+4, sampleSize)
		after := readLog(t, s.dir, firstLog)
		whole, _ := scanBytes(t, after)
		first, sectors := committed.committed/sector, (whole.committed-1)/sector-committed.committed/sector+1
		for lost := range 1 << sectors {
			log := slices.Clone(after)
			for i := range sectors {
				if at := (first + i) * sector; lost>>i&1 == 1 {
					copy(log[at:at+sector], before[at:])
				}
			}
			want := committed.committed
			if bytes.Equal(log, after) {
				want = whole.committed
			}
			if found, _ := scanBytes(t, log); found.firstBad >= 0 || found.committed != want {
				t.Fatalf("after %d values, without sectors %b: %+v, want it whole up to %d", n, lost, found, want)
			}
		}
	}
}

func TestATornCommitOnARunwayIsWrittenOver(t *testing.T) {
	s := onRunway(t, 20)
	putRange(t, s, 20, 30, sampleSize)
	dir := copyDir(t, s.dir, newDir(t))
	zero(17*512, 18*512).apply(t, dir, firstLog)
	s = mustOpen(t, dir)
	wantValues(t, s, 20, sampleSize)
	putRange(t, s, 20, 21, sampleSize)
	s = mustOpen(t, copyDir(t, dir, newDir(t)))
	wantValues(t, s, 21, sampleSize)
	wantNoDamage(t, s)
}

func TestDamageBeforeARunwayIsFound(t *testing.T) {
	s := onRunway(t, 20)
	log := readLog(t, s.dir, firstLog)
	whole, _ := scanBytes(t, log)
	end := int(whole.committed)
	log = log[:end+2000]
	for at := end - commitBytes; at < end; at++ {
		if found, _ := scanBytes(t, flip(at)(slices.Clone(log))); found.firstBad < 0 {
			t.Fatalf("a flipped bit at %d of %d passes for a torn write", at, end)
		}
	}
	// These zeros take an acknowledged commit with them, as no power cut can.
	if found, _ := scanBytes(t, zero(end-2*commitBytes-600, end-100)(log)); found.firstBad < 0 {
		t.Fatal("zeros across commits pass for a torn write")
	}
}

func TestSnapshotBesideWritesOnARunway(t *testing.T) {
	s := onRunway(t, 20)
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := 20; i < 1500; i++ {
			if err := s.Put(t.Context(), key(i), value(i, sampleSize)); err != nil {
				t.Error(err)
			}
		}
	})
	for range 60 {
		snapshot := mustSnapshot(t, s.dir)
		wantValues(t, snapshot, max(20, len(snapshot.values)), sampleSize)
	}
}

func TestZerosInACommitThatGrewTheLogAreDamage(t *testing.T) {
	for _, crash := range []bool{true, false} {
		s := onRunway(t, 20)
		putRange(t, s, 20, 2000, sampleSize)
		dir := s.dir
		if crash {
			dir = copyDir(t, dir, newDir(t))
		}
		must(t, s.Close())
		zero(40*512, 41*512).apply(t, dir, firstLog)
		if d := mustOpen(t, dir).Damage(); len(d) != 1 || d[0].Salvaged < 1997 {
			t.Errorf("after a crash (%v): %+v", crash, d)
		}
	}
}

func TestASalvageKeepsWhatLooksTorn(t *testing.T) {
	s := onRunway(t, 20)
	putRange(t, s, 20, 100, sampleSize)
	dir := copyDir(t, s.dir, newDir(t))
	zero(20*512, 21*512).apply(t, dir, firstLog)
	flip(99).apply(t, dir, firstLog)
	if d := mustOpen(t, dir).Damage(); len(d) != 1 || d[0].Salvaged < 96 {
		t.Errorf("%+v", d)
	}
}

func TestANewLogGetsNoZeros(t *testing.T) {
	s := mustOpen(t, newDir(t))
	must(t, s.engine.runway.lay())
	if size := len(readLog(t, s.dir, firstLog)); size > 0 {
		t.Errorf("it has %d bytes", size)
	}
}
