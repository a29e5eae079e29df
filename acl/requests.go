package acl

import (
	"maps"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/wire"
)

// A reader lacks a key when its grant and the key were made at the same time.
// It asks in the log, and is answered there, so the exchange crosses peers that
// cannot read and holders that are offline for now. The first request takes one
// answer from anyone. If that does not open, the second takes one from every
// peer that holds the key. There is no third.

// ask requests a key for the delta's namespace.
type ask struct {
	Key delta.ID `cbor:"1,keyasint"`
	// Again marks the second request. Counting would not do: each peer of a fleet
	// may make the first.
	Again bool `cbor:"2,keyasint,omitempty"`
}

type requestKey struct {
	reader delta.Author
	keyName
}

type request struct {
	again        bool
	answered     bool
	answeredHere bool
	pending      bool
}

// noteRequest passes over a key that is not in use, so that a reader cannot fill
// memory with requests. An honest one descends from content sealed under its key.
func (k *Keyring) noteRequest(rk requestKey, again bool) {
	if k.Get(rk.namespace, rk.key) == nil && !k.missed[rk.keyName] {
		return
	}
	if k.requests[rk] == nil {
		k.requests[rk] = new(request)
	}
	r := k.requests[rk]
	if r.again = r.again || again; !r.pending {
		r.pending, k.pending = true, append(k.pending, rk)
	}
}

func (k *Keyring) noteAnswer(from delta.Author, s share) {
	for _, rk := range k.pending {
		if rk.reader == s.To && slices.Contains(s.Keys, rk.key) {
			r := k.requests[rk]
			r.answered, r.answeredHere = true, r.answeredHere || k.Hosts(from)
		}
	}
}

// Errand is policy operations for a hosted agent to sign.
type Errand struct {
	By        *Identity
	Grant     delta.OpID
	Namespace string
	Ops       []delta.Op
}

// Errand finds a hosted agent that has right on ns.
func (k *Keyring) Errand(right Right, ns string) (Errand, bool) {
	for _, key := range slices.SortedFunc(maps.Keys(k.hosted), delta.Author.Compare) {
		if g := k.policy.grantFor(Caller{Key: key}, right, ns); g != nil && !k.policy.Noticed(key) {
			return Errand{By: k.hosted[key], Grant: g.id, Namespace: ns}, true
		}
	}
	return Errand{}, false
}

// Reads reports whether any hosted agent may read ns.
func (k *Keyring) Reads(ns string) bool {
	for key := range k.hosted {
		if k.policy.May(Caller{Key: key}, Read, ns) {
			return true
		}
	}
	return false
}

// Request returns what asks for a missing key, if it is time to.
func (k *Keyring) Request(ns string, key delta.ID) (Errand, bool) {
	e, ok := k.Errand(Read, ns)
	if !ok {
		return e, false
	}
	r := k.requests[requestKey{e.By.Key(), keyName{ns, key}}]
	e.Ops = []delta.Op{{Kind: delta.AskKey, Content: wire.Marshal(ask{key, r != nil})}}
	return e, r == nil || r.answered && !r.again
}

// Answers returns what gives the keys held here to the readers that asked.
func (k *Keyring) Answers() (errands []Errand) {
	k.pending = slices.DeleteFunc(k.pending, func(rk requestKey) bool {
		r := k.requests[rk]
		r.pending = !r.answeredHere && (!r.answered || r.again)
		return !r.pending
	})
	for _, rk := range k.pending {
		key := k.Get(rk.namespace, rk.key)
		if key == nil || !k.policy.May(Caller{Key: rk.reader}, Read, rk.namespace) {
			continue
		}
		if e, ok := k.Errand(Read, rk.namespace); ok {
			e.Ops = k.wrap(rk.reader, []*ContentKey{key})
			errands = append(errands, e)
		}
	}
	return errands
}
