package replica

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/parallel"
)

// Config is all that a replica takes from outside. The fields up to Logger are
// needed.
type Config struct {
	Network delta.ID
	Store   datastore.Batching
	// Agents are the identities hosted here. Their keys decide what is folded.
	Agents   []*acl.Identity
	Now      func() time.Time
	Random   io.Reader
	Envelope acl.Envelope
	Logger   *slog.Logger
	// Salvaged makes Open verify every signature, for a store that was put
	// together from a damaged one.
	Salvaged bool
	Loop     parallel.Loop
	// Funcs are the strategies that the host program has registered.
	Funcs map[string]crdt.StrategyFunc
	// Refusals are what KeepRefusals last saved.
	Refusals []Refusal
	// Verify, unless nil, takes the place of Delta.Verify at the gate, so that
	// simulated peers can share the work.
	Verify func(*delta.Delta, delta.ID) (delta.Verified, error)
}

// Replica is safe for concurrent use. Changes take turns; reads wait only for
// the fold, never for the disk.
type Replica struct {
	cfg      Config
	clock    *hlc.Clock
	storage  *eventlog.Storage
	drops    dropCounts
	refusals refusals
	// allowances has a lock of its own, so that gossip never waits for the disk.
	allowances allowances
	// baseView is the part of a View that never changes.
	baseView crdt.View
	purging  sync.Mutex
	audits   atomic.Bool // see Audits

	// writing is held for the whole of a change. Its holder may read what mu
	// guards without taking mu.
	writing sync.Mutex
	scratch scratch
	waiting waitingRoom
	lacking map[lack]int   // for how many ticks each key has been missing
	sweepAt map[string]int // the tick at which each retention rule is due
	still   int            // for how many ticks no admin has acted
	notices map[delta.Author]acl.Credential

	mu        sync.RWMutex
	graph     eventlog.Graph
	policy    *acl.Policy
	keyring   *acl.Keyring
	spaces    map[string]*space
	unsettled map[*space]bool
	journal   journal
	holes     holes
	voided    map[*eventlog.Entry]int // how many of its readable operations are void
	stranded  map[delta.ID]*strandedRecord
	timeline  timeline
	tallies   tallies
	outbox    []*delta.Delta
	drafts    map[delta.ID]*Draft // that await a commit
	damaged   int                 // records that Open found unreadable
	rulings   int                 // counts the policy deltas folded
}

// strandedRecord is a stored delta whose ancestors were lost to damage. It may
// be the only copy of an acknowledged write, so it is kept until they return.
type strandedRecord struct {
	delta.Verified
	seqs []eventlog.Seq // more than one if appends have failed
}

// Open folds the stored log. Records that are damaged are counted in Health and
// left out, and reconciliation brings them back.
func Open(ctx context.Context, cfg Config) (*Replica, error) {
	storage, err := eventlog.OpenStorage(ctx, cfg.Store, cfg.Network)
	if err != nil {
		return nil, err
	}
	if cfg.Verify == nil {
		cfg.Verify = (*delta.Delta).Verify
	}
	r := &Replica{
		cfg: cfg, clock: hlc.NewClock(cfg.Now), storage: storage, policy: acl.NewPolicy(),
		stranded:  map[delta.ID]*strandedRecord{},
		spaces:    map[string]*space{},
		unsettled: map[*space]bool{},
		holes:     newHoles(),
		voided:    map[*eventlog.Entry]int{},
		drafts:    map[delta.ID]*Draft{},
		sweepAt:   map[string]int{},
		notices:   map[delta.Author]acl.Credential{},
	}
	r.baseView = crdt.View{Name: r.policy.Name, Rules: r.policy, Funcs: cfg.Funcs}
	r.keyring = acl.NewKeyring(r.policy, cfg.Envelope)
	for _, id := range cfg.Agents {
		r.keyring.Host(id)
	}
	for record, err := range storage.Scan(ctx) {
		if err == nil {
			err = r.restore(record)
		} else if !errors.Is(err, eventlog.ErrDamaged) {
			return nil, err
		}
		if err != nil {
			r.damaged++
			cfg.Logger.Error("a stored delta is damaged; it will be fetched from peers", "record", record.Seq, "error", err)
		}
	}
	for id, s := range r.stranded {
		if r.graph.Get(id) != nil {
			r.unstrand(id, s)
		}
	}
	scrub, err := storage.Note(ctx, scrubNote)
	if err := errors.Join(err, r.settle(), r.restoreNotices(ctx)); err != nil {
		return nil, err
	}
	r.holes.unscrubbed, r.refusals.list = scrub != nil, cfg.Refusals
	erasedIn := map[string]bool{}
	for e := range r.holes.lacks {
		erasedIn[e.Namespace] = true
	}
	for ns := range erasedIn { // The refusals may be older than the erasure.
		r.forgetRefusals(ns)
	}
	r.Commit(nil, nil) // A stranded delta's ancestors may have come after it.
	return r, nil
}

