// Package peer is the front door of Factmesh: shared memory for agents, with no
// server in the middle.
//
// A Peer holds a full replica in a directory and keeps it in step with the other
// peers of its network. An Agent is one identity hosted by a peer, and makes
// every read and write. Reads are local. A write returns once it is on this
// peer's disk, connected or not, and reaches the others when it can.
//
// Everything here is safe for concurrent use. Errors are told apart with
// errors.Is and errors.As: see those of this package, acl and crdt.
package peer
