package peer_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/diskstore"
	"github.com/factmesh/factmesh/peer"
)

// writeRows makes one delta for each number in the range.
func writeRows(t testing.TB, p *peer.Peer, from, to int) {
	for i := from; i < to; i++ {
		must(must(p.Agent("")).Write(t.Context(), "n", fact(fmt.Sprintf("s%03d", i), "p", "o")))
	}
}

// expectRows checks that p reads what writeRows wrote below n, and no more.
func expectRows(t testing.TB, p *peer.Peer, n int) {
	t.Helper()
	want := make([]string, n)
	for i := range want {
		want[i] = fmt.Sprintf("s%03d p o", i)
	}
	expect(t, must(p.Agent("")), "n", want...)
}

// stoppedPeer returns the directory of a lone peer that has written n rows.
func stoppedPeer(t testing.TB, n int) string {
	dir := t.TempDir()
	p := open(t, dir, peer.Offline())
	writeRows(t, p, 0, n)
	check(p.Close())
	return dir
}

func valueLog(dir string) string { return filepath.Join(dir, "log", "000000.vlog") }

// writtenBytes is about the length of an open store's log, less the zeros laid ahead.
func writtenBytes(dir string) int {
	return len(bytes.TrimRight(must(os.ReadFile(valueLog(dir))), "\x00"))
}

func editValueLog(dir string, edit func([]byte) []byte) []byte {
	b := edit(must(os.ReadFile(valueLog(dir))))
	check(os.WriteFile(valueLog(dir), b, 0o600))
	return b
}

// flipMiddle damages a delta. The very middle may be Badger's own bookkeeping.
func flipMiddle(b []byte) []byte {
	half := b[len(b)/2:]
	half[bytes.Index(half, []byte("/d/0"))+100] ^= 1
	return b
}

func mentions(lines []string, text string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) })
}

func TestATornTailReopens(t *testing.T) {
	t.Parallel()
	live, crashed := t.TempDir(), t.TempDir()
	p := open(t, live, peer.Offline())
	writeRows(t, p, 0, 10)
	acknowledged := writtenBytes(live)
	writeRows(t, p, 10, 11)
	check(os.CopyFS(crashed, os.DirFS(live)))
	editValueLog(crashed, func(b []byte) []byte { return b[:(acknowledged+writtenBytes(live))/2] })

	must(peer.Verify(t.Context(), crashed))
	p = open(t, crashed, peer.Offline())
	expectRows(t, p, 10)
	if warnings := must(p.Status(t.Context())).Warnings; len(warnings) > 0 {
		t.Errorf("a torn tail was reported: %q", warnings)
	}
	writeRows(t, p, 10, 12)
	check(p.Close())
	expectRows(t, open(t, crashed, peer.Offline()), 12)
}

func TestDamageIsReportedSetAsideAndMadeGoodByAPeer(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func([]byte) []byte{
		"a flipped bit":                flipMiddle,
		"a zeroed page":                func(b []byte) []byte { clear(b[len(b)/2:][:4096]); return b },
		"a zeroed start":               func(b []byte) []byte { clear(b[:2048]); return b },
		"a log cut after a clean stop": func(b []byte) []byte { return b[:len(b)/2] },
		"an emptied log":               func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, other, dir := within(t), open(t, t.TempDir()), t.TempDir()
			p := open(t, dir, peer.Join(must(other.Invite(ctx, "p", everything))))
			writeRows(t, p, 0, 40)
			converge(t, p, other)
			before := must(p.Status(ctx))
			check(p.Close())
			damaged := editValueLog(dir, damage)

			if report, err := peer.Verify(ctx, dir); !errors.Is(err, peer.ErrDamaged) || !mentions(report.Problems, "000000.vlog") {
				t.Fatalf("Verify gave %+v, %v", report, err)
			}
			aside := filepath.Join(dir, "log.damaged-1")
			for range 2 { // The warning outlasts a restart.
				p = open(t, dir, peer.Offline())
				if s := must(p.Status(ctx)); s.Deltas >= before.Deltas || !mentions(s.Warnings, aside) {
					t.Fatalf("with %d deltas before the damage, Status gave %+v", before.Deltas, s)
				}
				check(p.Close())
			}
			if !bytes.Equal(must(os.ReadFile(filepath.Join(aside, "000000.vlog"))), damaged) {
				t.Error("the file that was set aside is not the damaged one")
			}

			p = open(t, dir)
			converge(t, p, other)
			expectRows(t, p, 40)
			if s := must(p.Status(ctx)); s.Digest != before.Digest {
				t.Errorf("the digest was %s, and is now %s", before.Digest, s.Digest)
			}
			if report := must(peer.Verify(ctx, dir)); report.Deltas != before.Deltas || !mentions(report.Warnings, aside) {
				t.Errorf("after the repair Verify gave %+v", report)
			}
			check(p.Close())
			expectRows(t, open(t, restored(t, backUp(t, dir)), peer.Offline()), 40)

			check(os.RemoveAll(aside))
			if s := must(open(t, dir, peer.Offline()).Status(ctx)); s.Digest != before.Digest || len(s.Warnings) > 0 {
				t.Errorf("with the damaged store deleted, Status gave %+v", s)
			}
		})
	}
}

