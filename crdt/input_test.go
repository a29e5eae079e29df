package crdt_test

import (
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

func TestBadInputNamesItsField(t *testing.T) {
	type fact = crdt.Fact
	good := fact{Subject: "s", Predicate: "p", Object: "o"}
	prepare := func(ops ...crdt.Op) error { _, err := crdt.Prepare(ops); return err }
	with := func(edit func(*fact)) error { f := good; edit(&f); return prepare(crdt.Write(f)) }
	namespace := func(ns string) error { _, err := crdt.Namespace(ns); return err }
	past := func(limit int) string { return strings.Repeat("x", limit+1) }
	largest := crdt.Add(fact{Subject: "s", Predicate: "p", Object: past(limits.ObjectBytes - 1)})
	_, blank := crdt.NewFilter(" ", "")
	if err := errors.Join(prepare(largest), prepare(slices.Repeat([]crdt.Op{crdt.Add(good)}, limits.BatchOps)...)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	for i, tc := range []struct {
		field    string
		tooLarge bool
		err      error
	}{
		{"subject", false, with(func(f *fact) { f.Subject = "" })},
		{"subject", false, with(func(f *fact) { f.Subject = " \t" })},
		{"subject", false, with(func(f *fact) { f.Subject = "\xff" })},
		{"subject", true, with(func(f *fact) { f.Subject = past(limits.TermBytes) })},
		{"subject", false, blank},
		{"predicate", false, prepare(crdt.Delete("s", ""))},
		{"predicate", true, prepare(crdt.Retract("s", past(limits.TermBytes)))},
		{"object", false, prepare(crdt.Remove("s", "p", ""))},
		{"object", false, with(func(f *fact) { f.Object = "\xc3" })},
		{"object", true, with(func(f *fact) { f.Object = past(limits.ObjectBytes) })},
		{"confidence", false, with(func(f *fact) { f.Confidence = new(math.NaN()) })},
		{"confidence", false, with(func(f *fact) { f.Confidence = new(-0.001) })},
		{"confidence", false, with(func(f *fact) { f.Confidence = new(1.001) })},
		{"source", false, with(func(f *fact) { f.Source = "\xff" })},
		{"reason", true, with(func(f *fact) { f.Reason = past(limits.ProvenanceBytes) })},
		{"provenance", true, with(func(f *fact) { f.Task = past(limits.ProvenanceBytes / 2); f.Reason = f.Task })},
		{"metadata", false, with(func(f *fact) { f.Metadata = []byte("[]") })},
		{"metadata", false, with(func(f *fact) { f.Metadata = []byte("{") })},
		{"metadata", true, with(func(f *fact) {
			f.Metadata = []byte(strings.Repeat(`{"a":`, limits.MetadataDepth) + "{}" + strings.Repeat("}", limits.MetadataDepth))
		})},
		{"expires_at", false, with(func(f *fact) { f.ExpiresAt = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC) })},
		{"if_version", false, prepare(crdt.Write(good, crdt.IfVersion("")))},
		{"if_version", false, prepare(crdt.Write(good, crdt.IfVersion("7")))},
		{"idempotency_key", true, prepare(crdt.Write(good, crdt.IdempotencyKey(past(limits.TermBytes))))},
		{"facts", false, prepare()},
		{"facts", true, prepare(slices.Repeat([]crdt.Op{crdt.Add(good)}, limits.BatchOps+1)...)},
		{"facts", true, prepare(slices.Repeat([]crdt.Op{largest}, 8)...)},
		{"facts[1]: subject", false, prepare(crdt.Add(good), crdt.Delete("", "p"))},
		{"namespace", false, namespace("")},
		{"namespace", false, namespace("a/../b")},
		{"namespace", false, namespace("a//b")},
		{"namespace", false, namespace("/a")},
		{"namespace", false, namespace("a/*")},
		{"namespace", false, namespace("a\x1bb")},
		{"namespace", false, namespace("\xff")},
		{"namespace", true, namespace(past(limits.NameBytes))},
	} {
		if !errors.Is(tc.err, crdt.ErrInvalid) || !strings.HasPrefix(tc.err.Error(), tc.field+" ") || errors.Is(tc.err, crdt.ErrTooLarge) != tc.tooLarge {
			t.Errorf("case %d, of %s: got %v", i, tc.field, tc.err)
		}
	}
}

func prepared(t testing.TB, op crdt.Op) crdt.Intent {
	t.Helper()
	intents, err := crdt.Prepare([]crdt.Op{op})
	if err != nil {
		t.Fatal(err)
	}
	return intents[0]
}

func TestNamesAreNormalisedAndValuesAreNot(t *testing.T) {
	in := prepared(t, crdt.Write(crdt.Fact{Subject: " cafe\u0301\n", Predicate: "\tp", Object: " e\u0301 "}))
	if in.Subject != "caf\u00e9" || in.Predicate != "p" || in.Object != " e\u0301 " {
		t.Errorf("got %+q %+q %+q", in.Subject, in.Predicate, in.Object)
	}
}

var fullWrite = crdt.Write(crdt.Fact{
	Subject: "s", Predicate: "p", Object: "o", Confidence: new(0.9),
	Kind: "k", Source: "s", Revision: "r", ObservedAt: time.Unix(0, 1).UTC(), Task: "t", Reason: "w",
	ExpiresAt: time.Unix(0, 0).UTC(), DerivedFrom: []crdt.ID{{Delta: delta.ID{0xdd}, Index: 3}}, Metadata: []byte("{}"),
}, crdt.IfVersion(crdt.None))

// Stored content and idempotency tags depend on these bytes.
func TestContentBytes(t *testing.T) {
	text := func(s string) string { return hex.EncodeToString([]byte(s)) }
	for want, op := range map[string]crdt.Op{
		"0173 0170 016f 00 00": crdt.Add(crdt.Fact{Subject: "s", Predicate: "p", Object: "o"}),
		"0173 0170 00 00 00":   crdt.Delete("s", "p"),
		"0173 0170 016f 80c2d72f 77 aa 01616b 026173 036172 04781e" + text("1970-01-01T00:00:00.000000001Z") +
			"056174 066177 0774" + text("1970-01-01T00:00:00Z") + "08 81 82 5820" + delta.ID{0xdd}.String() + "03 09427b7d 0a64" + text("none"): fullWrite,
	} {
		in := prepared(t, op)
		if got := hex.EncodeToString(in.Plaintext); got != strings.ReplaceAll(want, " ", "") {
			t.Errorf("encoded as\n%s, want\n%s", got, want)
		}
		if got, err := crdt.Decode(in.Kind, in.Plaintext); err != nil || !reflect.DeepEqual(got, in.Content) {
			t.Errorf("decoded as %+v, %v; want %+v", got, err, in.Content)
		}
		for n := range in.Plaintext {
			if _, err := crdt.Decode(in.Kind, in.Plaintext[:n]); err == nil {
				t.Errorf("the first %d bytes of %s decode", n, want)
			}
		}
		if _, err := crdt.Decode(delta.Grant, in.Plaintext); !errors.Is(err, crdt.ErrUnknownKind) {
			t.Errorf("as a grant: %v", err)
		}
	}
}
