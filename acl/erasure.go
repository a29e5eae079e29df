package acl

import (
	"crypto/sha256"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// erase is the content of a delta.Erase. It names operations in the delta's
// namespace by their skeletons alone, so peers that cannot read them obey it too.
type erase struct {
	// Runs has, for each link, how many operations from that one on are erased.
	Runs []uint32 `cbor:"1,keyasint"`
	// Retries covers the copies of those operations that a retry has made
	// elsewhere, or will.
	Retries []retry `cbor:"2,keyasint,omitempty"`
}

// retry stands for an author's idempotency tag in one namespace.
type retry [16]byte

func retryOf(h *delta.Header, tag []byte) retry {
	sum := sha256.Sum256(slices.Concat(h.Author[:], tag, []byte(h.Namespace)))
	return retry(sum[:])
}

// run is part of one delta that an erasure names.
type run struct {
	*act
	namespace string
	from, to  int
}

// Erasure gathers operations to erase. The zero value has none.
type Erasure struct {
	links []delta.OpID
	runs  map[delta.OpID]uint32
	tags  []retry
}

// Add names operation i of d. Neighbours cost least if they are added in turn.
func (e *Erasure) Add(d *delta.Delta, i int) {
	if e.runs == nil {
		e.runs = map[delta.OpID]uint32{}
	}
	if n := len(e.links) - 1; n < 0 || e.links[n] != d.OpID(i-int(e.runs[e.links[n]])) {
		e.links = append(e.links, d.OpID(i))
	}
	e.runs[e.links[len(e.links)-1]]++
	if tag := d.Ops[i].Tag; len(tag) > 0 {
		e.tags = append(e.tags, retryOf(&d.Header, tag))
	}
}

// Full reports whether it is time to take the Op and begin another Erasure.
func (e *Erasure) Full() bool { return max(len(e.links), len(e.tags)) >= limits.BatchOps }

// Op returns the operation that erases what was added.
func (e *Erasure) Op() delta.Op {
	op := delta.Op{Kind: delta.Erase, Links: slices.SortedFunc(slices.Values(e.links), delta.OpID.Compare)}
	content := erase{Retries: e.tags}
	for _, link := range op.Links {
		content.Runs = append(content.Runs, e.runs[link])
	}
	op.Content = wire.Marshal(content)
	return op
}

func (p *Policy) erase(ns string, a *act, links []delta.OpID, c erase) {
	for i, link := range links {
		from := int(link.Index)
		p.erasedRuns[link.Delta] = append(p.erasedRuns[link.Delta], run{a, ns, from, from + int(min(c.Runs[i], limits.BatchOps))})
	}
	for _, r := range c.Retries {
		p.erasedRetries[r] = append(p.erasedRetries[r], a)
	}
}

// Erased says which operations of d are erased. It is nil if none is.
func (p *Policy) Erased(d *delta.Delta) (erased []bool) {
	mark := func(from, to int) {
		for i := from; i < min(to, len(d.Ops)); i++ {
			if erased == nil {
				erased = make([]bool, len(d.Ops))
			}
			erased[i] = true
		}
	}
	if !d.Sealed() {
		return nil
	}
	for _, r := range p.erasedRuns[d.ID] {
		if r.namespace == d.Namespace && r.counts() {
			mark(r.from, r.to)
		}
	}
	for i := 0; i < len(d.Ops) && len(p.erasedRetries) > 0; i++ {
		if tag := d.Ops[i].Tag; len(tag) > 0 && slices.ContainsFunc(p.erasedRetries[retryOf(&d.Header, tag)], (*act).counts) {
			mark(i, i+1)
		}
	}
	return erased
}

// TakeBackOps returns the operations that make sealed deltas void. Unlike an
// erasure they keep the content, so it can be reviewed and issued again.
func TakeBackOps(deltas []delta.ID) (ops []delta.Op) {
	for chunk := range slices.Chunk(slices.SortedFunc(slices.Values(deltas), delta.ID.Compare), limits.BatchOps) {
		op := delta.Op{Kind: delta.TakeBack}
		for _, id := range chunk {
			op.Links = append(op.Links, delta.OpID{Delta: id})
		}
		ops = append(ops, op)
	}
	return ops
}

// takeBack is the content that decode gives a delta.TakeBack: its links.
type takeBack []delta.OpID

// TakenBack reports whether an admin has taken back a sealed delta.
func (p *Policy) TakenBack(id delta.ID) bool {
	return slices.ContainsFunc(p.takenBack[id], (*act).counts)
}
