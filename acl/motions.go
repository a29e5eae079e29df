package acl

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// A motion is a policy delta of one operation that, like a write to an ordered
// namespace, has effect only once the voters have committed it.

// Consistency is what a namespace promises. The names are part of the format.
type Consistency string

// The levels. The last two are ordered by the voters.
const (
	// Eventual takes writes on any peer at any time, and keeps rivals.
	Eventual Consistency = "eventual"
	// Optimistic makes reads and writes linearizable.
	Optimistic Consistency = "optimistic"
	// Locked is Optimistic with leases.
	Locked Consistency = "locked"
)

// Check refuses a name that is no level.
func (c Consistency) Check() error {
	if c != Eventual && c != Optimistic && c != Locked {
		return crdt.Invalid("consistency", "is %.40q, and must be eventual, optimistic or locked", string(c))
	}
	return nil
}

// ErrUncommitted is why a motion, or a write to an ordered namespace, is void.
var ErrUncommitted = errors.New("the voters have not committed it")

// Declaration makes the namespace of its delta an ordered one, for good.
type Declaration struct {
	Level Consistency `cbor:"1,keyasint"`
	// Blinding is the content key that hides its slots from the voters. It stays
	// when the sealing key changes, so that a slot keeps its name.
	Blinding delta.ID `cbor:"2,keyasint"`
}

// Op returns the motion.
func (c Declaration) Op() delta.Op { return delta.Op{Kind: delta.Declare, Content: wire.Marshal(c)} }

// Blind stands for a slot or a subject to those who cannot read it.
type Blind [16]byte

// Blind returns the stand-in for a subject, or for a subject and a predicate.
func (k *ContentKey) Blind(names ...string) Blind {
	text := []byte("factmesh blind ")
	for _, name := range names {
		text = wire.AppendBytes(text, name)
	}
	mac := hmac.New(sha256.New, k.secret.Key[:])
	mac.Write(text)
	return Blind(mac.Sum(nil))
}

// Seat is a voter. Its key is made for it, and kept with its votes and nowhere
// else, so a peer that has lost those is no longer that voter.
type Seat struct {
	Peer string       `cbor:"1,keyasint"`
	Key  delta.Author `cbor:"2,keyasint"`
	// Grant is the operation that seated it, which its commits are made under.
	Grant delta.OpID `cbor:"-"`
}

// Op returns the motion that adds the voter.
func (s Seat) Op() delta.Op { return delta.Op{Kind: delta.Seat, Content: wire.Marshal(s)} }

type unseat struct {
	Peer string `cbor:"1,keyasint"`
}

// UnseatOp returns the motion that removes a peer from the voters.
func UnseatOp(peer string) delta.Op {
	return delta.Op{Kind: delta.Unseat, Content: wire.Marshal(unseat{peer})}
}

type motion struct {
	content   any
	author    delta.Author
	namespace string
}

// decodeOrder is decode for motions, and for the steps of the ledger.
func decodeOrder(op *delta.Op, under Right) (content any, allowed bool, err error) {
	valid := true
	switch allowed = under == Admin; op.Kind {
	case delta.Install:
		var c Seat
		c, err = unmarshal[Seat](op)
		content, allowed, valid = install(c), under == vote || under == Founder, len(op.Links) <= 1
	case delta.Commit:
		content, err = unmarshal[Commit](op)
		allowed, valid = under == vote, len(op.Links) == 1
	case delta.Declare:
		var c Declaration
		c, err = unmarshal[Declaration](op)
		content, valid = c, c.Level == Optimistic || c.Level == Locked
	case delta.Seat:
		content, err = unmarshal[Seat](op)
		allowed = allowed || under == ""
	case delta.Unseat:
		content, err = unmarshal[unseat](op)
	case delta.Lease:
		var c LeaseChange
		c, err = unmarshal[LeaseChange](op)
		content, allowed, valid = c, under.Implies(Write), 0 <= c.TTL && c.TTL <= limits.LeaseTime
	}
	if err == nil && !valid {
		err = wire.ErrMalformed
	}
	return content, allowed, err
}

