package replica

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Motion asks the voters for one thing other than a write.
type Motion struct {
	By Actor
	// Namespace goes with Declare and Lease.
	Namespace string

	Declare acl.Consistency
	// Seat needs only its Peer. The quorum asks that peer for the key.
	Seat   *acl.Seat
	Unseat string
	Lease  *Leasing
}

// Leasing is an acl.LeaseChange with its subject in the clear.
type Leasing struct {
	Subject string
	TTL     time.Duration
	// Token is set once a new lease has been committed.
	Token uint64
}

// Permit returns why m is refused whatever the voters think, or acl.ErrSettled.
func (r *Replica) Permit(m *Motion) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, err := r.permit(m)
	return err
}

func (r *Replica) permit(m *Motion) (grant delta.OpID, err error) {
	if m.Lease != nil {
		if grant, err = r.policy.Authorize(m.By.Caller(), acl.Write, m.Namespace); err == nil && r.policy.Tip() == nil {
			_, err = r.blinding(m.Namespace)
		}
		return grant, err
	}
	if grant, err = r.policy.Authorize(m.By.Caller(), acl.Admin, ""); err == nil && m.Declare != "" {
		err = cmp.Or(r.policy.Declarable(m.Namespace, m.Declare), r.empty(m.Namespace))
	}
	return grant, err
}

// empty returns why ns is too late to declare, or nil.
func (r *Replica) empty(ns string) error {
	if !r.written(ns) {
		return nil
	}
	for e := range r.sealed {
		if e.Namespace == ns && r.journal.counts(e) {
			return crdt.Invalid("consistency", "is declared before the first write, and %q has been written to: use a new namespace", ns)
		}
	}
	return nil
}

// Move drafts a motion, or returns acl.ErrSettled. The network must have voters.
func (r *Replica) Move(m *Motion) (*Draft, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	grant, err := r.permit(m)
	if err != nil {
		return nil, err
	}
	op, touches, err := r.motionOp(m, grant)
	if err != nil {
		return nil, err
	}
	g := r.newDraftGroup()
	d, err := r.sign(g, m.By.Identity, delta.Header{Grant: grant, Namespace: m.Namespace}, []delta.Op{op}, nil)
	if err == nil {
		err = r.policy.Judge(d, nil, 0)
	}
	if err != nil {
		return nil, err
	}
	draft, err := r.detach(g, nil)
	if err == nil {
		draft.Touches = touches
	}
	return draft, err
}

func (r *Replica) motionOp(m *Motion, grant delta.OpID) (op delta.Op, touches []acl.Blind, _ error) {
	switch {
	case m.Seat != nil:
		return m.Seat.Op(), []acl.Blind{topic("voters")}, nil
	case m.Lease != nil:
		c := acl.LeaseChange{TTL: m.Lease.TTL, Token: m.Lease.Token}
		key, err := r.blinding(m.Namespace)
		if err != nil {
			return op, nil, err
		}
		if m.Lease.Subject != "" {
			c.Subject = key.Blind(m.Lease.Subject)
		}
		_, err = io.ReadFull(r.cfg.Random, c.Nonce[:])
		return c.Op(), nil, err
	case m.Declare != "":
		key, err := r.sealingKey(&Write{By: m.By, Namespace: m.Namespace, grant: grant})
		if err != nil {
			return op, nil, err
		}
		return acl.Declaration{Level: m.Declare, Blinding: key.ID}.Op(), []acl.Blind{topic("namespace " + m.Namespace)}, nil
	}
	return acl.UnseatOp(m.Unseat), []acl.Blind{topic("voters")}, nil
}

// ErrEarly says of a proposal that something it needs has not arrived.
var ErrEarly = errors.New("the delta needs another that is not held")

var errUnchecked = errors.New("the delta was not checked at the step that its proposal names")

// Judge returns why the leader must not commit the proposal of d next, or else
// the voters as they would be after it.
func (r *Replica) Judge(d *delta.Delta, p *Proposal) ([]acl.Seat, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if _, early := r.missing(d, nil); early {
		return nil, ErrEarly
	}
	if d.HasHoles() { // No follower would take it.
		return nil, errHole
	}
	// A proposal is not signed, so the delta has to vouch for its base. Otherwise
	// any member could put forward one that was never checked, or checked long ago.
	if base := r.policy.Step(p.Base); base == nil || !slices.Contains(d.Parents, p.Base) || d.Sealed() && !r.policy.OrderedAt(d.Namespace, base) {
		return nil, errUnchecked
	}
	err := r.policy.Judge(d, p.Subjects, p.Lease)
	if err == nil && !d.Sealed() && d.Ops[0].Kind == delta.Declare {
		err = r.empty(d.Namespace)
	}
	if err != nil {
		return nil, err
	}
	return r.policy.Reseated(r.policy.Tip().Voters, d), nil
}

// Verify checks the bytes of a delta that may or may not be held.
func (r *Replica) Verify(raw []byte) (delta.Verified, error) {
	d, err := delta.Decode(raw)
	if err != nil {
		return delta.Verified{}, err
	}
	return r.cfg.Verify(d, r.cfg.Network)
}

// Opens reports whether it falls to the seat with that key to start the network's
// first group.
func (r *Replica) Opens(seat delta.Author) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, ok := r.policy.Opener(seat)
	return ok
}

// Install starts a group whose only voter is first. by is the founder key, or a
// seat that Opens.
func (r *Replica) Install(by *acl.Identity, first acl.Seat) (err error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	grant, opens := r.policy.Opener(by.Key())
	if !opens {
		if grant, err = r.policy.Authorize(acl.Caller{Key: by.Key()}, acl.Founder, ""); err != nil {
			return ErrNoFounder
		}
	}
	return r.enact(acl.Errand{By: by, Grant: grant, Ops: []delta.Op{r.policy.InstallOp(first)}})
}

// Tip returns the last step of the ledger, or nil if there are no voters yet.
func (r *Replica) Tip() *acl.Step {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Tip()
}

// Step returns a step up to the tip, or nil.
func (r *Replica) Step(id delta.ID) *acl.Step {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Step(id)
}

// Committed reports whether the voters have committed a delta.
func (r *Replica) Committed(id delta.ID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Committed(id)
}

// Retired reports whether key was a voter's, and is no longer.
func (r *Replica) Retired(key delta.Author) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	tip := r.policy.Tip()
	return r.policy.Seated(key) && tip != nil && !slices.ContainsFunc(tip.Voters, func(v acl.Seat) bool { return v.Key == key })
}

// Leases returns those held or waited for in a namespace, or in all if it is empty.
func (r *Replica) Leases(ns string) []acl.Lease {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Leases(ns)
}

const seatNote = "seat"

// SeatKey holds a voter's key and votes. A backup leaves it out. So must the salvage
// of a damaged store, since a voter must not vote from an earlier state.
var SeatKey = eventlog.NoteKey(seatNote)

// LoadSeat returns what SaveSeat kept, or nil.
func (r *Replica) LoadSeat(ctx context.Context) ([]byte, error) { return r.storage.Note(ctx, seatNote) }

// SaveSeat returns once state is on disk. A nil state deletes it.
func (r *Replica) SaveSeat(state []byte) error {
	return r.storage.SetNote(context.Background(), seatNote, state)
}
