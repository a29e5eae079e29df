package acl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/wire"
)

// Grant gives one key one right. It is the content of a delta.Grant.
type Grant struct {
	Access
	Key  delta.Author `cbor:"3,keyasint"`
	Name string       `cbor:"4,keyasint"`
}

// ban is the content of a delta.Ban. A delta.Revoke has none: it links to the
// grants that it ends.
type ban struct {
	Key delta.Author `cbor:"1,keyasint"`
}

// Op returns the operation that makes the grant.
func (g Grant) Op() delta.Op { return delta.Op{Kind: delta.Grant, Content: wire.Marshal(g)} }

// RevokeOp returns the operation that ends grants.
func RevokeOp(grants []delta.OpID) delta.Op {
	return delta.Op{Kind: delta.Revoke, Links: slices.SortedFunc(slices.Values(grants), delta.OpID.Compare)}
}

// BanOp returns the operation that ends every grant to key for good, those made
// at the same time or later too.
func BanOp(key delta.Author) delta.Op {
	return delta.Op{Kind: delta.Ban, Content: wire.Marshal(ban{key})}
}

// Why an admitted operation is void.
var (
	ErrRevoked     = errors.New("its grant was revoked by someone who had not seen it")
	ErrBeyondRight = errors.New("it is beyond its author's right")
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
		allowed = under != Read && under.Implies(Read)
	case delta.ShareKeys:
		content, err = unmarshal[share](op)
		allowed = under.Implies(Read)
	case delta.AskKey:
		content, err = unmarshal[ask](op)
		allowed = under.Implies(Read)
	default:
		err = crdt.ErrUnknownKind
	}
	if err == nil && !allowed {
		err = ErrBeyondRight
	}
	if err != nil {
		return nil, err
	}
	return content, nil
}

func unmarshal[T any](op *delta.Op) (v T, err error) {
	err = wire.Unmarshal(op.Content, &v)
	return v, err
}

// Describe says what the policy operation at index i of d does, and whom it
// concerns. It returns no text for the handling of keys, which changes no right.
func (p *Policy) Describe(d *delta.Delta, i int) (text string, concerns []delta.Author, void error) {
	content, void := decode(&d.Ops[i], p.Right(d.Grant))
	switch c := content.(type) {
	case nil:
		text = "nothing"
	case Grant:
		text, concerns = fmt.Sprintf("%s to %s", c.Access, c.Name), []delta.Author{c.Key}
	case ban:
		text, concerns = "removes "+p.Name(c.Key), []delta.Author{c.Key}
	case []delta.OpID:
		for _, g := range p.lookup(c) {
			if text != "" {
				text += ", "
			}
			text, concerns = text+fmt.Sprintf("%s from %s", g.Access, g.Name), append(concerns, g.Key)
		}
	}
	return text, concerns, void
}
