package acl

import (
	"slices"

	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/lww"
)

// change is the content of an operation that sets a rule, a trust or a role.
type change[V any] struct {
	// Name says which: a predicate, an agent's key or a role.
	Name  string `cbor:"1,keyasint,omitempty"`
	Value V      `cbor:"2,keyasint"`
	// At is later than that of every change of the same thing that the author
	// held. So a clock set far ahead cannot make a setting permanent.
	At hlc.Timestamp `cbor:"3,keyasint"`
}

type setting[V any] struct {
	change[V]
	sighted
}

// settings are the changes to one thing, void ones too, in order of arrival.
type settings[V any] []*setting[V]

// latest returns the last value among the changes that keep picks.
func (list settings[V]) latest(keep func(*setting[V]) bool) (V, bool) {
	var last lww.Register[V]
	for _, s := range slices.Backward(list) { // The last to arrive is most often the latest.
		if _, found := last.Get(); (!found || s.At.Compare(last.Stamp()) >= 0) && keep(s) {
			last.Set(s.Value, s.At, s.id.String())
		}
	}
	return last.Get()
}

func counting[V any](s *setting[V]) bool { return s.counts() }

// next returns the change that sets value after all of list.
func (list settings[V]) next(name string, value V, now hlc.Timestamp) change[V] {
	stamps := []hlc.Timestamp{now}
	for _, s := range list {
		if s.counts() {
			stamps = append(stamps, s.At.Next())
		}
	}
	return change[V]{name, value, slices.MaxFunc(stamps, hlc.Timestamp.Compare)}
}
