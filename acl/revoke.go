package acl

import (
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/wire"
)

// ban is the content of a delta.Ban. A delta.Revoke has none: it links to the
// grants that it ends.
type ban struct {
	Key delta.Author `cbor:"1,keyasint"`
}

// RevokeOps returns what ends grants: one operation, or none for no grants.
func RevokeOps(grants []delta.OpID) []delta.Op {
	if len(grants) == 0 {
		return nil
	}
	return []delta.Op{{Kind: delta.Revoke, Links: slices.SortedFunc(slices.Values(grants), delta.OpID.Compare)}}
}

// BanOp returns the operation that ends every grant to key for good, those made
// at the same time or later too.
func BanOp(key delta.Author) delta.Op {
	return delta.Op{Kind: delta.Ban, Content: wire.Marshal(ban{key})}
}

// Taking returns the grants to revoke so that key loses access. Taking a right
// takes it on every pattern within the one given, and taking a role takes all of
// its grants. It is an error if key would keep any of access, or had none of it.
func (p *Policy) Taking(key delta.Author, access []Access) (grants []delta.OpID, _ error) {
	home := HomeAccess(key) // It is taken only by name.
	held := slices.DeleteFunc(p.Grants(key), func(h Held) bool { return !h.Live || h.Access == home && !slices.Contains(access, home) })
	takes := func(a Access, h Held) bool {
		if a.isMarker() {
			return h.Role == a.Role
		}
		return h.Role == "" && h.Right == a.Right && a.Pattern.Covers(string(h.Pattern))
	}
	taken := func(h Held) bool { return slices.ContainsFunc(access, func(a Access) bool { return takes(a, h) }) }
	for _, a := range access {
		for _, h := range held {
			overlaps := h.Pattern.Covers(string(a.Pattern)) || a.Pattern.Covers(string(h.Pattern))
			if !a.isMarker() && !taken(h) && h.Right.Implies(a.Right) && overlaps {
				return nil, crdt.Invalid("permissions", "would leave %s with %s through its grant of %s: revoke that too, and grant again what it should keep",
					p.Name(key), a, h.Access)
			}
		}
		if !slices.ContainsFunc(held, func(h Held) bool { return takes(a, h) }) {
			return nil, crdt.Invalid("permissions", "name %s, which %s does not have", a, p.Name(key))
		}
	}
	for _, h := range held {
		if taken(h) {
			grants = append(grants, h.ID)
		}
	}
	return grants, nil
}

// Banned reports whether key has been removed for good.
func (p *Policy) Banned(key delta.Author) bool { return p.banOf(key) != nil }

func (p *Policy) banOf(key delta.Author) *sighted {
	if m := p.members[key]; m != nil && !p.May(Caller{Key: key}, Member, "") {
		if i := slices.IndexFunc(m.bans, (*sighted).counts); i >= 0 {
			return m.bans[i]
		}
	}
	return nil
}

// A removed agent's peer gets no more deltas, so its ban never reaches its log.
// It is shown a notice instead: the signed chain from genesis to the ban.

// NoticeChain returns the IDs of the deltas in the notice for key, or nothing.
func (p *Policy) NoticeChain(key delta.Author) []delta.ID {
	if b := p.banOf(key); b != nil {
		return b.chain()
	}
	return nil
}

// Heed takes a notice for key. Until the log shows otherwise, Authorize then lets
// key only read, so that no write is acknowledged which would count nowhere.
func (p *Policy) Heed(network delta.ID, key delta.Author, notice Credential) error {
	shown, err := notice.replay(network)
	if err != nil {
		return err
	}
	if m := shown.members[key]; m != nil && len(m.bans) > 0 {
		p.notices[key] = m.bans[0]
	}
	if !p.Noticed(key) {
		return fmt.Errorf("%w: the notice removes no agent here", ErrStranger)
	}
	return nil
}

// Noticed reports whether a notice stands against key. One lapses when its
// author turns out to have been removed, or cannot bind an admin.
func (p *Policy) Noticed(key delta.Author) bool {
	b := p.notices[key]
	return b != nil && p.stands(b.under) && (b.under.Right == Founder || p.grantFor(Caller{Key: key}, Admin, "") == nil)
}
