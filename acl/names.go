package acl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/wire"
)

// shortKey is how many digits of a key stand for it.
const shortKey = 12

// AgentName returns name normalised, or what is wrong with it.
func AgentName(name string) (string, error) {
	name = crdt.Normalize(name)
	return name, crdt.CheckLabel("name", name)
}

// Name returns the label of key, or the start of the key if it has none.
func (p *Policy) Name(key delta.Author) string {
	if m := p.members[key]; m != nil && m.name != "" {
		return m.name
	}
	return key.String()[:shortKey]
}

// Find returns the agent that who means: a name, a key, or the first twelve or
// more digits of one. Where a name is shared, a member comes before an agent
// that was removed.
func (p *Policy) Find(who string) (delta.Author, error) {
	who = crdt.Normalize(who)
	var whole delta.Author
	if whole.UnmarshalText([]byte(who)) == nil && p.members[whole].isAgent() {
		return whole, nil
	}
	var members, removed []delta.Author
	for key, m := range p.members {
		switch {
		case !m.isAgent() || m.name != who && (len(who) < shortKey || !strings.HasPrefix(key.String(), who)):
		case p.May(Caller{Key: key}, Member, ""):
			members = append(members, key)
		default:
			removed = append(removed, key)
		}
	}
	if len(members) == 0 {
		members = removed
	}
	switch slices.SortFunc(members, delta.Author.Compare); len(members) {
	case 0:
		return delta.Author{}, fmt.Errorf("%w: %.80q; `peerd agent list` shows those there are", ErrUnknownAgent, who)
	case 1:
		return members[0], nil
	}
	return delta.Author{}, crdt.Invalid("agent", "%q is the name of %d agents: give a key instead, such as %.*s or %.*s",
		who, len(members), shortKey, members[0], shortKey, members[1])
}

// isAgent is false of a founder key, and of one that was only ever banned.
func (m *member) isAgent() bool {
	return m != nil && slices.ContainsFunc(m.grants, func(g *grant) bool { return g.Right != Founder })
}

// ByKey returns a copy of r that names agents by key, as the log does.
func (p *Policy) ByKey(r Rules) (_ Rules, err error) {
	r = r.renamed(func(who string) string {
		if role, ok := strings.CutPrefix(who, crdt.RolePrefix); ok {
			_, unknown := p.Role(role)
			err = cmp.Or(err, unknown)
			return who
		}
		key, unknown := p.Find(who)
		err = cmp.Or(err, unknown)
		return key.String()
	})
	return r, err
}

// ByName is the reverse of ByKey, wherever a name means one agent.
func (p *Policy) ByName(r Rules) Rules { return r.renamed(p.label) }

func (p *Policy) label(who string) string {
	var key delta.Author
	if key.UnmarshalText([]byte(who)) == nil {
		if found, err := p.Find(p.Name(key)); err == nil && found == key {
			return p.Name(key)
		}
	}
	return who
}

// renamed returns a deep copy.
func (r Rules) renamed(rename func(who string) string) (c Rules) {
	if wire.Unmarshal(wire.Marshal(r), &c) != nil {
		return r // It holds text that check will refuse.
	}
	if c.Owner != nil && *c.Owner != "" {
		*c.Owner = rename(*c.Owner)
	}
	if c.Strategy != nil {
		for i, who := range c.Strategy.Authority {
			c.Strategy.Authority[i] = rename(who)
		}
	}
	return c
}