// ErrSettled says of a motion that things are already as it asks.
var ErrSettled = errors.New("nothing would change")

// Judge returns why the voters must not commit d next, or nil. A write passes
// the subjects that it touches, and the lease that it is made under.
func (p *Policy) Judge(d *delta.Delta, subjects []Blind, lease uint64) error {
	if err := p.Admit(d); err != nil {
		return err
	}
	if g := p.grants[d.Grant]; g == nil || !g.live() {
		return fmt.Errorf("%w: the grant has been revoked", ErrDenied)
	}
	if d.Sealed() {
		if p.Consistency(d.Namespace) == Eventual {
			return crdt.Invalid("namespace", "%q is eventual, and takes no commit", d.Namespace)
		}
		return p.Unleased(d.Namespace, d.Author, lease, subjects)
	}
	if len(d.Ops) != 1 {
		return delta.ErrMalformed
	}
	content, err := decode(&d.Ops[0], p.Right(d.Grant))
	switch c := content.(type) {
	case Declaration:
		return cmp.Or(crdt.CheckPath("namespace", d.Namespace), p.Declarable(d.Namespace, c.Level))
	case Seat:
		return p.judgeSeat(c)
	case unseat:
		return p.judgeUnseat(c)
	case LeaseChange:
		return p.judgeLease(d, c)
	}
	return cmp.Or(err, delta.ErrMalformed)
}

// Declarable returns why ns cannot be given that level, whatever it holds.
func (p *Policy) Declarable(ns string, level Consistency) error {
	switch now := p.Consistency(ns); now {
	case level:
		return ErrSettled
	case Eventual:
		return nil
	default:
		return crdt.Invalid("consistency", "of %q is %s, and is declared once: use another namespace", ns, now)
	}
}

func (p *Policy) judgeSeat(s Seat) error {
	voters := p.ledger.tip.Voters
	switch i := slices.IndexFunc(voters, func(v Seat) bool { return v.Peer == s.Peer }); {
	case i >= 0 && voters[i].Key == s.Key:
		return ErrSettled
	case i >= 0 || p.Seated(s.Key):
		return crdt.Invalid("peer", "%s was a voter and has lost its votes: remove it, then add it again", s.Peer)
	}
	return crdt.CheckSize("voters", len(voters)+1, limits.Voters, "peers")
}

func (p *Policy) judgeUnseat(c unseat) error {
	switch voters := p.ledger.tip.Voters; {
	case !slices.ContainsFunc(voters, func(v Seat) bool { return v.Peer == c.Peer }):
		return crdt.Invalid("peer", "%.80q is not a voter", c.Peer)
	case len(voters) == 1:
		return crdt.Invalid("peer", "%s is the only voter: add another first", c.Peer)
	}
	return nil
}

// Reseated returns the voters as they are once the motion d has been committed.
func (p *Policy) Reseated(voters []Seat, d *delta.Delta) []Seat {
	if d.Sealed() {
		return voters
	}
	content, _ := decode(&d.Ops[0], p.Right(d.Grant))
	return reseated(voters, content)
}

func reseated(voters []Seat, content any) []Seat {
	switch c := content.(type) {
	case Seat:
		return append(slices.Clip(voters), c)
	case unseat:
		return slices.DeleteFunc(slices.Clone(voters), func(v Seat) bool { return v.Peer == c.Peer })
	}
	return voters
}

// describeOrder is Describe for motions. Commits and leases are routine, and
// have no text.
func describeOrder(content any) string {
	switch c := content.(type) {
	case install:
		return "installs a group of voters on " + c.Peer
	case Declaration:
		return "consistency is " + string(c.Level)
	case Seat:
		if c.Peer != "" { // That of the genesis delta has no peer until it installs a group.
			return "adds the voter " + c.Peer
		}
	case unseat:
		return "removes the voter " + c.Peer
	}
	return ""
}
