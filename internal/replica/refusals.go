package replica

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// Refusal is the trace of a write that this peer refused as stale. It is kept
// here only, and without the value, so retries cannot bloat the log.
type Refusal struct {
	// Number is greater than that of every earlier one in the record.
	Number    int64        `json:"number"`
	Time      time.Time    `json:"time"`
	Agent     string       `json:"agent"`
	Author    delta.Author `json:"author"`
	Namespace string       `json:"namespace"`
	Subject   string       `json:"subject"`
	Predicate string       `json:"predicate"`
	// Expected is empty if the write repeated a value that was overruled.
	Expected       crdt.Version `json:"expected_version,omitempty"`
	Observed       crdt.Version `json:"observed_version"`
	IdempotencyKey string       `json:"idempotency_key,omitempty"`
	// Outcome is "stale" or "overruled".
	Outcome string `json:"outcome"`
}

func (f *Refusal) slot() crdt.Slot { return crdt.Slot{Subject: f.Subject, Predicate: f.Predicate} }

// refusals are the latest, oldest first.
type refusals struct {
	mu      sync.Mutex
	list    []Refusal
	changes int
}

func (r *Replica) noteRefusal(w *Write, err error) {
	stale, ok := errors.AsType[*crdt.StaleError](err)
	if !ok {
		return
	}
	f := Refusal{ // The text is copied, since the caller may have cut it from something long.
		Time: r.cfg.Now().UTC(), Agent: r.policy.Name(w.By.Key()), Author: w.By.Key(), Namespace: strings.Clone(w.Namespace),
		Subject: strings.Clone(stale.Subject), Predicate: strings.Clone(stale.Predicate),
		Expected: crdt.Version(strings.Clone(string(stale.Expected))), Observed: stale.Version, Outcome: "stale",
	}
	if f.Expected == "" {
		f.Outcome = "overruled"
	}
	if i := slices.IndexFunc(w.Intents, func(in crdt.Intent) bool { return in.Slot == f.slot() && in.Expected() == f.Expected }); i >= 0 {
		f.IdempotencyKey = strings.Clone(w.Intents[i].IdempotencyKey)
	}
	r.refusals.edit(func(list []Refusal) []Refusal {
		if f.Number = 1; len(list) > 0 {
			f.Number += list[len(list)-1].Number
		}
		return append(list[max(0, len(list)+1-limits.Refusals):], f)
	})
}

func (s *refusals) edit(f func([]Refusal) []Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = f(s.list)
	s.changes++
}

// matching returns the latest first.
func (s *refusals) matching(match func(*Refusal) bool) (found []Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range slices.Backward(s.list) {
		if match(&f) {
			found = append(found, f)
		}
	}
	return found
}

// forgetRefusals drops those that name a slot which an erasure may have emptied.
func (r *Replica) forgetRefusals(ns string) {
	facts, _ := r.facts(ns)
	erased := func(f *Refusal) bool { return f.Namespace == ns && len(facts.Tips(f.slot())) == 0 }
	if len(r.refusals.matching(erased)) > 0 {
		r.refusals.edit(func(list []Refusal) []Refusal {
			return slices.DeleteFunc(list, func(f Refusal) bool { return erased(&f) })
		})
	}
}

// Refusals returns those in scope that c may read, the latest first.
func (r *Replica) Refusals(c acl.Caller, scope acl.Pattern) ([]Refusal, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if err := r.authorizeScope(c, scope); err != nil {
		return nil, err
	}
	return r.refusals.matching(func(f *Refusal) bool { return scope.Covers(f.Namespace) && r.policy.May(c, acl.Read, f.Namespace) }), nil
}

// KeepRefusals passes the record to save, for Config.Refusals, unless it is as
// it was at the edition given. It returns the edition that is saved now.
func (r *Replica) KeepRefusals(edition int, save func([]Refusal) error) (int, error) {
	r.refusals.mu.Lock()
	var list []Refusal
	changes := r.refusals.changes
	if changes != edition {
		list = slices.Clone(r.refusals.list)
	}
	r.refusals.mu.Unlock()
	if changes != edition {
		if err := save(list); err != nil {
			return edition, err
		}
	}
	return changes, nil
}
