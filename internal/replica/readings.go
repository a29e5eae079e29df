package replica

import (
	"slices"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Audits reports whether the reads of any namespace are audited. It takes no lock.
func (r *Replica) Audits() bool { return r.audits.Load() }

// Audited reports whether those of ns are.
func (r *Replica) Audited(ns string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.audited(ns)
}

func (r *Replica) audited(ns string) bool { return r.policy.Rules(ns, "").AuditReads != nil }

// Read is one call that showed an agent claims of a namespace whose reads are audited.
type Read struct {
	ID crdt.ID `json:"id"`
	// Time is by the clock of the reader's peer.
	Time    time.Time    `json:"time"`
	Agent   string       `json:"agent"`
	Author  delta.Author `json:"author"`
	Reason  string       `json:"reason,omitempty"`
	Records []Located    `json:"records"`
}

// ReadFilter selects reads. An empty field matches everything.
type ReadFilter struct {
	// Agent is a reader's name or key.
	Agent  string
	Record crdt.ID
	Since  time.Time
}

// Reads returns the audit of ns to an admin, in the same order on every peer. It
// includes the notes of readers that have been revoked: they did read.
func (r *Replica) Reads(c acl.Caller, ns string, f ReadFilter, page Page) (reads []Read, next string, _ error) {
	var after crdt.ID
	left, err := page.start(&after)
	if err != nil {
		return nil, "", err
	}
	err = r.consult(c, acl.Admin, "", func() error {
		from := r.graph.Get(after.Delta)
		if page.Cursor != "" && from == nil {
			return errBadCursor
		}
		entries, only, err := r.candidates(&EventFilter{Namespace: acl.Pattern(ns), Slots: crdt.Filter{Slot: crdt.Readings}}, from)
		if err != nil {
			return err
		}
		facts, _ := r.facts(ns) // candidates has returned the error.
		for e := range entries {
			name := r.policy.Name(e.Author)
			if f.Agent != "" && f.Agent != name && f.Agent != e.Author.String() {
				continue
			}
			o, err := r.open(e)
			if err != nil {
				return err
			}
			for i := range o.d.Ops {
				if o.d.Ops[i].Kind != delta.Consult || !only[o.d.OpID(i)] || e == from && i <= int(after.Index) {
					continue
				}
				content, err := o.content(i)
				if err != nil {
					return err
				}
				reading := content.Reading()
				if reading.Time.Before(f.Since) || f.Record != (crdt.ID{}) && !slices.Contains(reading.Claims, f.Record) {
					continue
				}
				if left.full() {
					next = encodeCursor(reads[len(reads)-1].ID)
					return nil
				}
				read := Read{o.d.OpID(i), reading.Time, name, e.Author, reading.Reason, locate(facts, reading.Claims)}
				left.spend(len(read.Reason) + sizeOf(read.Records))
				reads = append(reads, read)
			}
		}
		return nil
	})
	return reads, next, err
}

func sizeOf(list []Located) (bytes int) {
	for _, l := range list {
		bytes += len(l.ID.Delta) + len(l.Namespace) + len(l.Subject) + len(l.Predicate)
	}
	return bytes
}
