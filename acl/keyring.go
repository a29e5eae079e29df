package acl

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// newKey announces a content key for the delta's namespace.
type newKey struct {
	ID    delta.ID `cbor:"1,keyasint"`
	Epoch delta.ID `cbor:"2,keyasint,omitzero"`
}

// share carries content keys to one agent.
type share struct {
	To   delta.Author `cbor:"1,keyasint"`
	Keys []delta.ID   `cbor:"2,keyasint"`
	Box  []byte       `cbor:"3,keyasint"`
}

type keyName struct {
	namespace string
	key       delta.ID
}

type announcement struct {
	newKey
	act
}

// Keyring is the content keys that the agents of one peer have been given. All
// of them come through the log. Get and Hosts may run beside any method but
// Host and Apply; the others need one caller at a time.
type Keyring struct {
	policy   *Policy
	envelope Envelope
	hosted   map[delta.Author]*Identity
	keys     map[delta.ID]*ContentKey

	announced map[string][]announcement
	sealing   map[string]*ContentKey // a cache, emptied by whatever can change it
	missed    map[keyName]bool       // the keys that were not here when content sealed under them came
	requests  map[requestKey]*request
	pending   []requestKey // the requests that may still need an answer from here
}

// NewKeyring returns an empty keyring that follows policy.
func NewKeyring(policy *Policy, envelope Envelope) *Keyring {
	return &Keyring{
		policy: policy, envelope: envelope,
		hosted:    map[delta.Author]*Identity{},
		keys:      map[delta.ID]*ContentKey{},
		announced: map[string][]announcement{},
		sealing:   map[string]*ContentKey{},
		missed:    map[keyName]bool{},
		requests:  map[requestKey]*request{},
	}
}

// Host makes the keyring open what is shared with id from now on.
func (k *Keyring) Host(id *Identity) { k.hosted[id.Key()] = id }

// Hosts reports whether key is one of this peer's agents.
func (k *Keyring) Hosts(key delta.Author) bool { return k.hosted[key] != nil }

// Get returns the key with this ID for ns, or nil.
func (k *Keyring) Get(ns string, id delta.ID) *ContentKey {
	if key := k.keys[id]; key != nil && key.Namespace() == ns {
		return key
	}
	return nil
}

// Apply folds in a policy delta, after Policy.Apply, and returns the keys that
// it brought. A key proves itself by its hash, so it is taken even from a void delta.
func (k *Keyring) Apply(d *delta.Delta, pos int) (gained []*ContentKey) {
	if delete(k.sealing, d.Namespace); k.policy.Governs(d.Grant, pos) {
		clear(k.sealing)
	}
	for i := range d.Ops {
		content, _ := decode(&d.Ops[i], k.policy.Right(d.Grant))
		switch c := content.(type) {
		case newKey:
			a := announcement{c, act{d.OpID(i), k.policy.grants[d.Grant], pos, d.Stamp}}
			k.announced[d.Namespace] = append(k.announced[d.Namespace], a)
		case share:
			k.noteAnswer(d.Author, c)
			gained = append(gained, k.unwrap(c, d, pos)...)
		case ask:
			k.noteRequest(requestKey{d.Author, keyName{d.Namespace, c.Key}}, c.Again)
		}
	}
	return gained
}

// Miss notes that content has come which is sealed under a key that has not.
func (k *Keyring) Miss(ns string, key delta.ID) { k.missed[keyName{ns, key}] = true }

// Announced reports whether key was made for ns by an operation that counts.
func (k *Keyring) Announced(ns string, key delta.ID) bool {
	return slices.ContainsFunc(k.announced[ns], func(a announcement) bool { return a.ID == key && a.counts() })
}

