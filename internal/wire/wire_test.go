package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/factmesh/factmesh/internal/wire"
)

// reread parses an integer of at most 300 and a string of at most 3 bytes, and
// encodes them again.
func reread(data []byte) ([]byte, error) {
	r := wire.NewReader(data)
	n, text := r.Uvarint(300), r.Bytes(3)
	return wire.AppendBytes(binary.AppendUvarint(nil, n), text), r.Close()
}

func TestReaderRefusals(t *testing.T) {
	if _, err := reread([]byte("\xac\x02\x03abc")); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	for name, data := range map[string]string{
		"empty":            "",
		"integer cut":      "\x80",
		"integer padded":   "\x81\x00\x00",
		"integer too big":  "\xad\x02\x00",
		"integer overflow": "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x00",
		"length padded":    "\x01\x80\x00",
		"string cut":       "\x01\x02a",
		"string too long":  "\x01\x04abcd",
		"bytes left over":  "\x01\x01ab",
	} {
		if _, err := reread([]byte(data)); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestACountThatCannotFitIsZero(t *testing.T) {
	for _, data := range [][]byte{binary.AppendUvarint(nil, 1<<30), []byte("\x01abc")} { // The count's own bytes are no room.
		r := wire.NewReader(data)
		if n := r.Count(math.MaxInt, 4); n != 0 || r.Close() == nil {
			t.Errorf("got %d of %x", n, data)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("\xac\x02\x03abc"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if again, err := reread(data); err == nil && !bytes.Equal(again, data) {
			t.Errorf("%x is a second spelling of %x", data, again)
		}
	})
}

type record struct {
	Names []string `cbor:"2,keyasint"`
	Count int      `cbor:"1,keyasint"`
}

func TestCBOR(t *testing.T) {
	if got := wire.Marshal(record{[]string{"a"}, 5}); string(got) != "\xa2\x01\x05\x02\x81\x61a" {
		t.Errorf("encoded as %x", got)
	}
	var v record
	if err := wire.Unmarshal([]byte("\xa2\x01\x05\x09\x00"), &v); err != nil || v.Count != 5 {
		t.Errorf("with an unknown field: %+v, %v", v, err)
	}
	for name, data := range map[string]string{
		"repeated key":      "\xa2\x01\x05\x01\x06",
		"indefinite length": "\xbf\x01\x05\xff",
		"invalid UTF-8":     "\xa1\x02\x81\x61\xff",
		"huge array":        "\xa1\x02\x9a\x7f\xff\xff\xff",
		"bytes left over":   "\xa0\x00",
	} {
		if err := wire.Unmarshal([]byte(data), new(record)); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(wire.Marshal(record{[]string{"a"}, 5}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var v, again record
		if wire.Unmarshal(data, &v) != nil {
			return
		}
		if err := wire.Unmarshal(wire.Marshal(v), &again); err != nil || !bytes.Equal(wire.Marshal(v), wire.Marshal(again)) {
			t.Errorf("%+v came back as %+v, %v", v, again, err)
		}
	})
}
