package model

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// View is the part of a Log that one peer holds. Each answer is worked out afresh
// from ancestry, so none can depend on the order of arrival. It is immutable.
type View struct {
	log  *Log
	held *big.Int
}

// Empty returns the view that holds nothing.
func (l *Log) Empty() View { return View{l, new(big.Int)} }

// With returns v and more of the Log's deltas.
func (v View) With(ids ...delta.ID) View {
	held := new(big.Int).Set(v.held)
	for _, id := range ids {
		held.SetBit(held, v.log.nodes[id].number, 1)
	}
	return View{v.log, held}
}

func (v View) holds(a *act) bool { return v.held.Bit(a.number) == 1 }

// level is lower for greater authority.
func level(right string) int {
	switch right {
	case "founder":
		return 0
	case "admin":
		return 1
	}
	return 2
}

// level is that of the grant that n was made under. The genesis delta is above all.
func (v View) level(n *node) int {
	if g := v.log.grants[n.Grant]; g != nil {
		return level(g.grant.Right)
	}
	return -1
}

// backs reports whether g gives effect to n, or with nil to what is made from now on.
func (v View) backs(g *act, n *node) bool {
	binds := func(end *act) bool {
		aimed := end.ban.Key == g.grant.Key || slices.Contains(end.links, g.id)
		spares := n != nil && end.past.Bit(n.number) == 1
		return aimed && v.holds(end) && !spares && v.level(end.node) < level(g.grant.Right) && v.backed(end.node)
	}
	return v.holds(g) && v.level(g.node)+1 == level(g.grant.Right) && v.backed(g.node) &&
		!slices.ContainsFunc(v.log.byKind[delta.Revoke], binds) && !slices.ContainsFunc(v.log.byKind[delta.Ban], binds)
}

func (v View) backed(n *node) bool { return n.IsGenesis() || v.backs(v.log.grants[n.Grant], n) }

// ruling returns the operations of a kind that admins have made and that count.
func (v View) ruling(kind delta.Kind) []*act {
	return slices.DeleteFunc(slices.Clone(v.log.byKind[kind]), func(a *act) bool { return !v.holds(a) || v.level(a.node) != 1 || !v.backed(a.node) })
}

// Counts reports whether a delta of the view is neither revoked nor taken back.
func (v View) Counts(id delta.ID) bool {
	n := v.log.nodes[id]
	takes := func(a *act) bool { return n.Sealed() && slices.Contains(a.links, delta.OpID{Delta: id}) }
	return v.backed(n) && !slices.ContainsFunc(v.ruling(delta.TakeBack), takes)
}

// Erased reports whether an operation of the view is.
func (v View) Erased(id delta.OpID) bool {
	return slices.ContainsFunc(v.ruling(delta.Erase), func(e *act) bool { return e.names(v.log.nodes[id.Delta], int(id.Index)) })
}

// Erasures calls visit for each in ns, with what its author held and a test for the
// operations that it names.
func (v View) Erasures(ns string, visit func(seen View, names func(delta.OpID) bool)) {
	for _, e := range v.ruling(delta.Erase) {
		if e.Namespace == ns {
			visit(View{v.log, &e.past}, func(id delta.OpID) bool { return e.names(v.log.nodes[id.Delta], int(id.Index)) })
		}
	}
}

// Holds reports whether a delta is in the view.
func (v View) Holds(id delta.ID) bool {
	return v.log.Has(id) && v.held.Bit(v.log.nodes[id].number) == 1
}

// gives lists what each right implies, besides itself.
var gives = map[string][]string{
	"admin": {"write", "append", "propose", "approve", "read", "member"},
	"write": {"append", "propose", "read", "member"},
	"read":  {"member"}, "append": {"read", "member"}, "propose": {"read", "member"}, "approve": {"read", "member"},
}

// allows takes an empty ns for the network, and also a pattern.
func (a Access) allows(right, ns string) bool {
	covers := ns == "" || a.Pattern == "*" || a.Pattern == ns ||
		strings.HasSuffix(a.Pattern, "/*") && strings.HasPrefix(ns+"/", strings.TrimSuffix(a.Pattern, "*"))
	return covers && (a.Right == right || slices.Contains(gives[a.Right], right))
}

func (v View) live(key delta.Author) (live []Access) {
	for _, g := range v.log.byKey[key] {
		if v.backs(g, nil) {
			live = append(live, g.grant.Access)
		}
	}
	return live
}

// May reports whether key has right on ns now.
func (v View) May(key delta.Author, right, ns string) bool {
	return slices.ContainsFunc(v.live(key), func(a Access) bool { return a.allows(right, ns) })
}

// Holders lists those who were given the content key of a delta.
func (v View) Holders(key delta.ID) (holders []delta.Author) {
	for _, a := range v.log.byKind[delta.ShareKeys] {
		if v.holds(a) && slices.Contains(a.share.Keys, key) {
			holders = append(holders, a.share.To)
		}
	}
	return holders
}

var builtInRoles = map[string][]Access{
	"reader":   {{Right: "read", Pattern: "*"}},
	"writer":   {{Right: "write", Pattern: "*"}},
	"reviewer": {{Right: "append", Pattern: "*"}, {Right: "approve", Pattern: "*"}},
}

func (v View) role(name string) []Access {
	changes := slices.DeleteFunc(v.ruling(delta.SetRole), func(a *act) bool { return a.role.Name != name })
	if len(changes) == 0 {
		return builtInRoles[name]
	}
	return slices.MaxFunc(changes, func(a, b *act) int { return cmp.Or(a.role.At.Compare(b.role.At), a.id.Compare(b.id)) }).role.Rights
}

// Misfit returns a right that key has by a role and should not, or the reverse.
func (v View) Misfit(key delta.Author) (Access, bool) {
	var has, due []Access
	for _, a := range v.live(key) {
		switch {
		case a.Role == "":
		case a.Right != "member":
			has = append(has, a)
		default:
			for _, right := range v.role(a.Role) {
				due = append(due, Access{right.Right, right.Pattern, a.Role})
			}
		}
	}
	for _, pair := range [][2][]Access{{has, due}, {due, has}} {
		for _, a := range pair[0] {
			if !slices.ContainsFunc(pair[1], func(b Access) bool { return b.Role == a.Role && b.allows(a.Right, a.Pattern) }) {
				return a, true
			}
		}
	}
	return Access{}, false
}
