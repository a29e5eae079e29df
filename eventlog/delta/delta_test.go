package delta_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/limits"
)

var (
	key     = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	network = id(0x11)
)

func id(b byte) delta.ID { return delta.ID(bytes.Repeat([]byte{b}, 32)) }

// parts uses every field of the format.
func parts() (delta.Header, []delta.Op) {
	h := delta.Header{
		Network: network, Grant: delta.OpID{Delta: id(0x22), Index: 1}, Parents: []delta.ID{id(0x33), id(0x44)},
		Stamp: hlc.Timestamp{Wall: 300, Logical: 7}, Namespace: "a/b", Key: id(0x55),
	}
	return h, []delta.Op{
		{Kind: delta.Write, Tag: bytes.Repeat([]byte{0x66}, delta.TagSize), Content: []byte("one")},
		{Kind: delta.Delete, Links: []delta.OpID{{Index: 0}, {Delta: id(0x77), Index: 2}}, Content: []byte("two")},
	}
}

func sample(t testing.TB) delta.Verified {
	t.Helper()
	h, ops := parts()
	v, err := delta.Sign(key, h, ops)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// The bytes are spelled out as docs/format.md gives them. If this test fails,
// stored logs and other peers no longer agree with the code.
func TestGoldenBytes(t *testing.T) {
	spell := func(fields ...string) []byte {
		b, err := hex.DecodeString(strings.ReplaceAll(strings.Join(fields, ""), " ", ""))
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	x32 := func(b string) string { return strings.Repeat(b, 32) }
	hash := func(b []byte) string { return delta.ID(sha256.Sum256(b)).String() }
	first, second := "01 20"+x32("66")+"00", "04 00 02 00 00 01"+x32("77")+"02"
	header := spell("01", "01"+x32("11"), "3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29",
		"01"+x32("22")+"01", "02"+x32("33")+x32("44"), "ac02 07", "03 612f62", "01"+x32("55"),
		hash(spell(first, hash([]byte("one")), second, hash([]byte("two")))))
	signed := slices.Concat(header, ed25519.Sign(key, append([]byte("factmesh delta "), spell(hash(header))...)))

	v := sample(t)
	if got, want := v.Delta().Bytes(), slices.Concat(signed, spell("02", first, "04 6f6e65", second, "04 74776f")); !bytes.Equal(got, want) {
		t.Errorf("encoded as\n%x, want\n%x", got, want)
	}
	holed := v.Without(func(i int) bool { return i == 0 })
	if got, want := holed.Delta().Bytes(), slices.Concat(signed, spell("02", first, "00", hash([]byte("one")), second, "04 74776f")); !bytes.Equal(got, want) {
		t.Errorf("with a hole, encoded as\n%x, want\n%x", got, want)
	}
	if got := v.Delta().ID.String(); got != hash(header) {
		t.Errorf("ID is %s, want %s", got, hash(header))
	}
}

func TestKindNumbers(t *testing.T) {
	for number, name := range map[delta.Kind]string{
		1: "write", 2: "correct", 3: "retract", 4: "delete", 5: "add", 6: "remove",
		32: "grant", 33: "revoke", 34: "ban", 35: "new_key", 36: "share_keys", 37: "ask_key", 255: "kind_255",
	} {
		if number.String() != name {
			t.Errorf("kind %d is %s, want %s", number, number, name)
		}
	}
}

func TestEveryFlippedBitAndEveryCutIsRefused(t *testing.T) {
	whole := sample(t)
	for _, v := range []delta.Verified{whole, whole.Without(func(i int) bool { return i == 1 })} {
		raw := v.Delta().Bytes()
		if _, err := delta.Verify(raw, network); err != nil {
			t.Fatal(err)
		}
		for bit := range 8 * len(raw) {
			flipped := slices.Clone(raw)
			flipped[bit/8] ^= 1 << (bit % 8)
			if _, err := delta.Verify(flipped, network); err == nil {
				t.Errorf("bit %d of byte %d can be flipped", bit%8, bit/8)
			}
		}
		for n := range raw {
			if _, err := delta.Decode(raw[:n]); !errors.Is(err, delta.ErrMalformed) {
				t.Errorf("the first %d bytes: %v", n, err)
			}
		}
	}
}

func TestRefusalsGiveTheirReason(t *testing.T) {
	raw := sample(t).Delta().Bytes()
	replace := func(old, with string) []byte { return bytes.Replace(raw, []byte(old), []byte(with), 1) }
	genesis, _ := delta.Sign(key, delta.Header{}, nil)
	for name, tc := range map[string]struct {
		raw  []byte
		want error
	}{
		"a byte left over":   {append(slices.Clone(raw), 0), delta.ErrMalformed},
		"a padded integer":   {replace("\x04one", "\x84\x00one"), delta.ErrMalformed},
		"a zero ID in full":  {replace(strings.Repeat("\x55", 32), string(make([]byte, 32))), delta.ErrMalformed},
		"other content":      {replace("one", "uno"), delta.ErrForged},
		"another namespace":  {replace("a/b", "a/c"), delta.ErrForged},
		"another network":    {replace("\x11\x11", "\x11\x12"), delta.ErrForeign},
		"another genesis":    {genesis.Delta().Bytes(), delta.ErrForeign},
		"a newer format":     {replace("\x01", "\x02"), delta.ErrVersion},
		"one byte too large": {make([]byte, limits.DeltaBytes+1), delta.ErrTooLarge},
	} {
		if _, err := delta.Verify(tc.raw, network); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestAnAuthorCannotSignASecondSpelling(t *testing.T) {
	for name, edit := range map[string]func(*delta.Header, []delta.Op){
		"parents out of order": func(h *delta.Header, _ []delta.Op) { slices.Reverse(h.Parents) },
		"a parent twice":       func(h *delta.Header, _ []delta.Op) { h.Parents[1] = h.Parents[0] },
		"a zero parent":        func(h *delta.Header, _ []delta.Op) { h.Parents[0] = delta.ID{} },
		"a long namespace":     func(h *delta.Header, _ []delta.Op) { h.Namespace = strings.Repeat("x", limits.NameBytes+1) },
		"a hole in policy":     func(h *delta.Header, ops []delta.Op) { h.Key, ops[0].Hole = delta.ID{}, new(id(1)) },
		"links out of order":   func(_ *delta.Header, ops []delta.Op) { slices.Reverse(ops[1].Links) },
		"a link twice":         func(_ *delta.Header, ops []delta.Op) { ops[1].Links[1] = ops[1].Links[0] },
		"a link to itself":     func(_ *delta.Header, ops []delta.Op) { ops[1].Links[0].Index = 1 },
		"a link past a batch":  func(_ *delta.Header, ops []delta.Op) { ops[1].Links[1].Index = limits.BatchOps },
		"a short tag":          func(_ *delta.Header, ops []delta.Op) { ops[0].Tag = ops[0].Tag[1:] },
	} {
		h, ops := parts()
		edit(&h, ops)
		if _, err := delta.Sign(key, h, ops); !errors.Is(err, delta.ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTwoPartialCopiesMakeTheWhole(t *testing.T) {
	whole := sample(t)
	a, b := whole.Without(func(i int) bool { return i == 0 }), whole.Without(func(i int) bool { return i == 1 })
	if !bytes.Equal(a.Filled(b).Delta().Bytes(), whole.Delta().Bytes()) {
		t.Error("the copies do not fill each other")
	}
	h, ops := parts()
	h.Stamp.Wall++
	if other, _ := delta.Sign(key, h, ops); !a.Filled(other).Delta().HasHoles() {
		t.Error("another delta filled a hole")
	}
}

func TestNeeds(t *testing.T) {
	want := []delta.ID{id(0x33), id(0x44), id(0x22), id(0x77)}
	if got := slices.Collect(sample(t).Delta().Needs()); !slices.Equal(got, want) {
		t.Errorf("got %v, want the parents, the grant and the link", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample(f).Delta().Bytes())
	f.Add(sample(f).Without(func(int) bool { return true }).Delta().Bytes())
	f.Fuzz(func(t *testing.T, raw []byte) {
		d, err := delta.Decode(raw)
		if err != nil {
			return
		}
		// Signing again changes only fields of a fixed size, and a second spelling
		// of anything else would be of another length.
		if again, err := delta.Sign(key, d.Header, d.Ops); err != nil || len(again.Delta().Bytes()) != len(raw) {
			t.Errorf("%x is not the one spelling of its fields: %v", raw, err)
		}
		if _, err := d.Verify(network); err == nil && d.ID != sample(t).Delta().ID {
			t.Errorf("%x verifies, and was never signed", raw)
		}
	})
}

func FuzzOpIDText(f *testing.F) {
	for _, text := range []string{id(1).String() + ".7", id(1).String(), id(1).String() + ".4294967296", "01.7"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var parsed, again delta.OpID
		if parsed.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(parsed.String())); err != nil || again != parsed || !strings.EqualFold(text[:65], parsed.String()[:65]) {
			t.Errorf("%q was read as %v", text, parsed)
		}
	})
}

func FuzzDecodeAbridged(f *testing.F) {
	f.Add(sample(f).Delta().AppendAbridged(nil))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, abridged []byte) {
		d, err := delta.DecodeAbridged(abridged, network)
		if err != nil {
			return
		}
		if again, err := delta.DecodeAbridged(d.AppendAbridged(nil), network); err != nil || again.ID != d.ID {
			t.Errorf("%x does not come back the same: %v", abridged, err)
		}
	})
}
