package crdt_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

func TestContentThatIsCutShortIsRefused(t *testing.T) {
	in := prepared(t, crdt.Write(crdt.Fact{
		Subject: "s", Predicate: "p", Object: "o", Source: "a", Vector: &crdt.Vector{Model: "m", Values: []float32{1, 2}},
	}))
	for n := range len(in.Plaintext) {
		if _, err := crdt.Decode(delta.Write, in.Plaintext[:n]); (err == nil) != (n == len(in.Asked())) {
			t.Errorf("%d of %d bytes gave %v", n, len(in.Plaintext), err)
		}
	}
}

// Whatever decodes must be fit to show: one claim that JSON refuses would spoil
// every reply that lists it.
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

// A write that no one could decode would be stored and never shown.
func FuzzWhatIsPreparedDecodes(f *testing.F) {
	f.Add(" s", "p", "o", []byte(`{"a":1}`), int64(1e9), 3600, 0.5, "m")
	f.Add("s", "p", "o", []byte(nil), int64(253402300799), 7200, 1.0, "")
	f.Fuzz(func(t *testing.T, subject, predicate, object string, metadata []byte, seconds int64, zone int, confidence float64, model string) {
		fact := crdt.Fact{Subject: subject, Predicate: predicate, Object: object, Confidence: &confidence}
		fact.Metadata, fact.ExpiresAt = metadata, time.Unix(seconds, 0).In(time.FixedZone("", zone))
		if model != "" {
			fact.Vector = &crdt.Vector{Model: model, Values: []float32{float32(confidence)}}
		}
		intents, _ := crdt.Prepare([]crdt.Op{crdt.Write(fact), crdt.Add(fact), crdt.Delete(subject, predicate)})
		for _, in := range intents {
			if c, err := crdt.Decode(in.Kind, in.Plaintext); err != nil || c.Slot != in.Slot || c.Object != in.Object {
				t.Errorf("%+v was decoded as %+v: %v", in.Content, c, err)
			}
		}
	})
}
