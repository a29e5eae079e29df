// Package quorum orders the writes to optimistic and locked namespaces, with one
// Raft group for the whole network.
//
// A writer checks its write against its own replica, and sends the signed delta
// to the leader with the step of the ledger that it checked at. The leader
// accepts it if nothing that it touches has been written since, and signs a
// commit that names all it has accepted. That commit is one Raft entry. A voter
// appends the entry only once it holds the deltas, and puts the commit in its log
// once Raft has decided it. The writer learns the outcome as any peer does, by
// folding the commit.
//
// So the state machine is the fold of the log, and the log is Raft's snapshot. A
// voter keeps only its key, its vote and the entries after the last commit.
//
// A Node starts no goroutine and reads no clock or device but those it is given.
// Calls, messages and ticks are queued, and Work does what they ask.
package quorum
