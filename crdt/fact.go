package crdt

import (
	"encoding/json"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// ID names an operation, and the claim that it made.
type ID = delta.OpID

// Fact is what an agent asserts.
type Fact struct {
	Subject   string `json:"subject"`
	Predicate string `json:"predicate"`
	Object    string `json:"object"`
	// Confidence runs from 0 to 1 and is kept to nine decimals. Nil means 1.
	Confidence *float64 `json:"confidence,omitempty"`
	// Vector lets a search find the fact by its meaning.
	Vector *Vector `json:"vector,omitempty"`
	Provenance
	Upkeep
}

// Provenance says where a claim came from. Every field is optional.
type Provenance struct {
	// Kind classifies the claim, such as "decision" or "finding".
	Kind       string    `json:"kind,omitempty" cbor:"1,keyasint,omitempty"`
	Source     string    `json:"source,omitempty" cbor:"2,keyasint,omitempty"`
	Revision   string    `json:"revision,omitempty" cbor:"3,keyasint,omitempty"`
	ObservedAt time.Time `json:"observed_at,omitzero" cbor:"4,keyasint,omitzero"`
	Task       string    `json:"task,omitempty" cbor:"5,keyasint,omitempty"`
	Reason     string    `json:"reason,omitempty" cbor:"6,keyasint,omitempty"`
	// ExpiresAt is when reads stop showing the claim.
	ExpiresAt   time.Time `json:"expires_at,omitzero" cbor:"7,keyasint,omitzero"`
	DerivedFrom []ID      `json:"derived_from,omitempty" cbor:"8,keyasint,omitempty"`
	// Metadata is a JSON object.
	Metadata json.RawMessage `json:"metadata,omitempty" cbor:"9,keyasint,omitempty"`
	// Conversation groups memories, which lend relevance to their neighbours.
	Conversation string `json:"conversation,omitempty" cbor:"20,keyasint,omitempty"`
}

// Claim is a fact as one agent asserted it.
type Claim struct {
	ID         ID      `json:"id"`
	Namespace  string  `json:"namespace"`
	Subject    string  `json:"subject"`
	Predicate  string  `json:"predicate"`
	Object     string  `json:"object"`
	Confidence float64 `json:"confidence"`
	// Many is true of a value that coexists with others, as one made by Add does.
	Many bool `json:"many"`
	// Agent is the name of Author. The key is the identity; the name is a label.
	Agent  string       `json:"agent"`
	Author delta.Author `json:"author"`
	// Time is when it was written, by its author's clock.
	Time time.Time `json:"time"`
	Provenance
	// Record is set in a governed namespace, and says what state the claim is in.
	Record *Record `json:"record,omitempty"`
}

// Row is one current value: the claim that stands, and the others beside it.
type Row struct {
	Claim
	// Version is that of the whole slot.
	Version Version `json:"version"`
	// Dispute, if set, says why no claim stands. The row then has no object,
	// and every claim is among the rivals.
	Dispute string `json:"dispute,omitempty"`
	// Rivals claim another value and lost, best first.
	Rivals []Rival `json:"rivals,omitempty"`
	// Agreeing are other agents' claims of the same value.
	Agreeing []Claim `json:"agreeing,omitempty"`
	// Vector is that of the claim, if it has one and the read asked for it.
	Vector *Vector `json:"vector,omitempty"`

	entry string // the place of an appended entry
}

// Rival is a live claim that lost.
type Rival struct {
	Claim
	// Rationale says why it lost.
	Rationale string `json:"rationale"`
}

// Result is what became of one operation, as this peer saw it on writing.
type Result struct {
	// ID is zero after a dry run.
	ID      ID      `json:"id,omitzero"`
	Version Version `json:"version"`
	// Won is true if the slot now reads as the operation meant it to.
	Won bool `json:"won"`
	// Current is the claim that stands: for Add and Remove that of their value,
	// otherwise the register's winner. It is nil if there is none.
	Current *Claim `json:"current"`
	// Conflict is true if the slot has one now, and ConflictType says which.
	Conflict     bool         `json:"conflict"`
	ConflictType ConflictType `json:"conflict_type,omitempty"`
	Resolution   Resolution   `json:"resolution"`
	// Record, in a governed namespace, is of the claim that was made or named.
	Record *Record `json:"record,omitempty"`
	// Provisional is true if a version was checked against this peer only. A
	// correction made elsewhere at the same time will show as a rival.
	Provisional bool `json:"provisional,omitempty"`
	// Repeated is true if the idempotency key had been used, so that nothing
	// was written and ID is that of the first operation.
	Repeated bool `json:"repeated,omitempty"`
	// TextOnly is true if the peer's embeddings endpoint failed, so that the
	// claim has no vector and is found by its words alone.
	TextOnly bool `json:"text_only,omitempty"`
}

// Resolution explains a Result.
type Resolution struct {
	Action    Action `json:"action"`
	Rationale string `json:"rationale"`
}

// Action is how an operation was settled against what was there.
type Action string

// The actions.
const (
	// Accept means that nothing stood against the operation.
	Accept Action = "accept"
	// Supersede means that the new claim outranks its rivals.
	Supersede Action = "supersede"
	// KeepExisting means that the claim is kept, but does not stand.
	KeepExisting Action = "keep_existing"
	// Merged means that the claim stands together with others.
	Merged Action = "merge"
	// Reject means that the rules do not let the claim compete at all.
	Reject Action = "reject"
	// Proposed means that the claim stands only once it is approved.
	Proposed Action = "proposed"
)
