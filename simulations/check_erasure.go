package simulations

import (
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/simulations/internal/model"
)

// erasuresHold requires that what is erased is on no disk, and that retention has
// erased nothing that was current for the admin that did it.
func erasuresHold(r *run) (err error) {
	log := r.seen[0].log
	for _, w := range r.writes {
		if !log.Holds(w.id.Delta) || !log.Erased(w.id) {
			continue
		}
		for p, peer := range r.world.Peers {
			if len(w.sealed) > 0 && peer.Disk.Contains(w.sealed) {
				return fmt.Errorf("%s is erased, and still on the disk of %s", r.describeWrite(w), r.Peers[p])
			}
		}
	}
	for _, ns := range r.namespaces {
		if slices.Contains(r.erasedByStep, ns) {
			continue
		}
		log.Erasures(ns, func(seen model.View, names func(delta.OpID) bool) {
			if w := r.current(ns, seen, names); w != nil && err == nil {
				err = fmt.Errorf("retention erased %s, which was current", r.describeWrite(w))
			}
		})
	}
	return err
}

// current returns one of the writes named that stands in a view, or nil.
func (r *run) current(ns string, seen model.View, names func(delta.OpID) bool) *write {
	stands := func(id delta.OpID) bool { return seen.Holds(id.Delta) && seen.Counts(id.Delta) && !seen.Erased(id) }
	for _, w := range r.writes {
		if w.namespace != ns || !stands(w.id) || !names(w.id) {
			continue
		}
		for _, row := range r.slots[w.address].Read(stands, time.Time{}, model.Rules{}.Ranking(ns, w.Predicate)) {
			if row.Op == w.op || slices.Contains(row.Rivals, w.op) || slices.Contains(row.Agreeing, w.op) {
				return w
			}
		}
	}
	return nil
}
