// Package protocol owns what a peer says to whom: the handshake, gossip,
// reconciliation, receipts and the repair of holes.
//
// Gossip is for speed only. Correctness rests on one rule: neighbours keep
// telling each other their heads, and a peer that hears of a head it lacks pulls
// the difference. Every message may be lost, repeated or reordered.
//
// A Node has no goroutine, timer or socket. Messages and ticks go in, and
// messages go out through a Network.
package protocol
