package limits

import "time"

// What the voters behind optimistic and locked namespaces take on.
const (
	// Voters bounds the group. Each one more adds a message and an fsync to
	// every write.
	Voters = 9
	// QuorumWait is how long a call waits for voters that do not answer. An
	// election takes one to three seconds.
	QuorumWait = 5 * time.Second
	// LeaseWait is how long a read or a write waits behind a lease.
	LeaseWait = 30 * time.Second
	// LeaseTime bounds a lease between renewals, and so how long a dead holder
	// keeps others out.
	LeaseTime = time.Hour
	// Leases bounds those held or waited for in one namespace.
	Leases = 1000
	// ProposalBytes bounds the deltas that wait at the leader. More are dropped,
	// and their writers send them again.
	ProposalBytes = 64 << 20
	// RecentSlots is how many written slots the leader remembers, at least. A
	// write drafted before them all is drafted again.
	RecentSlots = 1 << 16
)
