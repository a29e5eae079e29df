package acl

import (
	"cmp"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// Caller is who makes a call on this peer.
type Caller struct {
	Key delta.Author
	// Within, unless nil, narrows the key's rights to those that it lists too.
	Within []Access
}

// Authorize returns the grant under which c has right on ns, which is empty for
// a right on the network.
func (p *Policy) Authorize(c Caller, right Right, ns string) (delta.OpID, error) {
	if g := p.grantFor(c, right, ns); g != nil {
		return g.id, nil
	}
	if p.members[c.Key] == nil {
		return delta.OpID{}, ErrStranger
	}
	if p.grantFor(Caller{Key: c.Key}, Member, "") == nil {
		return delta.OpID{}, ErrRemoved
	}
	return delta.OpID{}, &DeniedError{p.Name(c.Key), right, ns}
}

// May reports whether Authorize would succeed.
func (p *Policy) May(c Caller, right Right, ns string) bool { return p.grantFor(c, right, ns) != nil }

// grantFor prefers a grant of exactly the right asked for, so that revoking
// another one voids as little as it can.
func (p *Policy) grantFor(c Caller, right Right, ns string) (found *grant) {
	m := p.members[c.Key]
	allows := func(a Access) bool { return a.Allows(right, ns) }
	if m == nil || c.Within != nil && right != Member && !slices.ContainsFunc(c.Within, allows) {
		return nil
	}
	for _, g := range m.grants {
		if allows(g.Access) && g.live() {
			if g.Right == right {
				return g
			}
			found = cmp.Or(found, g)
		}
	}
	return found
}

// Name returns the label of key, or the start of the key if it has none.
func (p *Policy) Name(key delta.Author) string {
	if m := p.members[key]; m != nil && m.name != "" {
		return m.name
	}
	return key.String()[:12]
}

// Held is a grant in the log.
type Held struct {
	Grant
	ID delta.OpID
	// Live is false once it is revoked or void.
	Live bool
}

// Grants returns every grant ever made to key, in order of arrival.
func (p *Policy) Grants(key delta.Author) (held []Held) {
	if m := p.members[key]; m != nil {
		for _, g := range m.grants {
			held = append(held, Held{g.Grant, g.id, g.live()})
		}
	}
	return held
}

// Lacking returns what of wanted the grants held do not give. Unless again is
// set, a grant that was revoked still counts as given.
func Lacking(held []Held, wanted []Access, again bool) []Access {
	return slices.DeleteFunc(slices.Clone(wanted), func(a Access) bool {
		return slices.ContainsFunc(held, func(h Held) bool {
			if h.Live {
				return h.Includes(a)
			}
			return !again && h.Access == a
		})
	})
}

// Agent is a member of the network and what it may do now.
type Agent struct {
	Name        string       `json:"name"`
	Key         delta.Author `json:"key"`
	Permissions Permissions  `json:"permissions"`
	// Removed is true of an agent that is a member no longer.
	Removed bool `json:"removed,omitempty"`
}

// Agents lists everyone who is or was a member, by name and then key.
func (p *Policy) Agents() (agents []Agent) {
	for key, m := range p.members {
		if !slices.ContainsFunc(m.grants, func(g *grant) bool { return g.Right != Founder }) {
			continue
		}
		var live []Access
		for _, g := range m.grants {
			if g.live() {
				live = append(live, g.Access)
			}
		}
		agents = append(agents, Agent{m.name, key, PermissionsOf(live), len(live) == 0})
	}
	slices.SortFunc(agents, func(a, b Agent) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Key.Compare(b.Key)) })
	return agents
}

// readers lists the keys that may read ns, ascending.
func (p *Policy) readers(ns string) (keys []delta.Author) {
	for key := range p.members {
		if p.May(Caller{Key: key}, Read, ns) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, delta.Author.Compare)
	return keys
}
