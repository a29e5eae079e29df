package replica

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// A write to an ordered namespace is checked here, against the state at one step
// of the ledger, and signed but not stored. The leader commits it only if nothing
// that it touches has been written since. So the voters need not read it, and a
// write that they refuse leaves no trace in the log.

// ErrOrdered is what Commit says of a write that has to go through the voters.
var ErrOrdered = errors.New("the namespace is ordered by the voters")

// Proposal is a delta that asks for a commit.
type Proposal struct {
	Delta []byte `cbor:"1,keyasint"`
	// Base is the step that it was checked at, and one of its parents.
	Base delta.ID `cbor:"2,keyasint"`
	// Touches is what must not have been written since: slots, and idempotency keys.
	Touches []acl.Blind `cbor:"3,keyasint,omitempty"`
	// Subjects, in a locked namespace, are what Lease must cover, or no other may.
	Subjects []acl.Blind `cbor:"4,keyasint,omitempty"`
	Lease    uint64      `cbor:"5,keyasint,omitempty"`
}

// Draft is a proposal made here. Its writes are answered when a commit of it is
// folded, so the caller must not touch them before Dismiss.
type Draft struct {
	Proposal
	delta.Verified
	At     *acl.Step
	Writes []*Write
}

// ID names the draft's delta.
func (d *Draft) ID() delta.ID { return d.Verified.Delta().ID }

// Consistency returns the level of ns.
func (r *Replica) Consistency(ns string) acl.Consistency {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.policy.Consistency(ns)
}

// uncoordinated returns why w cannot be made without the voters, or nil.
func (r *Replica) uncoordinated(w *Write) error {
	if w.Intents[0].Kind == delta.Consult {
		return nil // The audit lists a note of reads even though it has no commit.
	}
	if r.policy.Consistency(w.Namespace) != acl.Eventual {
		return ErrOrdered
	}
	return r.policy.Unleased(w.Namespace, w.By.Key(), w.By.Lease, nil)
}

// Propose drafts writes to ordered namespaces. One that is in neither list has
// its Results or its Err, as of this replica's state.
func (r *Replica) Propose(writes []*Write) (drafts []*Draft, later []*Write) {
	r.writing.Lock()
	defer r.writing.Unlock()
	var ready []*Write
	taken := map[acl.Blind]bool{}
	for _, w := range writes {
		w.Results, w.Err = nil, cmp.Or(w.tag(), r.blind(w))
		if w.Err != nil {
			continue
		}
		if slices.ContainsFunc(w.touches, func(b acl.Blind) bool { return taken[b] }) {
			later = append(later, w)
			continue
		}
		if r.vet(w) {
			for _, b := range w.touches {
				taken[b] = true
			}
			ready = append(ready, w)
		}
	}
	for _, b := range bundled(ready) {
		g := r.newDraftGroup()
		err := r.seal(g, b.writes, b.ops, b.size, nil)
		var d *Draft
		if err == nil {
			d, err = r.detach(g, b.writes)
		}
		if err != nil {
			fail(b.writes, err)
			continue
		}
		for _, w := range b.writes {
			d.Touches, d.Subjects, d.Lease = append(d.Touches, w.touches...), append(d.Subjects, w.subjects...), w.By.Lease
		}
		drafts = append(drafts, d)
	}
	return drafts, later
}

// blinding returns the key that blinds an ordered namespace.
func (r *Replica) blinding(ns string) (*acl.ContentKey, error) {
	if r.policy.Consistency(ns) == acl.Eventual {
		return nil, crdt.Invalid("namespace", "%q is eventual, not optimistic or locked", ns)
	}
	key := r.keyring.Get(ns, r.policy.Blinding(ns))
	if key == nil {
		return nil, fmt.Errorf("%w in %q; retry once a peer that has its first key is reached", ErrIncomplete, ns)
	}
	return key, nil
}

// blind works out what w touches.
func (r *Replica) blind(w *Write) error {
	if _, err := r.policy.Authorize(w.By.Caller(), acl.Read, w.Namespace); err != nil {
		return err
	}
	key, err := r.blinding(w.Namespace)
	if err != nil || w.touches != nil {
		return err
	}
	locked := r.policy.Consistency(w.Namespace) == acl.Locked
	for i := range w.Intents {
		in := &w.Intents[i]
		if w.touches = append(w.touches, key.Blind(in.Subject, in.Predicate)); locked && in.Kind != delta.Consult {
			w.subjects = append(w.subjects, key.Blind(in.Subject))
		}
		if tag := w.tagOf(i); tag != nil {
			w.touches = append(w.touches, acl.Blind(tag))
		}
	}
	return nil
}

