package acl

import (
	"cmp"
	"errors"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// Grant gives one key one right. It is the content of a delta.Grant.
type Grant struct {
	Access
	Key  delta.Author `cbor:"3,keyasint"`
	Name string       `cbor:"4,keyasint"`
}

// Op returns the operation that makes the grant.
func (g Grant) Op() delta.Op { return delta.Op{Kind: delta.Grant, Content: wire.Marshal(g)} }

// Why an admitted operation is void.
var (
	ErrRevoked     = errors.New("its grant was revoked by someone who had not seen it")
	ErrBeyondRight = errors.New("it is beyond its author's right")
	ErrTakenBack   = errors.New("an admin took it back")
	ErrErased      = errors.New("it was erased")
)

// decode returns the content of a policy operation, or why it is void whatever
// else happens. under is the author's right, and empty in the genesis delta.
func decode(op *delta.Op, under Right) (content any, err error) {
	var allowed bool
	switch op.Kind {
	case delta.Grant:
		var g Grant
		err = cmp.Or(wire.Unmarshal(op.Content, &g), crdt.CheckLabel("name", g.Name))
		if !g.valid() {
			err = wire.ErrMalformed
		}
		content = g
		allowed = under == "" && g.Right == Founder || under != "" && g.Right.level() == under.level()+1
	case delta.Revoke:
		content, allowed = op.Links, under == Founder || under == Admin
	case delta.Ban:
		content, err = unmarshal[ban](op)
		allowed = under == Founder || under == Admin
	case delta.NewKey:
		content, err = unmarshal[newKey](op)
		allowed = under.Implies(Read) // A reader needs one to note its reads.
	case delta.ShareKeys:
		content, err = unmarshal[share](op)
		allowed = under.Implies(Read)
	case delta.AskKey:
		content, err = unmarshal[ask](op)
		allowed = under.Implies(Read)
	case delta.Install, delta.Commit, delta.Declare, delta.Seat, delta.Unseat, delta.Lease:
		content, allowed, err = decodeOrder(op, under)
	default:
		content, err = decodeAdmins(op)
		allowed = under == Admin
	}
	if err == nil && !allowed {
		err = ErrBeyondRight
	}
	if err != nil {
		return nil, err
	}
	return content, nil
}

// decodeAdmins is decode for the operations that only admins make.
func decodeAdmins(op *delta.Op) (any, error) {
	wellFormed := func(err error, ok bool) error {
		if err == nil && !ok {
			return wire.ErrMalformed
		}
		return err
	}
	switch op.Kind {
	case delta.TakeBack:
		return takeBack(op.Links), nil
	case delta.Erase:
		c, err := unmarshal[erase](op)
		return c, wellFormed(err, len(c.Runs) == len(op.Links))
	case delta.SetRules:
		c, err := unmarshal[change[Rules]](op)
		return c, cmp.Or(err, c.Value.check(c.Name))
	case delta.SetTrust:
		c, err := unmarshal[change[*crdt.Weight]](op)
		return c, wellFormed(cmp.Or(err, new(delta.Author).UnmarshalText([]byte(c.Name))), c.Value == nil || *c.Value <= crdt.MaxTrust)
	case delta.SetRole:
		c, err := unmarshal[change[[]Access]](op)
		fit := len(c.Value) <= limits.Patterns && !slices.ContainsFunc(c.Value, func(a Access) bool { return !a.definable() })
		return c, wellFormed(cmp.Or(err, crdt.CheckLabel("role", c.Name)), fit)
	}
	return nil, crdt.ErrUnknownKind
}

func unmarshal[T any](op *delta.Op) (v T, err error) {
	err = wire.Unmarshal(op.Content, &v)
	return v, err
}