func TestWritesThatOnlyTheDamagedPeerHeldSurvive(t *testing.T) {
	t.Parallel()
	ctx, other, dir := within(t), open(t, t.TempDir()), t.TempDir()
	p := open(t, dir, peer.Join(must(other.Invite(ctx, "p", everything))))
	writeRows(t, p, 0, 40)
	converge(t, p, other)
	check(p.Close())
	p = open(t, dir, peer.Offline())
	writeRows(t, p, 40, 45)
	check(p.Close())
	editValueLog(dir, flipMiddle)

	p = open(t, dir, peer.Offline())
	if s := must(p.Status(ctx)); !mentions(s.Warnings, "hidden until earlier ones") {
		t.Errorf("Status gave %+v", s)
	}
	check(p.Close())
	p = open(t, dir)
	eventually(t, "the other peer has every row", func() bool { return must(other.Status(ctx)).Facts == 45 })
	converge(t, p, other)
	expectRows(t, p, 45)
}

// editRecord changes a stored delta, or deletes it if edit returns nil, and
// leaves every checksum right.
func editRecord(t testing.TB, dir string, seq int, edit func(raw []byte) []byte) {
	store, key := must(diskstore.Open(filepath.Join(dir, "log"), nil)), datastore.NewKey(fmt.Sprintf("/d/%010x", seq))
	var network delta.ID
	check(network.UnmarshalText(must(store.Get(t.Context(), datastore.NewKey("/format")))[len("1 "):]))
	record := must(must(eventlog.OpenStorage(t.Context(), store, network)).Read(t.Context(), eventlog.Seq(seq)))
	const timeSize = 8
	if raw := edit(record.Bytes()); raw == nil {
		check(store.Delete(t.Context(), key))
	} else {
		raw = append(raw, make([]byte, timeSize)...)
		check(store.Put(t.Context(), key, binary.BigEndian.AppendUint32(raw, crc32.Checksum(raw, crc32.MakeTable(crc32.Castagnoli)))))
	}
	check(store.Close())
}

func TestVerifyLooksPastTheChecksums(t *testing.T) {
	t.Parallel()
	var lost delta.ID
	for problem, edit := range map[string]func([]byte) []byte{
		"do not match its header": func(raw []byte) []byte {
			raw[bytes.Index(raw, must(delta.Decode(raw)).Ops[0].Content)] ^= 1
			return raw
		},
		"bad signature": func(raw []byte) []byte {
			raw[bytes.Index(raw, must(delta.Decode(raw)).Parents[0][:])] ^= 1
			return raw
		},
		"is missing": func(raw []byte) []byte { lost = must(delta.Decode(raw)).ID; return nil },
	} {
		dir := stoppedPeer(t, 10)
		sound := must(peer.Verify(t.Context(), dir))
		editRecord(t, dir, sound.Deltas-3, edit)
		report, err := peer.Verify(t.Context(), dir)
		if problem == "is missing" {
			problem = lost.String() + " " + problem
		}
		if !errors.Is(err, peer.ErrDamaged) || !strings.Contains(err.Error(), problem) || report.Deltas != sound.Deltas-3 {
			t.Errorf("want %q; got %+v, %v", problem, report, err)
		}
		var partial bytes.Buffer
		if _, err := peer.Backup(t.Context(), dir, &partial); !errors.Is(err, peer.ErrDamaged) {
			t.Errorf("%s: Backup gave %v", problem, err)
		}
	}
}

func TestAHoleVerifiesAndIsBackedUp(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), stoppedPeer(t, 10)
	whole := must(peer.Verify(ctx, dir))
	editRecord(t, dir, whole.Deltas-3, func(raw []byte) []byte {
		d := must(delta.Decode(raw))
		return must(d.Verify(d.Network)).Without(func(int) bool { return true }).Delta().Bytes()
	})
	for _, dir := range []string{dir, restored(t, backUp(t, dir))} {
		if report := must(peer.Verify(ctx, dir)); report.Deltas != whole.Deltas || report.Holes != 1 {
			t.Errorf("got %+v, want %d deltas and a hole", report, whole.Deltas)
		}
	}
}

func TestVerifyNamesWhatADirectoryLacks(t *testing.T) {
	t.Parallel()
	if _, err := peer.Verify(t.Context(), filepath.Join(t.TempDir(), "typo")); !errors.Is(err, peer.ErrNoPeer) {
		t.Errorf("with no directory: %v", err)
	}
	for name, want := range map[string]string{"keys.json": "has no keys.json", "log": "has keys but no log"} {
		dir := stoppedPeer(t, 1)
		check(os.RemoveAll(filepath.Join(dir, name)))
		if _, err := peer.Verify(t.Context(), dir); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("without %s: %v", name, err)
		}
	}
}