// unwrap takes no more than an honest sender gives, since held keys cost memory and
// are passed on: any keys from an admin, one of the delta's namespace from anyone
// else, and from a mere reader only one that is missed or fills a need.
func (k *Keyring) unwrap(s share, d *delta.Delta, pos int) (gained []*ContentKey) {
	id := k.hosted[s.To]
	if id == nil || !slices.ContainsFunc(s.Keys, func(id delta.ID) bool { return k.keys[id] == nil }) {
		return nil
	}
	var secrets []secret
	if plaintext, err := k.envelope.Open(id, s.Box); err != nil || wire.Unmarshal(plaintext, &secrets) != nil {
		return nil // The reader will ask again.
	}
	if !k.policy.Governs(d.Grant, pos) && (len(secrets) != 1 || secrets[0].Namespace != d.Namespace ||
		k.policy.Right(d.Grant) == Read && !k.missed[keyName{d.Namespace, secrets[0].id()}] && !k.fills(d, pos, secrets[0].id())) {
		return nil
	}
	for _, s := range secrets {
		// Held keys are passed on, so one of any size could overfill a delta.
		if key := newContentKey(s); k.keys[key.ID] == nil && crdt.CheckPath("namespace", s.Namespace) == nil {
			k.keys[key.ID] = key
			gained = append(gained, key)
		}
	}
	return gained
}

// fills reports whether d announces key where there is none to seal with. A reader
// does that to note its reads, and can do it once for each revocation.
func (k *Keyring) fills(d *delta.Delta, pos int, key delta.ID) bool {
	content, _ := decode(&d.Ops[len(d.Ops)-1], Read)
	return k.policy.Counts(d.Grant, pos) && k.Sealing(d.Namespace) == nil && content == newKey{key, k.policy.epoch(d.Namespace)}
}

// Sealing returns the key to seal new content in ns with, or nil if one has to
// be made. Its maker knew of every revocation that this peer knows of, so no one
// who has lost the right to read holds it.
func (k *Keyring) Sealing(ns string) *ContentKey {
	if key := k.sealing[ns]; key != nil {
		return key
	}
	epoch := k.policy.epoch(ns)
	var chosen *ContentKey // The least ID, so that all writers settle on one.
	for _, a := range k.announced[ns] {
		key := k.Get(ns, a.ID)
		if key != nil && a.Epoch == epoch && a.counts() && (chosen == nil || key.ID.Compare(chosen.ID) < 0) {
			chosen = key
		}
	}
	k.sealing[ns] = chosen
	return chosen
}

// NewKey returns the operations that share a fresh key for ns with every known
// reader and then announce it.
func (k *Keyring) NewKey(ns string, random io.Reader) ([]delta.Op, error) {
	s := secret{Namespace: ns}
	if _, err := io.ReadFull(random, s.Key[:]); err != nil {
		return nil, fmt.Errorf("make a content key: %w", err)
	}
	var ops []delta.Op
	for _, reader := range k.policy.readers(ns) {
		ops = append(ops, k.wrap(reader, []*ContentKey{newContentKey(s)})...)
	}
	return append(ops, delta.Op{Kind: delta.NewKey, Content: wire.Marshal(newKey{s.id(), k.policy.epoch(ns)})}), nil
}

// Share returns the operations that give to every held key that access lets it
// read. The caller grants that access first.
func (k *Keyring) Share(to delta.Author, access []Access) []delta.Op {
	var keys []*ContentKey
	for _, id := range slices.SortedFunc(maps.Keys(k.keys), delta.ID.Compare) {
		if slices.ContainsFunc(access, func(a Access) bool { return a.Allows(Read, k.keys[id].Namespace()) }) {
			keys = append(keys, k.keys[id])
		}
	}
	return k.wrap(to, keys)
}

func (k *Keyring) wrap(to delta.Author, keys []*ContentKey) (ops []delta.Op) {
	for chunk := range slices.Chunk(keys, limits.KeysPerShare) {
		s := share{To: to}
		var secrets []secret
		for _, key := range chunk {
			s.Keys, secrets = append(s.Keys, key.ID), append(secrets, key.secret)
		}
		var err error
		if s.Box, err = k.envelope.Seal(to, wire.Marshal(secrets)); err != nil {
			return nil // to is not a usable key, which must not stop the others' writes.
		}
		ops = append(ops, delta.Op{Kind: delta.ShareKeys, Content: wire.Marshal(s)})
	}
	return ops
}
