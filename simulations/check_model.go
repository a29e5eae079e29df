package simulations

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/simulations/internal/model"
)

// writerMatchesModel compares a slot with the model just after a write to it, so
// that what agents read during a fault is checked too.
func writerMatchesModel(r *run, w *write) error {
	// A revocation may have shared the write's commit.
	if h := r.seen[w.by.peer]; !w.acked || !h.Up() || h.Waiting || !r.may(&h, w.by.agent, acl.Read, w.namespace) {
		return nil
	}
	return r.matchModel(w.by, w.address)
}

// allMatchModel compares every slot on the first peer, which may read them all.
// That the others read the same is for sameFacts to say.
func allMatchModel(r *run) error {
	done := map[address]bool{}
	for _, w := range r.writes {
		if !done[w.address] {
			done[w.address] = true
			if err := r.matchModel(r.admin(), w.address); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) matchModel(reader seat, a address) error {
	if r.isGoverned(a.namespace) {
		return nil // That is for the records check.
	}
	rows, err := r.rows(reader, a)
	if err != nil {
		return fmt.Errorf("%s cannot read %s: %w", r.describe(reader), a, err)
	}
	h := r.seen[reader.peer]
	return r.compare(reader.peer, a, rows, r.slots[a].Read(r.counting(h, a), r.world.Peers[reader.peer].Clock(), h.rules.Ranking(a.namespace, a.Predicate)))
}

// counting returns a test for the writes to a slot that h can read and that count there.
func (r *run) counting(h holding, a address) func(crdt.ID) bool {
	return func(id crdt.ID) bool {
		w := r.byID[id]
		void := r.governed && h.deltas.has(w) && (!h.log.Counts(id.Delta) || h.log.Erased(id))
		return h.contents.has(w) && !void && (!r.restricted || !h.rules.Forbid(a.namespace, a.Predicate, w.op))
	}
}

// compare requires that the rows which a peer reads are the model's.
func (r *run) compare(peer int, a address, rows []crdt.Row, modelled []model.Row) error {
	var want []crdt.Row
	for _, m := range modelled {
		row := crdt.Row{Dispute: "disputed"}
		if m.Op != nil {
			row = crdt.Row{ID: m.ID, Object: m.Object}
		}
		for _, c := range m.Rivals {
			row.Rivals = append(row.Rivals, crdt.Rival{ID: c.ID, Object: c.Object})
		}
		for _, c := range m.Agreeing {
			row.Agreeing = append(row.Agreeing, crdt.Claim{ID: c.ID, Object: c.Object})
		}
		want = append(want, row)
	}
	if got, want := r.describeClaims(rows), r.describeClaims(want); got != want {
		return fmt.Errorf("%s reads %s as %s; the model has %s", r.Peers[peer], a, got, want)
	}
	return nil
}

// describeClaims tells rows apart by the write behind each claim, which it
// numbers from 1.
func (r *run) describeClaims(rows []crdt.Row) string {
	name := func(c *crdt.Claim) string {
		if w := r.byID[c.ID]; w != nil && w.content.Object == c.Object {
			return fmt.Sprintf("%s (write %d)", quote(c.Object), w.number+1)
		}
		return quote(c.Object) + " (which no one wrote)"
	}
	var texts []string
	for _, row := range rows {
		text := "a dispute"
		if row.Dispute == "" {
			text = name(&row.Claim)
		}
		for i := range row.Agreeing {
			text += " with " + name(&row.Agreeing[i])
		}
		for i := range row.Rivals {
			text += " over " + name(&row.Rivals[i].Claim)
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	return cmp.Or(strings.Join(texts, ", "), "nothing")
}
