package crdt_test

import (
	"encoding/json"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Whatever decodes must be fit to show: one claim that JSON refuses would spoil
// every reply that lists it.
func TestContentThatIsCutShortIsRefused(t *testing.T) {
	in := prepared(t, crdt.Write(crdt.Fact{
		Subject: "s", Predicate: "p", Object: "o", Provenance: crdt.Provenance{Source: "a"}, Vector: &crdt.Vector{Model: "m", Values: []float32{1, 2}},
	}))
	for n := range len(in.Plaintext) {
		if _, err := crdt.Decode(delta.Write, in.Plaintext[:n]); (err == nil) != (n == len(in.Asked())) {
			t.Errorf("%d of %d bytes gave %v", n, len(in.Plaintext), err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(byte(delta.Correct), prepared(f, fullWrite).Plaintext)
	f.Add(byte(delta.Delete), prepared(f, crdt.Delete("s", "p")).Plaintext)
	f.Add(byte(delta.Write), []byte("\x01s\x01p\x01o\x00\x1d\xa1\x04\x78\x192020-01-01T00:00:00+24:00"))
	f.Add(byte(delta.Write), []byte("\x01s\x01p\x01o\x00\x00\x01m\x01abcd"))
	f.Fuzz(func(t *testing.T, kind byte, plaintext []byte) {
		c, err := crdt.Decode(delta.Kind(kind), plaintext)
		if err != nil {
			return
		}
		var e crdt.Event
		c.Describe(&e)
		if _, err := json.Marshal(e); err != nil || c.Subject == "" || c.Confidence > crdt.Certain {
			t.Errorf("decoded %+v: %v", e, err)
		}
	})
}
