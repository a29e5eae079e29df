package lww

import (
	"cmp"

	"github.com/factmesh/factmesh/hlc"
)

// Register holds the latest of the values written to it. The zero value is
// empty, and a copy is an independent replica. It is not safe for concurrent
// use.
type Register[V any] struct {
	value   V
	at      hlc.Timestamp
	id      string
	written bool
}

// Set records a write and reports whether it is now the current one, which is
// also so when the current write is repeated. The id breaks ties between equal
// stamps, and must be unique to the write.
func (r *Register[V]) Set(v V, at hlc.Timestamp, id string) bool {
	if r.written && cmp.Or(at.Compare(r.at), cmp.Compare(id, r.id)) < 0 {
		return false
	}
	*r = Register[V]{value: v, at: at, id: id, written: true}
	return true
}

// Get returns the current value, or false if nothing has been written.
func (r *Register[V]) Get() (V, bool) { return r.value, r.written }

// Stamp returns the stamp of the current write, or the zero stamp if there is
// none. A write stamped Stamp().Next() replaces it whatever the clocks say.
func (r *Register[V]) Stamp() hlc.Timestamp { return r.at }

// Merge brings r up to date with the writes that o has seen.
func (r *Register[V]) Merge(o *Register[V]) {
	if o.written {
		r.Set(o.value, o.at, o.id)
	}
}
