package acl

import (
	"crypto/ed25519"
	"fmt"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/wire"
)

// Credential is the signed deltas that lead from genesis to an agent's grant.
// With it the agent is recognised by peers that its grant has not reached.
type Credential [][]byte

// maxChain is genesis, an admin's appointment and an agent's grant.
const maxChain = 3

// Found starts a network in which founder has appointed its first admin, and has
// named the seat that may start the voters' group. The credential is that
// admin's, and is the whole log so far.
func Found(founder *Identity, admin, seat delta.Author, name string, now hlc.Timestamp) (delta.ID, Credential, error) {
	genesis, err := founder.Sign(delta.Header{Stamp: now},
		[]delta.Op{Grant{Right: Founder, Key: founder.Key(), Name: "founder"}.Op(), Seat{Key: seat}.Op()})
	if err != nil {
		return delta.ID{}, nil, err
	}
	g := genesis.Delta()
	appointment, err := founder.Sign(
		delta.Header{Network: g.ID, Grant: g.OpID(0), Parents: []delta.ID{g.ID}, Stamp: now.Next()},
		[]delta.Op{Grant{Right: Admin, Pattern: "*", Key: admin, Name: name}.Op()})
	if err != nil {
		return delta.ID{}, nil, err
	}
	return g.ID, Credential{g.Bytes(), appointment.Delta().Bytes()}, nil
}

// Chain returns the IDs of the deltas in key's credential, or nothing if key is
// not a member.
func (p *Policy) Chain(key delta.Author) []delta.ID {
	if g := p.grantFor(Caller{Key: key}, Member, ""); g != nil {
		return g.chain()
	}
	return nil
}

// chain returns the deltas from genesis to the act.
func (a *act) chain() []delta.ID {
	if a.under == nil {
		return []delta.ID{a.id.Delta}
	}
	return append(a.under.chain(), a.id.Delta)
}

// replay checks a chain and folds it into a policy of its own.
func (c Credential) replay(network delta.ID) (*Policy, error) {
	if len(c) > maxChain {
		return nil, fmt.Errorf("%w: its credential is too long", ErrStranger)
	}
	p := NewPolicy()
	for pos, raw := range c {
		v, err := delta.Verify(raw, network)
		if err == nil {
			err = p.Admit(v.Delta())
		}
		if err != nil {
			return nil, fmt.Errorf("%w: its credential holds a %w", ErrStranger, err)
		}
		if !v.Delta().Sealed() {
			p.Apply(v.Delta(), pos, func() []int { return nil })
		}
	}
	return p, nil
}

// Recognize returns the name of key if it is a member, going by this policy
// first and by the credential where the policy has not heard of it.
func (p *Policy) Recognize(network delta.ID, key delta.Author, c Credential) (string, error) {
	if p.Noticed(key) {
		return "", ErrRemoved
	}
	if p.May(Caller{Key: key}, Member, "") {
		return p.Name(key), nil
	}
	shown, err := c.replay(network)
	if err != nil {
		return "", err
	}
	g := shown.grantFor(Caller{Key: key}, Member, "")
	if g == nil {
		return "", ErrStranger
	}
	if !p.stands(g) {
		return "", ErrRemoved
	}
	return shown.Name(key), nil
}

// stands reports whether a grant from a replayed chain is live as far as p knows.
// One that is not held cannot be an ancestor of a revocation that is. So it
// stands only if what it rests on is live, and its key is not banned.
func (p *Policy) stands(g *grant) bool {
	for ; g != nil; g = g.under {
		if held := p.grants[g.id]; held != nil {
			return held.live()
		}
		if m := p.members[g.Key]; m != nil {
			for range (&grant{Grant: g.Grant, holder: m}).binding {
				return false
			}
		}
	}
	return true
}

// Proof shows that the sender on one link holds an agent's key.
type Proof struct {
	_         struct{} `cbor:",toarray"`
	Key       delta.Author
	Signature []byte
}

// Prove binds the identity to the link between two libp2p peers, whose IDs the
// transport has authenticated, so that the proof is of no use on any other.
func (id *Identity) Prove(network delta.ID, from, to string) Proof {
	return Proof{Key: id.Key(), Signature: ed25519.Sign(id.key(), linkStatement(network, from, to))}
}

// Holds reports whether the proof was made for this link.
func (p Proof) Holds(network delta.ID, from, to string) bool {
	return ed25519.Verify(p.Key[:], linkStatement(network, from, to), p.Signature)
}

func linkStatement(network delta.ID, from, to string) []byte {
	return wire.AppendBytes(wire.AppendBytes(append([]byte("factmesh link "), network[:]...), from), to)
}
