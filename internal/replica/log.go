package replica

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/wire"
)

// Frontier is the log at one moment.
type Frontier struct {
	Heads  []delta.ID
	Digest delta.ID
	Deltas int
}

// Frontier describes the log.
func (r *Replica) Frontier() Frontier {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return Frontier{r.graph.Heads(), r.graph.Digest(), r.graph.Len()}
}

// Rulings returns a number that grows with every change of policy.
func (r *Replica) Rulings() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.rulings
}

// Since calls visit for each delta that arrived at pos or later, in a causal
// order, and returns the position to go on from. visit must not call r.
func (r *Replica) Since(pos int, visit func(*eventlog.Entry)) int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for ; pos < r.graph.Arrivals(); pos++ {
		visit(r.graph.At(pos))
	}
	return pos
}

// Holds reports whether all these deltas are on disk, though perhaps with holes.
func (r *Replica) Holds(ids ...delta.ID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return !slices.ContainsFunc(ids, func(id delta.ID) bool { return r.graph.Get(id) == nil })
}

// Size returns the length of a held delta.
func (r *Replica) Size(id delta.ID) int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.graph.Get(id).Size
}

// Bytes reads held deltas from the store. With an error it returns those before
// the one that failed.
func (r *Replica) Bytes(ids []delta.ID) ([][]byte, error) {
	raws := make([][]byte, 0, len(ids))
	for _, id := range ids {
		r.mu.RLock()
		seq := r.graph.Get(id).Seq
		r.mu.RUnlock()
		d, err := r.readAt(id, seq)
		if err != nil {
			return raws, fmt.Errorf("read delta %s: %w", id, err)
		}
		raws = append(raws, d.Bytes())
	}
	return raws, nil
}

// Health is the state of a replica, as far as one caller may know it.
type Health struct {
	// Digest covers the deltas and any holes in them.
	Digest delta.ID
	Deltas int
	// Facts counts the rows that the caller may read.
	Facts int
	// Incomplete lists the namespaces it may read that lack a key or content.
	Incomplete []string
	// Keyless is set if any of them lacks a key.
	Keyless bool
	// Holes counts operations whose content was withheld.
	Holes int
	// Void counts its own operations that have no effect.
	Void int
	// Admins counts the admins, for one of them.
	Admins int
	// Damaged counts the records that Open could not use, and Stranded those
	// that still wait for what was lost.
	Damaged, Stranded int
	// Dropped counts refused deltas by reason.
	Dropped map[string]uint64
	// Err is a failure of the store that has closed a namespace.
	Err error
}

// Health reports to c.
func (r *Replica) Health(c acl.Caller) Health {
	r.mu.RLock()
	defer r.mu.RUnlock()
	h := Health{Digest: r.graph.Digest(), Deltas: r.graph.Len(), Damaged: r.damaged, Stranded: len(r.stranded), Dropped: map[string]uint64{}}
	if holes := r.holes.list(); len(holes) > 0 {
		h.Holes, h.Digest = len(holes), sha256.Sum256(append(h.Digest[:], wire.Marshal(holes)...))
	}
	for e, count := range r.voided {
		if e.Author == c.Key && (c.Within == nil || r.policy.May(c, acl.Read, e.Namespace)) {
			h.Void += count
		}
	}
	if r.policy.May(c, acl.Admin, "") {
		h.Admins = r.policy.Admins()
	}
	view := r.view()
	for _, ns := range slices.Sorted(maps.Keys(r.spaces)) {
		if !r.policy.May(c, acl.Read, ns) {
			continue
		}
		facts, err := r.facts(ns)
		h.Facts, h.Err = h.Facts+facts.Count(view), cmp.Or(h.Err, err)
		if r.incomplete(ns) {
			h.Incomplete, h.Keyless = append(h.Incomplete, ns), h.Keyless || r.keyless(ns)
		}
	}
	for i := range r.drops {
		if n := r.drops[i].Load(); n > 0 {
			h.Dropped[dropReasons[i].name] = n
		}
	}
	return h
}
