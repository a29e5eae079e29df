// Package replica owns one peer's copy of the store: the gate that admits
// deltas, and the fold that turns them into facts and policy.
//
// Local writes and remote deltas take one path: they are staged through the
// gate, stored with one sync, and only then linked and folded. So whatever a
// read shows is on disk, and opening a replica is the same fold over the same
// log.
//
// A Replica starts no goroutine and reads no clock or device but those it is
// given, which lets the simulator run the very code that the daemon does.
package replica
