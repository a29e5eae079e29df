package acl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// Right is one thing that a grant allows. The names are part of the format.
type Right string

// Rights on a pattern of namespaces. Each implies Read.
const (
	Read    Right = "read"
	Propose Right = "propose"
	// Append allows Add, and writing where the rules are append-only. Neither
	// changes what others wrote.
	Append Right = "append"
	// Write allows every operation on facts.
	Write   Right = "write"
	Approve Right = "approve"
)

// Rights on the network.
const (
	// Member allows a peer to hold and relay the log. Every right implies it.
	Member Right = "member"
	// Admin implies every right on every namespace, and grants them.
	Admin Right = "admin"
	// Founder appoints and removes admins, and does nothing else.
	Founder Right = "founder"
)

// Implies reports whether r gives other too.
func (r Right) Implies(other Right) bool {
	switch r {
	case Admin:
		return other != Founder
	case Write:
		return other == Write || other == Append || other == Propose || other == Read || other == Member
	case Read, Propose, Append, Approve:
		return other == r || other == Read || other == Member
	}
	return other == r
}

// level is lower for greater authority. Only a lower level can revoke a grant.
func (r Right) level() int {
	switch r {
	case Founder:
		return 0
	case Admin:
		return 1
	}
	return 2
}

// Needed returns the least right that allows an operation on facts.
func Needed(kind delta.Kind) Right {
	switch kind {
	case delta.Add, delta.Append:
		return Append
	case delta.Propose, delta.Rescind, delta.Revise:
		return Propose
	case delta.Approve, delta.Withdraw, delta.Close:
		return Approve
	case delta.Consult:
		return Read
	}
	return Write
}

// Pattern is a namespace, a namespace followed by "/*" for it and all below it,
// or "*" for every namespace. It matches whole segments only.
type Pattern string

// ParsePattern normalises and checks text, which came from field.
func ParsePattern(field, text string) (Pattern, error) {
	p := Pattern(crdt.Normalize(text))
	return p, p.check(field)
}

func (p Pattern) check(field string) error {
	if p == "*" {
		return nil
	}
	return crdt.CheckPath(field, strings.TrimSuffix(string(p), "/*"))
}

// Exact reports whether p is a single namespace.
func (p Pattern) Exact() bool { return !strings.HasSuffix(string(p), "*") }

// Covers reports whether p matches the namespace ns. Given a pattern instead,
// it reports whether p matches all that the pattern does.
func (p Pattern) Covers(ns string) bool {
	root, tree := strings.CutSuffix(string(p), "/*")
	rest, under := strings.CutPrefix(ns, root)
	return p == "*" || under && (rest == "" || tree && rest[0] == '/')
}

// Access is a right and where it applies.
type Access struct {
	Right Right `json:"right" cbor:"1,keyasint"`
	// Pattern is empty for Member and Founder, and "*" for Admin.
	Pattern Pattern `json:"pattern,omitempty" cbor:"2,keyasint,omitempty"`
	// Role is the role that the right comes with. With Member, it is the role itself.
	Role string `json:"role,omitempty" cbor:"5,keyasint,omitempty"`
}

func (a Access) String() string {
	switch {
	case a.isMarker():
		return "role " + a.Role
	case a.Role != "":
		return fmt.Sprintf("%s %s (by role %s)", a.Right, a.Pattern, a.Role)
	case a.Pattern == "" || a.Right == Admin:
		return string(a.Right)
	}
	return string(a.Right) + " " + string(a.Pattern)
}

// Allows reports whether a gives right on ns, which is empty for the network.
func (a Access) Allows(right Right, ns string) bool {
	return a.Right.Implies(right) && (ns == "" || a.Pattern != "" && a.Pattern.Covers(ns))
}

// Includes reports whether a gives all that b does, and for as long: rights that
// come with a role go with it.
func (a Access) Includes(b Access) bool {
	return a.Role == b.Role && a.isMarker() == b.isMarker() && a.Allows(b.Right, string(b.Pattern))
}

func (a Access) valid() bool {
	if a.Role != "" && (a.Right.level() < Member.level() || crdt.CheckLabel("", a.Role) != nil) {
		return false
	}
	switch a.Right {
	case Member, Founder:
		return a.Pattern == ""
	case Admin:
		return a.Pattern == "*"
	case Read, Propose, Append, Write, Approve:
		return a.Pattern.check("") == nil
	}
	return false
}

// Permissions lists patterns for each right. An agent with none at all is still
// a member: its peer stores and relays deltas that it cannot read.
type Permissions struct {
	Read    []string `json:"read,omitempty"`
	Propose []string `json:"propose,omitempty"`
	Append  []string `json:"append,omitempty"`
	Write   []string `json:"write,omitempty"`
	Approve []string `json:"approve,omitempty"`
	// Roles name sets of rights: reader, writer, reviewer, or one that an admin
	// has defined.
	Roles []string `json:"roles,omitempty"`
	// Admin can be given only by a peer that holds the founder key.
	Admin bool `json:"admin,omitempty"`
}

func (p *Permissions) patterns(right Right) *[]string {
	return map[Right]*[]string{Read: &p.Read, Propose: &p.Propose, Append: &p.Append, Write: &p.Write, Approve: &p.Approve}[right]
}

// String returns p as in "read *, write facts/*, role reviewer".
func (p Permissions) String() string {
	var words []string
	if p.Admin {
		words = append(words, string(Admin))
	}
	for _, right := range []Right{Read, Propose, Append, Write, Approve} {
		for _, pattern := range *p.patterns(right) {
			words = append(words, string(right)+" "+pattern)
		}
	}
	for _, role := range p.Roles {
		words = append(words, marker(role).String())
	}
	return strings.Join(words, ", ")
}

// List checks p and returns what it gives, without repeats.
func (p Permissions) List() ([]Access, error) {
	count := len(p.Read) + len(p.Propose) + len(p.Append) + len(p.Write) + len(p.Approve) + len(p.Roles)
	if err := crdt.CheckSize("permissions", count, limits.Patterns, "patterns"); err != nil {
		return nil, err
	}
	var list []Access
	add := func(a Access) {
		if !slices.Contains(list, a) {
			list = append(list, a)
		}
	}
	if p.Admin {
		add(Access{Right: Admin, Pattern: "*"})
	}
	for _, right := range []Right{Read, Propose, Append, Write, Approve} {
		for _, text := range *p.patterns(right) {
			pattern, err := ParsePattern(string(right), text)
			if err != nil {
				return nil, err
			}
			add(Access{Right: right, Pattern: pattern})
		}
	}
	for _, role := range p.Roles {
		role = crdt.Normalize(role)
		if err := crdt.CheckLabel("role", role); err != nil {
			return nil, err
		}
		add(marker(role))
	}
	return list, nil
}

// PermissionsOf is the reverse of List.
func PermissionsOf(list []Access) (p Permissions) {
	for _, a := range list {
		p.Admin = p.Admin || a.Right == Admin
		names, name := p.patterns(a.Right), string(a.Pattern)
		if a.isMarker() {
			names, name = &p.Roles, a.Role
		}
		if names != nil && !slices.Contains(*names, name) {
			*names = append(*names, name)
			slices.Sort(*names)
		}
	}
	return p
}
