// Package acl owns who may do what: identities, grants, content keys and
// tickets.
//
// Authority has three levels and never loops. Founder keys, named in the
// genesis delta, appoint admins; admins grant rights to agents. Write rights
// are enforced by signatures and read rights by encryption, by every peer for
// itself. The package is pure: a Policy is a fold of the policy deltas held.
//
// Programs that embed a peer need only Permissions and the errors.
package acl
