package quorum

import (
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
)

// message goes between two members. Any may be lost, repeated or reordered.
type message struct {
	// Raft is a raftpb.Message, and Deltas what its entries commit.
	Raft   []byte   `cbor:"1,keyasint,omitempty"`
	Deltas [][]byte `cbor:"2,keyasint,omitempty"`

	// Propose is answered by a commit in the log, or by Refusal.
	Propose *replica.Proposal `cbor:"3,keyasint,omitempty"`
	Refusal *refusal          `cbor:"4,keyasint,omitempty"`

	// Ask numbers a request for the tip, which the leader answers with Told once
	// a majority has confirmed that it still leads.
	Ask  uint64 `cbor:"5,keyasint,omitempty"`
	Told *told  `cbor:"6,keyasint,omitempty"`

	// Enlist asks a peer for the key that it would vote with, once it holds these
	// heads. The answer is Enlisted.
	Enlist   []delta.ID    `cbor:"7,keyasint,omitempty"`
	Enlisted *delta.Author `cbor:"8,keyasint,omitempty"`

	// Open asks the first peer to start the first group.
	Open bool `cbor:"9,keyasint,omitempty"`

	from string
	// verified is the delta of a proposal made on this peer.
	verified *delta.Verified
}

// refusal says that a delta will never be committed.
type refusal struct {
	Delta delta.ID `cbor:"1,keyasint"`
	// Tip is the step from which to try again.
	Tip delta.ID `cbor:"2,keyasint"`
	// Reason is set if there is no use in that.
	Reason string `cbor:"3,keyasint,omitempty"`
}

type told struct {
	Ask uint64   `cbor:"1,keyasint"`
	Tip delta.ID `cbor:"2,keyasint"`
}
