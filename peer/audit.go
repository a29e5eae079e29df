package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

type reasonKey struct{}

// WithReason returns a context whose reads are noted with reason, in the
// namespaces where reads are audited.
func WithReason(ctx context.Context, reason string) (context.Context, error) {
	if err := crdt.CheckReason(reason); err != nil {
		return nil, err
	}
	return context.WithValue(ctx, reasonKey{}, reason), nil
}

// Read is one call that showed an agent claims of a namespace whose reads are audited.
type Read = replica.Read

// ReadQuery selects reads. Only Namespace is needed.
type ReadQuery struct {
	Namespace string
	// Agent is a reader's name or key.
	Agent string
	// Record keeps the reads that showed it.
	Record crdt.ID
	Since  time.Time
	// Limit and Cursor are as in Query.
	Limit  int
	Cursor string
}

// ReadPage is part of the audit of reads.
type ReadPage struct {
	Reads []Read `json:"reads"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Reads lists who read which claims of a namespace, when and why, for as long as
// its rule AuditReads has been set. Other peers' reads arrive about a second
// after they were made. It needs an admin.
func (a *Agent) Reads(ctx context.Context, q ReadQuery) (ReadPage, error) {
	return call(ctx, a, func(p *Peer) (page ReadPage, _ error) {
		ns, err := crdt.Namespace(q.Namespace)
		if err != nil {
			return page, err
		}
		p.tryLogReads()
		f := replica.ReadFilter{Agent: crdt.Normalize(q.Agent), Record: q.Record, Since: q.Since}
		page.Reads, page.Next, err = p.replica.Reads(a.actor.Caller(), ns, f, replica.Page{Limit: q.Limit, Cursor: q.Cursor})
		return page, err
	})
}

// shown is the claims in what a call returns.
type shown struct {
	claims map[string][]crdt.ID // by namespace
	wrote  bool
}

// collect goes through any result, so that no way of reading has to remember the
// audit. It knows the three types that carry a claim's value.
func (s *shown) collect(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		s.collect(v.Elem())
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() > reflect.Array; i++ { // not numbers
			s.collect(v.Index(i))
		}
	case reflect.Map:
		for _, value := range v.Seq2() {
			s.collect(value)
		}
	case reflect.Struct:
		if claim, ok := reflect.TypeAssert[crdt.Claim](v); ok {
			s.add(claim.Namespace, claim.ID, claim.Object)
			return
		}
		if step, ok := reflect.TypeAssert[Step](v); ok {
			s.add(step.Namespace, step.ID, step.Object)
			return
		}
		if event, ok := reflect.TypeAssert[crdt.Event](v); ok {
			s.add(event.Namespace, event.ID, event.Object)
		} else if result, ok := reflect.TypeAssert[crdt.Result](v); ok && result.ID != (crdt.ID{}) {
			s.wrote = true
		}
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				s.collect(field)
			}
		}
	}
}

func (s *shown) add(ns string, id crdt.ID, object string) {
	if object != "" && id != (crdt.ID{}) {
		s.claims[ns] = append(s.claims[ns], id)
	}
}

// readLog is the reads that have yet to be written to the log.
type readLog struct {
	logging sync.Mutex // one logReads at a time

	mu      sync.Mutex
	pending []pendingRead
	claims  int
}

type pendingRead struct {
	reader    *acl.Identity
	namespace string
	crdt.Reading
}

func (l *readLog) add(reads ...pendingRead) (full bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range reads {
		l.pending, l.claims = append(l.pending, r), l.claims+len(r.Claims)
	}
	return l.claims >= limits.PendingReads
}

func (l *readLog) take() []pendingRead {
	l.mu.Lock()
	defer l.mu.Unlock()
	reads := l.pending
	l.pending, l.claims = nil, 0
	return reads
}

// audit notes the claims that a call is about to show, in its result or its error.
// An error from it means that they must not be shown.
func (a *Agent) audit(ctx context.Context, result any, failure error) error {
	s := shown{claims: map[string][]crdt.ID{}}
	if stale, ok := errors.AsType[*crdt.StaleError](failure); ok {
		result = stale
	}
	s.collect(reflect.ValueOf(result))
	p := a.peer
	var reads []pendingRead
	for ns, claims := range s.claims {
		if p.replica.Audited(ns) {
			slices.SortFunc(claims, crdt.ID.Compare)
			reason, _ := ctx.Value(reasonKey{}).(string)
			reads = append(reads, pendingRead{a.actor.Identity, ns, crdt.Reading{Time: p.opts.now(), Reason: reason, Claims: slices.Compact(claims)}})
		}
	}
	// A write's result is never held back, since an error says that nothing was written.
	if len(reads) > 0 && !s.wrote && p.reads.add() {
		if err := p.logReads(); err != nil {
			return fmt.Errorf("reads here are audited, and the audit cannot be written: %w", err)
		}
	}
	if p.reads.add(reads...); p.opts.offline && len(reads) > 0 { // It has no ticks to do this later.
		p.tryLogReads()
	}
	return nil
}

// logReads writes the pending reads, each under its reader's own key. Those that
// the store refuses are kept for the next time.
func (p *Peer) logReads() (err error) {
	p.reads.logging.Lock()
	defer p.reads.logging.Unlock()
	reads := p.reads.take()
	compare := func(a, b pendingRead) int {
		return cmp.Or(a.reader.Key().Compare(b.reader.Key()), cmp.Compare(a.namespace, b.namespace))
	}
	slices.SortStableFunc(reads, compare)
	for len(reads) > 0 {
		const batchOps = limits.BatchBytes / (2 * limits.ProvenanceBytes)
		var ops []crdt.Op
		n := 0
		for ; n < len(reads) && compare(reads[0], reads[n]) == 0 && len(ops) < batchOps; n++ {
			ops = append(ops, reads[n].Ops()...)
		}
		var failed error
		for batch := range slices.Chunk(ops, batchOps) {
			w := &replica.Write{By: replica.Actor{Identity: reads[0].reader}, Namespace: reads[0].namespace}
			var err error
			if w.Intents, err = crdt.Prepare(batch); err == nil {
				_, err = p.write(context.Background(), w)
			}
			failed = cmp.Or(failed, err)
		}
		if errors.Is(failed, acl.ErrDenied) {
			p.opts.logger.Warn("an agent lost its right before its last reads were in the audit", "namespace", reads[0].namespace, "agent", reads[0].reader.Key(), "reads", n)
		} else if failed != nil {
			p.reads.add(reads[:n]...)
			err = failed
		}
		reads = reads[n:]
	}
	return err
}

// tryLogReads is logReads where there is no caller to tell of a failure.
func (p *Peer) tryLogReads() {
	if err := p.logReads(); err != nil {
		p.noteStore(err)
	}
}
