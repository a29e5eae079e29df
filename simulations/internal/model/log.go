package model

import (
	"crypto/sha256"
	"math/big"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/wire"
)

// Log is every delta that any peer has held, with the operations on policy read
// as docs/format.md gives them. The zero value has none.
type Log struct {
	nodes  map[delta.ID]*node
	grants map[delta.OpID]*act
	// byKey has the grants to each key, and byKind the other operations on policy.
	byKey  map[delta.Author][]*act
	byKind map[delta.Kind][]*act
}

type node struct {
	*delta.Delta
	number int
	past   big.Int // by number, all that it descends from
}

// Access is a right on a pattern, and the role that it comes with.
type Access struct {
	Right   string `cbor:"1,keyasint"`
	Pattern string `cbor:"2,keyasint"`
	Role    string `cbor:"5,keyasint"`
}

// act is an operation on policy. Only the content of its own kind is filled in.
type act struct {
	*node
	id    delta.OpID
	links []delta.OpID
	grant struct {
		Access
		Key delta.Author `cbor:"3,keyasint"`
	}
	ban struct {
		Key delta.Author `cbor:"1,keyasint"`
	}
	share struct {
		To   delta.Author `cbor:"1,keyasint"`
		Keys []delta.ID   `cbor:"2,keyasint"`
	}
	erase struct {
		Runs    []uint32   `cbor:"1,keyasint"`
		Retries [][16]byte `cbor:"2,keyasint"`
	}
	role struct {
		Name   string        `cbor:"1,keyasint"`
		Rights []Access      `cbor:"2,keyasint"`
		At     hlc.Timestamp `cbor:"3,keyasint"`
	}
}

// Has reports whether the delta has been added.
func (l *Log) Has(id delta.ID) bool { return l.nodes[id] != nil }

// Add enters a delta whose policy is well formed, after its parents.
func (l *Log) Add(d *delta.Delta) error {
	if l.nodes == nil {
		*l = Log{map[delta.ID]*node{}, map[delta.OpID]*act{}, map[delta.Author][]*act{}, map[delta.Kind][]*act{}}
	}
	n := &node{Delta: d, number: len(l.nodes)}
	for _, id := range d.Parents {
		n.past.Or(&n.past, &l.nodes[id].past).SetBit(&n.past, l.nodes[id].number, 1)
	}
	if l.nodes[d.ID] = n; d.Sealed() {
		return nil
	}
	for i, op := range d.Ops {
		a := &act{node: n, id: d.OpID(i), links: op.Links}
		contents := map[delta.Kind]any{delta.Grant: &a.grant, delta.Ban: &a.ban, delta.ShareKeys: &a.share, delta.Erase: &a.erase, delta.SetRole: &a.role}
		if content := contents[op.Kind]; content != nil {
			if err := wire.Unmarshal(op.Content, content); err != nil {
				return err
			}
		}
		if op.Kind == delta.Grant {
			l.grants[a.id], l.byKey[a.grant.Key] = a, append(l.byKey[a.grant.Key], a)
		} else {
			l.byKind[op.Kind] = append(l.byKind[op.Kind], a)
		}
	}
	return nil
}

// names reports whether an erasure covers operation i of d.
func (e *act) names(d *node, i int) bool {
	for j, link := range e.links {
		if link.Delta == d.ID && d.Namespace == e.Namespace && int(link.Index) <= i && i < int(link.Index+e.erase.Runs[j]) {
			return true
		}
	}
	if len(d.Ops[i].Tag) == 0 {
		return false
	}
	mark := sha256.Sum256(slices.Concat(d.Author[:], d.Ops[i].Tag, []byte(d.Namespace)))
	return slices.Contains(e.erase.Retries, [16]byte(mark[:]))
}

// Threatened reports whether any erasure names an operation, be that erasure void
// or lost. Some peer may then have destroyed the content.
func (l *Log) Threatened(id delta.OpID) bool {
	return slices.ContainsFunc(l.byKind[delta.Erase], func(e *act) bool { return l.Has(id.Delta) && e.names(l.nodes[id.Delta], int(id.Index)) })
}
