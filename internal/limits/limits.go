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