func (r *Replica) restore(record eventlog.Record) error {
	_, orphan := r.missing(record.Delta, nil)
	if orphan || r.cfg.Salvaged {
		v, err := record.Verify(r.cfg.Network)
		if err != nil {
			return err
		}
		if orphan {
			s := cmp.Or(r.stranded[record.ID], &strandedRecord{Verified: v})
			s.Verified, s.seqs = s.Filled(v), append(s.seqs, record.Seq)
			r.stranded[record.ID] = s
			r.waiting.retry = true
			return nil
		}
	}
	if e := r.graph.Get(record.ID); e != nil && !r.improves(e, record.Delta) {
		// It was left by an append that failed, or its content has been erased.
		r.holes.spares[e], r.holes.unexamined[e] = append(r.holes.spares[e], record.Seq), true
		return nil
	}
	if err := r.policy.Admit(record.Delta); err != nil {
		return err
	}
	r.fold(record, nil, nil)
	return nil
}

// unstrand drops the old records of a delta that has been stored again. One that may
// hold erased content, or cannot be deleted, is left for Purge, which also scrubs.
func (r *Replica) unstrand(id delta.ID, s *strandedRecord) {
	e := r.graph.Get(id)
	kept := slices.DeleteFunc(s.seqs, func(seq eventlog.Seq) bool {
		return r.holes.lacks[e] == nil && r.storage.Discard(context.Background(), seq) == nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.stranded, id); len(kept) > 0 {
		r.holes.spares[e], r.holes.unexamined[e] = append(r.holes.spares[e], kept...), true
	}
}

// Host adds an identity to those whose keys open content.
func (r *Replica) Host(id *acl.Identity) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keyring.Host(id)
}

// Network returns the ID of the genesis delta.
func (r *Replica) Network() delta.ID { return r.cfg.Network }

func (r *Replica) view() crdt.View {
	view := r.baseView
	view.Now = r.cfg.Now()
	return view
}

// scratch is memory that one change after another uses. Large batches would
// otherwise spend a third of their time on the garbage.
type scratch struct {
	nonces, sealed []byte
	ops            []delta.Op
	last           map[uint64]int
	opened, ahead  []opened
	unsealed       []*crdt.Intent
}

// consult runs f, which must only read, if c has right on ns.
func (r *Replica) consult(c acl.Caller, right acl.Right, ns string, f func() error) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if _, err := r.policy.Authorize(c, right, ns); err != nil {
		return err
	}
	return f()
}

// reading is consult for the facts of a namespace.
func (r *Replica) reading(c acl.Caller, ns string, f func(*crdt.Store) error) error {
	return r.consult(c, acl.Read, ns, func() error {
		facts, err := r.facts(ns)
		if err != nil {
			return err
		}
		return f(facts)
	})
}

// read returns e's record. A group commit serves many callers, so no one
// caller's context may interrupt the store.
func (r *Replica) read(e *eventlog.Entry) (eventlog.Record, error) { return r.readAt(e.ID, e.Seq) }

func (r *Replica) readAt(id delta.ID, seq eventlog.Seq) (eventlog.Record, error) {
	record, err := r.storage.Read(context.Background(), seq)
	if err == nil && record.ID != id {
		return eventlog.Record{}, eventlog.ErrDamaged
	}
	return record, err
}
