package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// ErrIncomplete refuses what needs all of a namespace, such as a version check.
var ErrIncomplete = errors.New("some writes cannot be read yet")

// ErrOutcome is in the error of a write that may have been made all the same.
var ErrOutcome = errors.New("the outcome is unknown; a retry with the same idempotency key settles it")

type address struct {
	namespace string
	slot      crdt.Slot
}

// round is the writes that can share a sync, and what they touch.
type round struct {
	// slots is true where a write has a precondition, and nil if none has.
	slots map[address]bool
	tags  map[string]bool
}

// plan checks writes against the folded state. One whose outcome depends on
// another in the same round is put off to the next, so a precondition always
// sees the operations before it, and a refusal never rests on an unsynced write.
func (r *Replica) plan(writes []*Write) (ready, later []*Write) {
	rd := round{tags: map[string]bool{}}
	if len(writes) > 1 && slices.ContainsFunc(writes, (*Write).conditional) {
		rd.slots = map[address]bool{}
	}
	for _, w := range writes {
		if w.Err = cmp.Or(r.uncoordinated(w), w.tag()); w.Err != nil {
			continue
		}
		if rd.blocks(w) {
			later = append(later, w)
			continue
		}
		fresh, err := r.check(w)
		if err == nil && fresh {
			w.key, err = r.sealingKey(w)
		}
		switch {
		case err != nil:
			r.noteRefusal(w, err)
			fail([]*Write{w}, err)
		case fresh:
			rd.add(w)
			ready = append(ready, w)
		default:
			r.answer(w, r.spaces[w.Namespace], r.view())
		}
	}
	return ready, later
}

func (w *Write) conditional() bool {
	for i := range w.Intents {
		if w.Intents[i].Expected() != "" {
			return true
		}
	}
	return false
}

func (w *Write) tag() error {
	if w.tags != nil {
		return nil // The rules may have changed the kinds since.
	}
	var used map[string]bool
	for i := range w.Intents {
		in := &w.Intents[i]
		if in.IdempotencyKey == "" {
			continue
		}
		if used == nil {
			used, w.tags = map[string]bool{}, make([][]byte, len(w.Intents))
		}
		if used[in.IdempotencyKey] {
			return crdt.InBatch(crdt.Invalid("idempotency_key", "is used twice in the batch: give each fact its own"), i, len(w.Intents))
		}
		used[in.IdempotencyKey] = true
		w.tags[i] = w.By.Tag(w.Namespace, in.IdempotencyKey, in.Kind, in.Asked())
	}
	return nil
}

func (w *Write) tagOf(i int) []byte {
	if w.tags == nil {
		return nil
	}
	return w.tags[i]
}

func (rd *round) blocks(w *Write) bool {
	for i := range w.Intents {
		if tag := w.tagOf(i); tag != nil && rd.tags[string(tag[:delta.TagSize/2])] {
			return true
		}
		// A round is drafted in any order, so a precondition has its slot to itself.
		in := &w.Intents[i]
		if checked, used := rd.slots[address{w.Namespace, in.Slot}]; checked || used && in.Expected() != "" {
			return true
		}
	}
	return false
}

func (rd *round) add(w *Write) {
	for i := range w.Intents {
		if tag := w.tagOf(i); tag != nil {
			rd.tags[string(tag[:delta.TagSize/2])] = true
		}
		if rd.slots != nil {
			at := address{w.Namespace, w.Intents[i].Slot}
			rd.slots[at] = rd.slots[at] || w.Intents[i].Expected() != ""
		}
	}
}

// check authorises w and tests its preconditions, all against the state before
// the batch. It reports whether any operation is new rather than a retry.
func (r *Replica) check(w *Write) (fresh bool, err error) {
	right := acl.Append
	for i := range w.Intents {
		in := &w.Intents[i]
		rules := r.policy.Rules(w.Namespace, in.Predicate)
		if in.Kind = rules.Kind(in.Kind); rules.Governed != nil && errors.Is(rules.Permit(w.By.Key(), in.Kind), acl.ErrGoverned) {
			return false, crdt.InBatch(acl.ErrGoverned, i, len(w.Intents)) // No right would help.
		}
		if needed := acl.Needed(in.Kind); needed != acl.Append {
			right = needed
		}
	}
	if w.grant, err = r.policy.Authorize(w.By.Caller(), right, w.Namespace); err != nil {
		return false, err
	}
	facts, err := r.facts(w.Namespace)
	if err != nil {
		return false, err
	}
	w.Results = make([]crdt.Result, len(w.Intents))
	view := r.view()
	for i := range w.Intents {
		in, res := &w.Intents[i], &w.Results[i]
		if tag := w.tagOf(i); tag != nil {
			res.ID, res.Repeated, err = facts.Retried(w.By.Key(), tag)
			res.Repeated = res.Repeated && r.made(res.ID)
		}
		if err == nil && !res.Repeated {
			err = r.allow(w, in, facts, view)
		}
		if err != nil {
			return false, crdt.InBatch(err, i, len(w.Intents))
		}
		fresh = fresh || !res.Repeated
	}
	return fresh, nil
}

// allow holds one new operation to the rules and to its precondition.
func (r *Replica) allow(w *Write, in *crdt.Intent, facts *crdt.Store, view crdt.View) error {
	c := &in.Content
	rules := r.policy.Rules(w.Namespace, c.Predicate)
	if in.Credential != nil && rules.AllowCredentials == nil { // First, since other refusals quote names.
		return in.Credential
	}
	if err := rules.Permit(w.By.Key(), c.Kind); errors.Is(err, acl.ErrOwned) {
		return fmt.Errorf("%w (%.80q in %q belongs to %s)", err, c.Predicate, w.Namespace, *r.policy.ByName(*rules).Owner)
	} else if err != nil {
		return fmt.Errorf("%w (%.80q in %q)", err, c.Predicate, w.Namespace)
	}
	if c = r.single(w, c); c.Expected() != "" {
		if err := r.whole(w.Namespace); err != nil {
			return err
		}
	}
	return facts.Check(view, w.By.Key(), c)
}

// sealingKey returns the key for w's namespace, and makes one if none is fit.
func (r *Replica) sealingKey(w *Write) (*acl.ContentKey, error) {
	if key := r.keyring.Sealing(w.Namespace); key != nil {
		return key, nil
	}
	ops, err := r.keyring.NewKey(w.Namespace, r.cfg.Random)
	if err == nil {
		err = r.enact(acl.Errand{By: w.By.Identity, Grant: w.grant, Namespace: w.Namespace, Ops: ops})
	}
	if err != nil {
		return nil, err
	}
	if key := r.keyring.Sealing(w.Namespace); key != nil {
		return key, nil
	}
	return nil, errors.New("the writing agent is not hosted by this replica")
}

// answer fills in the results of w, whose operations have been folded.
func (r *Replica) answer(w *Write, sp *space, view crdt.View) {
	if sp.err != nil {
		fail([]*Write{w}, fmt.Errorf("the write is stored and cannot be read back (%w), so %w", sp.err, ErrOutcome))
		return
	}
	sp.facts.Answer(r.cfg.Loop, view, w.Intents, w.Results)
}
