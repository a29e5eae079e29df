package peer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/quorum"
)

// keysFormat numbers the layout of keys.json and founder.key.
const keysFormat = 1

// keys is keys.json: everything about a peer that other peers cannot give back.
// A value is never changed once it is shared; see Peer.editKeys.
type keys struct {
	Format  int      `json:"format"`
	Network delta.ID `json:"network"`
	// Host is the seed of the libp2p key.
	Host []byte `json:"host"`
	// Agents are in the order that they came. The first acts by default.
	Agents      []hostedAgent               `json:"agents"`
	Invitations map[delta.ID]acl.Invitation `json:"invitations,omitempty"`
	Tokens      map[string]tokenRecord      `json:"tokens,omitempty"`
}

type hostedAgent struct {
	Name string `json:"name"`
	Key  secret `json:"key"`
	// Credential lets an agent that founded or joined be recognised even after
	// the log is lost.
	Credential acl.Credential `json:"credential,omitempty"`
	// Ticket is the last one that it redeemed, and Until the heads that the
	// issuer held then.
	Ticket delta.ID   `json:"ticket,omitzero"`
	Until  []delta.ID `json:"until,omitempty"`
	// Joining is set until its first ticket has been answered or, if it came as
	// an Identity, until it has caught up.
	Joining bool `json:"joining,omitempty"`
	// Granted is set once it has been made a member.
	Granted bool `json:"granted,omitempty"`
	// Epoch changes its local token.
	Epoch int `json:"epoch,omitempty"`
}

// secret is an identity as it is written to a file.
type secret struct{ *acl.Identity }

func newSecret() secret {
	id, _ := acl.NewIdentity(rand.Reader) // The system's randomness does not fail.
	return secret{id}
}

func (s secret) MarshalJSON() ([]byte, error) { return json.Marshal(s.Seed()) }

func (s *secret) UnmarshalJSON(data []byte) (err error) {
	var seed []byte
	if err = json.Unmarshal(data, &seed); err == nil {
		*s, err = secretOf(seed)
	}
	return err
}

func secretOf(seed []byte) (secret, error) {
	id, err := acl.NewIdentity(bytes.NewReader(seed))
	return secret{id}, err
}

// founderKey is founder.key. It is a file of its own so that it can be moved
// somewhere safe.
type founderKey struct {
	Format int    `json:"format"`
	Key    secret `json:"key"`
}

func newKeys(network delta.ID) *keys {
	return &keys{Format: keysFormat, Network: network, Host: newSecret().Seed()}
}

func (k *keys) clone() *keys {
	c := *k
	c.Agents = slices.Clone(k.Agents)
	c.Invitations, c.Tokens = map[delta.ID]acl.Invitation{}, map[string]tokenRecord{}
	maps.Copy(c.Invitations, k.Invitations)
	maps.Copy(c.Tokens, k.Tokens)
	return &c
}

// named returns the hosted agent of that name, or nil.
func (k *keys) named(name string) *hostedAgent {
	return k.find(func(a hostedAgent) bool { return a.Name == name })
}

func (k *keys) owner(key delta.Author) *hostedAgent {
	return k.find(func(a hostedAgent) bool { return a.Key.Key() == key })
}

func (k *keys) find(match func(hostedAgent) bool) *hostedAgent {
	if i := slices.IndexFunc(k.Agents, match); i >= 0 {
		return &k.Agents[i]
	}
	return nil
}

// first returns the agent that acts by default, or nil if none has joined yet.
func (k *keys) first() *hostedAgent {
	return k.find(func(a hostedAgent) bool { return !a.Joining })
}

// loadKeys returns nil if the home has none.
func (h *home) loadKeys() (*keys, error) {
	var head struct{ Format int }
	if found, err := h.load(keysFile, &head); !found || err != nil {
		return nil, err
	}
	path := filepath.Join(h.dir, keysFile)
	if head.Format > keysFormat {
		return nil, fmt.Errorf("%w (%s has format %d; this one reads %d): upgrade to open it", ErrNewerFormat, path, head.Format, keysFormat)
	}
	k := new(keys)
	if _, err := h.load(keysFile, k); err != nil {
		return nil, err
	}
	keyless := func(a hostedAgent) bool { return a.Key.Identity == nil }
	if k.Format != keysFormat || k.Network.IsZero() || len(k.Host) != ed25519.SeedSize || k.find(keyless) != nil {
		return nil, fmt.Errorf("%s is damaged: restore it from a backup, or join again in an empty directory", path)
	}
	return k, nil
}

// settleKeys returns the keys to run with. Given none, it founds a network or
// prepares to join the ticket's; it never founds one where that may be a mistake.
func (h *home) settleKeys(ctx context.Context, k *keys, ticket *acl.Ticket, o *options) (*keys, error) {
	switch {
	case k == nil:
		if claimed, err := eventlog.Claimed(ctx, h.store); err != nil || claimed {
			return nil, cmp.Or(err, fmt.Errorf("%s holds a log but no %s: put that file back, or use an empty directory", h.dir, keysFile))
		}
	case o.identity != nil:
	case ticket == nil && k.first() == nil:
		return nil, fmt.Errorf("%w %s yet: its join did not finish; start it again with the ticket or the identity", ErrNoPeer, h.dir)
	case ticket == nil || ticket.Network == k.Network:
		return k, nil
	case k.first() != nil:
		return nil, fmt.Errorf("%w: %s is in another network than the ticket; join in an empty directory", ErrOtherNetwork, h.dir)
	default: // An earlier join got nowhere, so nothing is lost by starting over.
		if err := eventlog.Release(ctx, h.store); err != nil {
			return nil, err
		}
	}
	if o.identity != nil {
		return h.assume(k, o.identity)
	}
	if ticket != nil {
		k = newKeys(ticket.Network)
		return k, h.save(keysFile, k)
	}
	if o.mustExist || len(o.connect) > 0 {
		return nil, noPeer(h.dir)
	}
	return h.found(ctx, o)
}

func (h *home) found(ctx context.Context, o *options) (*keys, error) {
	// A founder key that is already here is used, never written over. A crash
	// may have left it, or it may be the only copy of another network's.
	founder, err := h.founder()
	if err == nil && founder == nil {
		founder = newSecret().Identity
		err = h.save(founderFile, founderKey{keysFormat, secret{founder}})
	}
	if err != nil {
		return nil, err
	}
	admin, seat := newSecret(), newSecret()
	network, credential, err := acl.Found(founder, admin.Key(), seat.Key(), o.name, hlc.At(o.now()))
	if err == nil {
		err = quorum.Reserve(ctx, h.store, seat.Identity)
	}
	if err != nil {
		return nil, err
	}
	k := newKeys(network)
	k.Agents = []hostedAgent{{Name: o.name, Key: admin, Credential: credential, Granted: true}}
	return k, h.save(keysFile, k)
}

// founder returns the founder key, or nil if it is not kept here.
func (h *home) founder() (*acl.Identity, error) {
	var f founderKey
	_, err := h.load(founderFile, &f)
	return f.Key.Identity, err
}

// editKeys saves a changed copy of the keys and then puts it in use.
func (p *Peer) editKeys(edit func(*keys) error) error {
	p.editing.Lock()
	defer p.editing.Unlock()
	k := p.keys.Load().clone()
	if err := edit(k); err != nil {
		return err
	}
	if err := p.home.save(keysFile, k); err != nil {
		return err
	}
	p.keys.Store(k)
	return nil
}