// vet reports whether w is to be proposed, and otherwise settles it.
func (r *Replica) vet(w *Write) bool {
	fresh, err := r.check(w)
	if stale := errors.Is(err, crdt.ErrStale); fresh || stale {
		// What another's lease hides is no reason to refuse, yet.
		err = cmp.Or(r.policy.Unleased(w.Namespace, w.By.Key(), w.By.Lease, w.subjects), r.whole(w.Namespace), err)
	}
	if err == nil && fresh {
		w.key, err = r.sealingKey(w)
	}
	switch {
	case err != nil:
		if fail([]*Write{w}, err); w.Current {
			r.noteRefusal(w, err)
		}
	case !fresh:
		r.answerOrdered(w)
	}
	return err == nil && fresh
}

// single holds an operation in an ordered namespace to the rule that a slot has
// one value, and returns the content to check its version by.
func (r *Replica) single(w *Write, c *crdt.Content) *crdt.Content {
	if w.sifting || !c.Competes() || c.Expected() != "" || r.policy.Consistency(w.Namespace) == acl.Eventual {
		return c
	}
	if c.Kind = delta.Correct; w.By.Lease != 0 {
		return c
	}
	return &crdt.Content{Kind: c.Kind, Slot: c.Slot, Extra: &crdt.Extra{IfVersion: crdt.None}}
}

// made reports whether the operation that an idempotency key led to was written.
// One that never got its commit was not.
func (r *Replica) made(id crdt.ID) bool {
	return !errors.Is(r.verdict(r.graph.Get(id.Delta)), acl.ErrUncommitted)
}

// newDraftGroup is newGroup for a delta that will be proposed.
func (r *Replica) newDraftGroup() *group {
	g := r.newGroup()
	g.base = r.policy.Tip()
	return g
}

// detach takes the last delta out of g as a draft, and stores any before it.
func (r *Replica) detach(g *group, writes []*Write) (*Draft, error) {
	r.signAll(g)
	last := len(g.deltas) - 1
	v := g.deltas[last]
	delete(g.own, v.Delta().ID)
	g.deltas = g.deltas[:last]
	if err := r.flush(g); err != nil {
		return nil, err
	}
	d := &Draft{Proposal: Proposal{Delta: v.Delta().Bytes(), Base: g.base.ID}, Verified: v, At: g.base, Writes: writes}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drafts[d.ID()] = d
	return d, nil
}

// answerDrafts answers the drafts among the deltas that a commit has just named.
// No two of those share a slot, so each result shows its own write.
func (r *Replica) answerDrafts(named []delta.ID) {
	for _, id := range named {
		if d := r.drafts[id]; d != nil && r.policy.Committed(id) {
			delete(r.drafts, id)
			for _, w := range d.Writes {
				r.answerOrdered(w)
			}
		}
	}
}

func (r *Replica) answerOrdered(w *Write) {
	r.answer(w, r.spaces[w.Namespace], r.view())
	for i := range w.Results {
		res, in := &w.Results[i], &w.Intents[i]
		if res.Provisional = false; res.Repeated {
			continue
		}
		// The commit may have seen a restriction that the draft had not.
		rules := r.policy.Governing(res.ID.Delta, w.Namespace, in.Predicate, 0)
		if err := rules.Permit(w.By.Key(), in.Kind); err != nil {
			fail([]*Write{w}, crdt.InBatch(err, i, len(w.Intents)))
			return
		}
	}
}

// Dismiss ends the wait for a draft's commit, and reports whether it has come.
func (r *Replica) Dismiss(d *Draft) (committed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answerDrafts([]delta.ID{d.ID()}) // in case its branch was taken up all at once
	delete(r.drafts, d.ID())
	return r.policy.Committed(d.ID())
}

// Readable returns why a read of a subject, or of all of ns, has to wait or fail.
func (r *Replica) Readable(by Actor, ns, subject string) error {
	return r.consult(by.Caller(), acl.Read, ns, func() error { return r.readable(by, ns, subject) })
}

func (r *Replica) readable(by Actor, ns, subject string) error {
	var blind acl.Blind
	if subject != "" && r.policy.Consistency(ns) == acl.Locked {
		key, err := r.blinding(ns)
		if err != nil {
			return err
		}
		blind = key.Blind(subject)
	}
	return cmp.Or(r.policy.Unleased(ns, by.Key(), by.Lease, []acl.Blind{blind}), r.whole(ns))
}

// lackBlinding adds the blinding keys that are missing to those to ask for.
func (r *Replica) lackBlinding(lacking map[lack]int) {
	for _, ns := range r.policy.Ordered() {
		if l := (lack{ns, r.policy.Blinding(ns)}); r.keyring.Get(ns, l.key) == nil && r.keyring.Reads(ns) {
			lacking[l] = r.lacking[l] + 1
		}
	}
}

// topic stands for something other than a slot that two proposals must not both
// change. Its name is no secret.
func topic(name string) acl.Blind {
	sum := sha256.Sum256([]byte("factmesh topic " + name))
	return acl.Blind(sum[:])
}
