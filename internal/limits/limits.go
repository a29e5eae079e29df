// Package limits names every bound on size, count and rate, with its reason.
// docs/limits.md shows the same table to users.
package limits

// What one call may carry. Every peer checks these again, so they are part of
// the format: raising one needs a new format version.
const (
	// NameBytes bounds a namespace, a pattern and an agent's name, which are
	// repeated in every header or grant.
	NameBytes = 255
	// TermBytes bounds a subject, a predicate and an idempotency key. It
	// leaves room for a long URL.
	TermBytes = 4 << 10
	// ObjectBytes bounds one value. Live values are held in memory by every
	// peer that may read them; documents belong elsewhere.
	ObjectBytes = 1 << 20
	// ProvenanceBytes bounds a claim's source, reason, metadata and the like,
	// taken together.
	ProvenanceBytes = 64 << 10
	// BatchOps and BatchBytes bound one atomic batch, which a peer has to
	// hold in memory whole.
	BatchOps   = 10_000
	BatchBytes = 8 << 20
	// DeltaBytes is a full batch plus its links, seals and header.
	DeltaBytes = 12 << 20
	// Parents bounds the heads that one delta names. A writer that holds more
	// merges them with empty deltas first.
	Parents = 1024
)

// What a peer accepts from the network.
const (
	// FrameBytes bounds one message from a member: the largest delta, and
	// room for what travels with it.
	FrameBytes = DeltaBytes + 4<<20
	// StrangerFrameBytes bounds a message from a peer that has not yet shown
	// that it is a member.
	StrangerFrameBytes = 256 << 10
	// GossipBytes is the largest payload that is gossiped. Gossipsub drops
	// messages over 1 MiB without a word; larger deltas are announced and
	// pulled.
	GossipBytes = 512 << 10
)

// What one pull of set reconciliation may cost.
const (
	// QueryRanges and QueryIDs bound the ranges that one query asks about and
	// the IDs that it lists, which keeps it under 256 KiB.
	QueryRanges = 1024
	QueryIDs    = 8192
	// RangeIDs bounds the IDs listed for one range. A longer list costs more
	// than fingerprints of the range's parts.
	RangeIDs = 64
	// ReplyRanges bounds the ranges that one reply leaves open. It has room to
	// return every range of a query and split some, and stays under 256 KiB.
	ReplyRanges = 2 * QueryRanges
	// OpenRanges bounds the ranges that a pull remembers. Those beyond it are
	// joined into one, and examined again when their turn comes.
	OpenRanges = 8 * ReplyRanges
	// PullRounds ends a pull whose answerer only pretends to advance. Full
	// replies would have carried far more than a log can hold by then.
	PullRounds = 1 << 16
)

// What the store on disk holds and keeps in memory.
const (
	// StoreLogBytes is the size past which a value log is finished and the
	// next begins, and also bounds one value. It is part of the format: a
	// finished log that is no longer than this has been cut short.
	StoreLogBytes = 32 << 20
	// StoreKeyBytes bounds a key. Keys are a dozen bytes; a low bound helps to
	// tell a record from noise after damage.
	StoreKeyBytes = 1 << 10
	// StoreCommitBytes bounds the values that share one fsync, which Badger
	// copies into one buffer.
	StoreCommitBytes = 16 << 20
	// StoreMemtableBytes bounds the part of the index that is not yet in a
	// table. It sets the heap of an idle store, and lets about 6,000 values
	// share one fsync.
	StoreMemtableBytes = 4 << 20
	// StoreLogsPerTable bounds the value logs that Badger replays after a crash.
	StoreLogsPerTable = 8
	// StoreFlushQueue is how many full memtables may wait to be written. It is
	// out of reach on purpose, since Badger spins when the queue is full; a
	// memtable is written far faster than synced writes can fill the next.
	StoreFlushQueue = 1024
	// StoreLooseTables is how many index tables may gather, one for each run
	// that wrote, before opening the store merges them.
	StoreLooseTables = 32
	// StoreReadBytes is how much a scan or a query reads ahead.
	StoreReadBytes = 256 << 10
)
