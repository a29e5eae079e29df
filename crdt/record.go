package crdt

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// In a governed namespace every claim is a record. It is made as a proposal, and
// reads show it only once someone else has approved it, and while it is valid.

// The kinds of record, for Provenance.Kind. A record that names none is a finding
// if it has a source, and otherwise a hypothesis.
const (
	Decision = "decision"
	Finding  = "finding"
	// Hypothesis expires within a week, and cannot be approved.
	Hypothesis = "hypothesis"
)

// The states of a record, along with StateSuperseded.
const (
	StateProposed    State = "proposed"
	StateValidated   State = "validated"
	StateUnderReview State = "under_review"
	StateWithdrawn   State = "withdrawn"
)

// RecordStates lists every state that a record can be in.
func RecordStates() []State {
	return []State{StateProposed, StateValidated, StateUnderReview, StateSuperseded, StateWithdrawn}
}

// CheckStates refuses a state that no record can be in.
func CheckStates(states []State) error {
	for _, state := range states {
		if !slices.Contains(RecordStates(), state) {
			return Invalid("state", "is %.40q, and must be proposed, validated, under_review, superseded or withdrawn", state)
		}
	}
	return nil
}

// Cause is what put a record under review, or ended it without anyone naming it.
type Cause string

// The causes of StateUnderReview, in order of precedence.
const (
	// Disputed is an approval that was made in ignorance of one that it contradicts.
	Disputed Cause = "disputed"
	// ProposalVoid is an approved record whose proposal has become void.
	ProposalVoid Cause = "proposal_void"
	// SourceRevised is a revision of its source that its approver had not seen.
	SourceRevised Cause = "source_revised"
	// BasisChanged is a record that it derives from, and that is not validated.
	BasisChanged Cause = "basis_changed"
	Overdue      Cause = "overdue"
)

// The causes of StateWithdrawn, if no one withdrew it.
const (
	Closed  Cause = "closed"
	Expired Cause = "expired"
)

// Record is what governance adds to a claim.
type Record struct {
	State State `json:"state"`
	Cause Cause `json:"cause,omitempty"`
	// Why explains any state but validated.
	Why      string `json:"why,omitempty"`
	Proposer string `json:"proposer"`
	// Owner answers for it. That is the proposer, unless another was named.
	Owner string `json:"owner"`
	// Approver and ApprovedAt are of its latest approval.
	Approver   string    `json:"approver,omitempty"`
	ApprovedAt time.Time `json:"approved_at,omitzero"`
	ReviewAt   time.Time `json:"review_at,omitzero"`
}

// Upkeep says who looks after a record, and when. It is for governed namespaces.
type Upkeep struct {
	// Owner is a label: an agent's name, or a person's or a team's.
	Owner string `json:"owner,omitempty" cbor:"1,keyasint,omitempty"`
	// ReviewAt is when it goes under review: 90 days after approval by default.
	ReviewAt time.Time `json:"review_at,omitzero" cbor:"2,keyasint,omitzero"`
}

// Terms is the part of Extra that only governance and the audit of reads use.
type Terms struct {
	Upkeep
	// Record is what an approval or a withdrawal is about.
	Record ID `cbor:"3,keyasint,omitzero"`
	// Saw are the latest reports on the record's source that an approver held,
	// or the claims that a reader was shown.
	Saw []ID `cbor:"4,keyasint,omitempty"`
}

var noExtra, noTerms = new(Extra), new(Terms)

func (x *Extra) terms() *Terms {
	if x == nil || x.Terms == nil {
		return noTerms
	}
	return x.Terms
}

// allTerms returns a copy of the terms with the upkeep of the fact, or nil.
func (d *opDetails) allTerms() *Terms {
	if d.terms == nil && d.fact.Upkeep == (Upkeep{}) {
		return nil
	}
	t := *cmp.Or(d.terms, noTerms)
	t.Upkeep = Upkeep{Normalize(d.fact.Owner), d.fact.ReviewAt}
	return &t
}

// check also puts the time in UTC, since CBOR accepts zones that JSON refuses.
func (t *Terms) check() error {
	if t == nil {
		return nil
	}
	if t.ReviewAt = t.ReviewAt.UTC(); t.Owner != "" {
		if err := CheckLabel("owner", t.Owner); err != nil {
			return err
		}
	}
	return checkTime("review_at", t.ReviewAt)
}

// recordKind returns the kind of record that a claim is.
func (p *Provenance) recordKind() string {
	switch {
	case p.Kind == Hypothesis || strings.TrimSpace(p.Source) == "":
		return Hypothesis
	case p.Kind == Decision:
		return Decision
	}
	return Finding
}

// Governing reports whether operations of this kind are for governed namespaces,
// which take no others on their facts.
func Governing(kind delta.Kind) bool { return delta.Propose <= kind && kind <= delta.Close }

// ErrState refuses what the state of a record does not allow.
var ErrState = errors.New("the record's state does not allow it")

// governed reports whether the namespace reads as a register of records.
func (s *Store) governed(v *View) bool { return v.Rules != nil && v.Rules.Governed(s.namespace) }
