package simulations

import (
	"fmt"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/simulations/internal/model"
)

// replays bounds how many writes of a run are replayed to.
const replays = 8

// undoesOnlyItsOwn requires that an undo or a redo is of its author's operation,
// and that no other agent had changed the slot since.
func undoesOnlyItsOwn(r *run, w *write) error {
	if w.content.Kind != delta.Undo || w.before.Waiting {
		return nil
	}
	first := w.op.Undoes
	for first.Undoes != nil {
		first = first.Undoes
	}
	for _, o := range r.slots[w.address].Effective(r.counting(w.before, w.address)) {
		if o.Author != w.op.Author && !first.Reaches(o) {
			return fmt.Errorf("%s went ahead in spite of %s", r.describeWrite(w), r.describeWrite(r.byID[o.ID]))
		}
	}
	return nil
}

// replaysMatchModel replays to some of the writes, spread over the run, and to
// their times. The past of a write is what the simulator saw its peer hold.
func replaysMatchModel(r *run) error {
	end := r.seen[0]
	for i := len(r.writes) - 1; i >= 0; i -= 1 + len(r.writes)/replays {
		w := r.writes[i]
		if !end.contents.has(w) {
			continue
		}
		stamp := w.op.Stamp
		before := func(x *write) bool {
			return w.before.deltas.has(x) || x.id.Delta == w.id.Delta && x.id.Index <= w.id.Index
		}
		if r.isGoverned(w.namespace) {
			if err := r.replayMatchesRegister(w, before); err != nil {
				return err
			}
			continue
		}
		if err := r.matchReplay(w, replica.Moment{Event: w.id}, before, w.before.rules); err != nil {
			return fmt.Errorf("at %s, %w", r.describeWrite(w), err)
		}
		rules := end.rules.Where(func(s *model.Setting) bool { return s.Stamp.Wall <= stamp.Wall })
		if err := r.matchReplay(w, replica.Moment{Time: stamp.Time()}, func(x *write) bool { return x.op.Stamp.Wall <= stamp.Wall }, rules); err != nil {
			return fmt.Errorf("at the time of %s, %w", r.describeWrite(w), err)
		}
	}
	return nil
}

// matchReplay compares w's slot at a moment with the fold of the writes that had
// picks and that count today, ranked by the rules of then.
func (r *run) matchReplay(w *write, at replica.Moment, had func(*write) bool, rules model.Rules) error {
	rows, err := r.world.Peers[0].RowsAt(adminName, w.namespace, w.Subject, w.Predicate, at)
	if err != nil {
		return err
	}
	counts := r.counting(r.seen[0], w.address)
	held := func(id crdt.ID) bool { return had(r.byID[id]) && counts(id) }
	return r.compare(0, w.address, rows, r.slots[w.address].Read(held, w.op.Stamp.Time(), rules.Ranking(w.namespace, w.Predicate)))
}
