package replica

import (
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// ErrIncomplete refuses a version check in a namespace where some writes cannot
// be read yet.
var ErrIncomplete = errors.New("the namespace is incomplete: a content key has not arrived")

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
		if w.Err = w.tag(); w.Err != nil {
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
		w.tags[i] = w.By.Tag(w.Namespace, in.IdempotencyKey, in.Kind, in.Plaintext)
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
		if needed := acl.Needed(w.Intents[i].Kind); needed != acl.Append {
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
		}
		if err == nil && !res.Repeated {
			if in.Expected() != "" && r.incomplete(w.Namespace) {
				return false, fmt.Errorf("%w for %q; retry once a peer that reads it has been reached", ErrIncomplete, w.Namespace)
			}
			err = facts.Check(view, w.By.Key(), &in.Content)
		}
		if err != nil {
			return false, crdt.InBatch(err, i, len(w.Intents))
		}
		fresh = fresh || !res.Repeated
	}
	return fresh, nil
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
		fail([]*Write{w}, fmt.Errorf("the write is stored, but its result is unknown: %w", sp.err))
		return
	}
	for i := range w.Results {
		res := &w.Results[i]
		repeated := res.Repeated
		*res = sp.facts.Result(view, res.ID, &w.Intents[i].Content)
		res.Repeated = repeated
	}
}
