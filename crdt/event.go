package crdt

import (
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// Event is one operation in the audit trail.
type Event struct {
	ID ID `json:"id"`
	// Op names the kind of operation: write, correct, retract, delete, add,
	// remove, append, undo and redo on facts, and grant and the like on policy.
	Op string `json:"op"`
	// Action is what it came to, and Previous the claim that stood before it.
	// A Change has neither.
	Action    Outcome      `json:"action,omitempty"`
	Previous  *Claim       `json:"previous,omitempty"`
	Time      time.Time    `json:"time"`
	Agent     string       `json:"agent"`
	Author    delta.Author `json:"author"`
	Namespace string       `json:"namespace,omitempty"`
	Subject   string       `json:"subject,omitempty"`
	Predicate string       `json:"predicate,omitempty"`
	Object    string       `json:"object,omitempty"`
	// Confidence is set if the operation makes a claim.
	Confidence *float64 `json:"confidence,omitempty"`
	// IfVersion is the version that the author expected.
	IfVersion Version `json:"if_version,omitempty"`
	// Undoes is the operation that an undo cancels.
	Undoes *ID `json:"undoes,omitempty"`
	// Record is what an approval or a withdrawal is about.
	Record *ID `json:"record,omitempty"`
	Provenance
	Upkeep
	// Detail describes an operation on policy.
	Detail string `json:"detail,omitempty"`
	// Void, if set, is why the operation has no effect.
	Void string `json:"void,omitempty"`
}

// Change is an event as a watcher receives it.
type Change struct {
	Event
	// Standing is as of the time of delivery.
	Standing
	// Repeated marks a retry, made on another peer, of a change that came before.
	// It is no new event, but takes the other's place, so the version changes.
	Repeated bool `json:"repeated,omitempty"`
	// Cursor resumes a watch on the same peer just after this change.
	Cursor string `json:"cursor"`
}

// Standing is the state of a slot, with fields as in Result.
type Standing struct {
	Current      *Claim       `json:"current"`
	Version      Version      `json:"version,omitempty"`
	ConflictType ConflictType `json:"conflict_type,omitempty"`
}

// Outcome is what an event came to, taking the events of its slot in order.
type Outcome string

// The outcomes.
const (
	// Created is an agent's first claim, unless it supersedes another.
	Created Outcome = "created"
	// Updated is a claim that replaces its author's own, or an undo.
	Updated Outcome = "updated"
	// Superseded is a claim that takes the place of another agent's.
	Superseded Outcome = "superseded"
	// Deleted is a delete, a retraction or a removal.
	Deleted Outcome = "deleted"
	// PolicyChanged is a change of rights or rules, or an erasure.
	PolicyChanged Outcome = "policy"
	// Voided is an operation that has no effect.
	Voided Outcome = "void"
)
