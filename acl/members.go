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
	if right != Read && right != Member && p.Noticed(c.Key) {
		return delta.OpID{}, ErrRemoved
	}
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

// May reports whether the log gives c right on ns.
func (p *Policy) May(c Caller, right Right, ns string) bool {
	return slices.ContainsFunc(p.usable(c, right, ns), func(g *grant) bool { return g.gives(right, ns) })
}

// usable returns c's grants, unless it has been narrowed to less than right on ns.
func (p *Policy) usable(c Caller, right Right, ns string) []*grant {
	m := p.members[c.Key]
	if m == nil || c.Within != nil && right != Member && !slices.ContainsFunc(c.Within, func(a Access) bool { return a.Allows(right, ns) }) {
		return nil
	}
	return m.grants
}

func (g *grant) gives(right Right, ns string) bool { return g.Allows(right, ns) && g.live() }

// grantFor prefers a grant of exactly the right asked for, so that revoking
// another one voids as little as it can.
func (p *Policy) grantFor(c Caller, right Right, ns string) (found *grant) {
	for _, g := range p.usable(c, right, ns) {
		if g.gives(right, ns) {
			if g.Right == right && !g.isMarker() {
				return g
			}
			found = cmp.Or(found, g)
		}
	}
	return found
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

// Agent is a member of the network and what it may do now, besides writing in its Home.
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
		if !m.isAgent() {
			continue
		}
		var live []Access
		for _, g := range m.grants {
			if g.live() && g.Access != HomeAccess(key) {
				live = append(live, g.Access)
			}
		}
		agents = append(agents, Agent{m.name, key, PermissionsOf(live), len(live) == 0})
	}
	slices.SortFunc(agents, func(a, b Agent) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Key.Compare(b.Key)) })
	return agents
}

// Self lists c alone. A narrowed caller is shown only the rights that it can use,
// since the patterns of the rest may name other tenants.
func (p *Policy) Self(c Caller) []Agent {
	self := slices.DeleteFunc(p.Agents(), func(a Agent) bool { return a.Key != c.Key })
	if c.Within == nil || len(self) == 0 {
		return self
	}
	var usable []Access
	for _, g := range p.members[c.Key].grants {
		for _, w := range c.Within {
			for _, a := range []Access{w, {Right: w.Right, Pattern: g.Pattern}, {Right: g.Right, Pattern: w.Pattern}, g.Access} {
				if a.Pattern != "" && g.live() && g.Access != HomeAccess(c.Key) && g.Allows(a.Right, string(a.Pattern)) && w.Allows(a.Right, string(a.Pattern)) {
					usable = append(usable, Access{Right: a.Right, Pattern: a.Pattern})
				}
			}
		}
	}
	self[0].Permissions = PermissionsOf(usable)
	return self
}

// Holder is an agent's rights in one namespace.
type Holder struct {
	Name   string       `json:"name"`
	Key    delta.Author `json:"key"`
	Rights []Right      `json:"rights"`
	// Through are the grants that give them.
	Through []Access `json:"through"`
}

// Holders lists who may do what in ns, by name and then key.
func (p *Policy) Holders(ns string) (holders []Holder) {
	for _, a := range p.Agents() {
		h := Holder{Name: a.Name, Key: a.Key}
		for _, right := range []Right{Read, Propose, Append, Write, Approve, Admin} {
			if p.May(Caller{Key: a.Key}, right, ns) {
				h.Rights = append(h.Rights, right)
			}
		}
		for _, g := range p.members[a.Key].grants {
			if g.Allows(Read, ns) && g.live() && !slices.Contains(h.Through, g.Access) {
				h.Through = append(h.Through, g.Access)
			}
		}
		if len(h.Rights) > 0 {
			holders = append(holders, h)
		}
	}
	return holders
}

// Admins counts the keys that are admins now.
func (p *Policy) Admins() (count int) {
	for key := range p.members {
		if p.May(Caller{Key: key}, Admin, "") {
			count++
		}
	}
	return count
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
