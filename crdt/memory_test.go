package crdt

import (
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// A short value shares its memory with its names, which the slot keeps.
func TestAValueThatIsGoneIsLetGo(t *testing.T) {
	for _, ops := range [][]Op{
		{Write(Fact{Subject: "s", Predicate: "p", Object: "the first value of all"}), Delete("s", "p")},
		{Add(Fact{Subject: "s", Predicate: "p", Object: "the first value of all"}), Delete("s", "p")},
	} {
		s := NewStore("n")
		var values []weak.Pointer[byte]
		for i, op := range ops {
			intents, err := Prepare([]Op{op})
			if err != nil {
				t.Fatal(err)
			}
			c, err := Decode(op.kind, intents[0].Plaintext)
			if err != nil {
				t.Fatal(err)
			}
			d := &delta.Delta{ID: delta.ID{byte(i + 1)}, Ops: []delta.Op{{Kind: c.Kind, Links: s.Tips(c.Slot)}}}
			s.Link(d)
			s.Fold(d.OpID(0), &c, true)
			values = append(values, weak.Make(unsafe.StringData(c.Subject)))
			if runtime.GC(); (values[0].Value() != nil) != (i == 0) {
				t.Errorf("after the %s, the first value is held: %v", c.Kind, i != 0)
			}
		}
		runtime.KeepAlive(s)
	}
}

func TestSpentIntentsLeaveNothingInTheNext(t *testing.T) {
	batch := func(n, size int, opts ...Option) (ops []Op) {
		for i := range n {
			ops = append(ops, Write(Fact{Subject: "s", Predicate: "p", Object: strings.Repeat("x", 1+i*size%97)}, opts...))
		}
		return ops
	}
	var spent []Intent
	for _, ops := range [][]Op{
		append(batch(300, 7, IdempotencyKey("k"), IfVersion(None)), Add(Fact{Subject: "s", Predicate: "p", Object: "AKIA" + strings.Repeat("A", 16)})),
		batch(200, 3), batch(301, 11), batch(900, 5),
	} {
		want, _ := Prepare(ops)
		var err error
		if spent, err = PrepareIn(nil, ops, spent); err != nil || !reflect.DeepEqual(spent, want) {
			t.Fatalf("a batch of %d differs from a fresh one (%v)", len(ops), err)
		}
	}
}
