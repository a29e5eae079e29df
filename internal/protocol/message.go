package protocol

import (
	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/reconcile"
)

// Version is the protocol that this package speaks. Peers must agree on it.
const Version = 1

// Message is one frame, in CBOR. Fields that a peer does not know are skipped.
type Message struct {
	// These four may come from a stranger.
	Hello   *Hello   `cbor:"1,keyasint,omitempty"`
	Refusal *Refusal `cbor:"2,keyasint,omitempty"`
	Redeem  *Redeem  `cbor:"3,keyasint,omitempty"`
	Welcome *Welcome `cbor:"4,keyasint,omitempty"`

	Summary *Summary `cbor:"5,keyasint,omitempty"`
	// Round pairs a Reply with its Query.
	Round uint64           `cbor:"6,keyasint,omitempty"`
	Query *reconcile.Query `cbor:"7,keyasint,omitempty"`
	Reply *reconcile.Reply `cbor:"8,keyasint,omitempty"`
	// Deltas come with a Reply, in answer to Want, or as gossip.
	Deltas [][]byte `cbor:"9,keyasint,omitempty"`
	// Want asks for the deltas that hold the content of these operations.
	Want []delta.OpID `cbor:"10,keyasint,omitempty"`
	// Ask requests a receipt, Held, for each of these deltas once it is on disk.
	Ask  []delta.ID `cbor:"11,keyasint,omitempty"`
	Held []delta.ID `cbor:"12,keyasint,omitempty"`
	// Quorum is for the Rider.
	Quorum []byte `cbor:"13,keyasint,omitempty"`
}

// Hello shows that the sender hosts a member.
type Hello struct {
	Version    int            `cbor:"1,keyasint"`
	Proof      acl.Proof      `cbor:"2,keyasint"`
	Credential acl.Credential `cbor:"3,keyasint"`
	// Answer is set in the Hello that answers one.
	Answer bool `cbor:"4,keyasint,omitempty"`
}

// Refusal says why a Hello or a ticket was turned down.
type Refusal struct {
	Reason string `cbor:"1,keyasint"`
	Ticket bool   `cbor:"2,keyasint,omitempty"`
	// Notice proves that the agent Removed is a member no longer.
	Removed delta.Author   `cbor:"3,keyasint,omitzero"`
	Notice  acl.Credential `cbor:"4,keyasint,omitempty"`
}

// Redeem presents a ticket, and the key that its rights should go to.
type Redeem struct {
	Secret [16]byte  `cbor:"1,keyasint"`
	Proof  acl.Proof `cbor:"2,keyasint"`
}

// Welcome answers Redeem.
type Welcome struct {
	Credential acl.Credential `cbor:"1,keyasint"`
	// Heads are the issuer's. A newcomer that holds them has caught up.
	Heads []delta.ID `cbor:"2,keyasint"`
}

// Summary describes the sender's log.
type Summary struct {
	Digest delta.ID `cbor:"1,keyasint"`
	// Heads are left out if they are too many, or if the receiver is known to
	// have the same digest.
	Heads  []delta.ID `cbor:"2,keyasint,omitempty"`
	Deltas int        `cbor:"3,keyasint"`
	// Clock is the sender's, in Unix milliseconds.
	Clock int64 `cbor:"4,keyasint"`
	// Urgent says not to wait for gossip.
	Urgent bool `cbor:"5,keyasint,omitempty"`
}
