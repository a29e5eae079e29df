package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"reflect"
	"testing"
)

type entry struct {
	kind Kind
	data string
}

var sample = []entry{{Keys, "{}"}, {Delta, ""}, {Delta, "abc"}}

func pack(t testing.TB, entries []entry) []byte {
	var b bytes.Buffer
	w := NewWriter(&b)
	for _, e := range entries {
		if err := w.Add(e.kind, []byte(e.data)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func unpack(b []byte) (entries []entry, err error) {
	r, err := NewReader(bytes.NewReader(b))
	if err != nil {
		return nil, err
	}
	for {
		kind, data, err := r.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, entry{kind, string(data)})
	}
}

func TestTheBytesArePinned(t *testing.T) {
	b := pack(t, sample)
	if sum := sha256.Sum256(b); hex.EncodeToString(sum[:8]) != "8d52cc5d70b9d02a" {
		t.Errorf("the format changed: %x", sum[:8])
	}
	if got, err := unpack(b); !reflect.DeepEqual(got, sample) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestEveryCutAndFlipIsNamed(t *testing.T) {
	whole := pack(t, sample)
	for i := range whole {
		cutErr, flipErr := ErrTruncated, ErrAltered
		if i == 0 {
			cutErr = ErrNotArchive
		}
		if i < len(magic) {
			flipErr = ErrNotArchive
		} else if i < len(magic)+4 {
			flipErr = ErrNewer
		}
		if _, err := unpack(whole[:i]); !errors.Is(err, cutErr) {
			t.Errorf("cut at %d: %v", i, err)
		}
		flipped := bytes.Clone(whole)
		flipped[i] ^= 0x10
		if _, err := unpack(flipped); !errors.Is(err, flipErr) {
			t.Errorf("flip at %d: %v", i, err)
		}
	}
	if _, err := unpack(append(whole, '\n')); !errors.Is(err, ErrAltered) {
		t.Errorf("with a byte added: %v", err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(pack(f, sample))
	f.Fuzz(func(t *testing.T, b []byte) {
		if entries, err := unpack(b); err == nil && !bytes.Equal(pack(t, entries), b) {
			t.Fatal("accepted what a Writer would not write")
		}
	})
}
