package simulations

import (
	"fmt"
	"reflect"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/simulations/internal/model"
)

// writerMatchesRegister compares the states of all of a namespace's records with
// the model just after a write, which can reach them through sources and chains.
func writerMatchesRegister(r *run, w *write) error {
	if h := r.seen[w.by.peer]; r.world == nil || !crdt.Governing(w.content.Kind) || !h.Up() || h.Waiting || !h.contents.has(w) {
		return nil
	}
	records, err := r.records(w.by, w.namespace)
	if err != nil {
		return err
	}
	return r.matchRegister(w.by.peer, w.namespace, records, r.seen[w.by.peer].contents.has, r.world.Peers[w.by.peer].Clock())
}

// sameRecords requires every record in the same state, for the same reason, on
// every peer that may read it, and in the model's state, now and in a replay.
func sameRecords(r *run) error {
	for _, ns := range r.registers {
		first, err := r.records(r.admin(), ns)
		if err != nil {
			return err
		}
		for _, reader := range r.readers(ns) {
			if records, err := r.records(reader, ns); err != nil {
				return err
			} else if !reflect.DeepEqual(records, first) {
				return fmt.Errorf("the records of %s differ between %s and %s", ns, r.Peers[0], r.Peers[reader.peer])
			}
		}
		if r.world == nil {
			continue
		}
		if err := r.matchRegister(0, ns, first, r.seen[0].contents.has, r.world.Peers[0].Clock()); err != nil {
			return err
		}
	}
	return nil
}

// replayMatchesRegister compares the records as they were at w with the model.
func (r *run) replayMatchesRegister(w *write, had func(*write) bool) error {
	if !crdt.Governing(w.content.Kind) {
		return nil
	}
	records, err := r.world.Peers[0].RecordsAt(adminName, w.namespace, replica.Moment{Event: w.id})
	if err == nil {
		err = r.matchRegister(0, w.namespace, records, func(x *write) bool { return had(x) && r.seen[0].contents.has(x) }, w.op.Stamp.Time())
	}
	if err != nil {
		return fmt.Errorf("at %s, %w", r.describeWrite(w), err)
	}
	return nil
}

// records returns all of them, and requires a plain read to show the validated
// ones, one to a slot, and no others.
func (r *run) records(reader seat, ns string) ([]crdt.Row, error) {
	records, err := r.cluster.Peer(reader.peer).Records(reader.agent.Name, ns)
	if err != nil {
		return nil, fmt.Errorf("%s cannot list the records of %s: %w", r.describe(reader), ns, err)
	}
	shown, err := r.rowsBySlot(reader, ns)
	for _, row := range records {
		slot := crdt.Slot{Subject: row.Subject, Predicate: row.Predicate}
		if row.Record.State != crdt.StateValidated {
			continue
		}
		if err == nil && (len(shown[slot]) != 1 || shown[slot][0].ID != row.ID) {
			err = fmt.Errorf("on %s, %s is validated, and a read of %s shows %s", r.Peers[reader.peer], quote(row.Object), address{ns, slot}, describeRows(shown[slot]))
		}
		delete(shown, slot)
	}
	if err == nil && len(shown) > 0 {
		err = fmt.Errorf("on %s, a read of %s shows a record that is not validated", r.Peers[reader.peer], ns)
	}
	return records, err
}

// matchRegister compares records with what the model makes of the writes that
// held picks. The model knows nothing of retries, so it passes over a namespace
// that has any.
func (r *run) matchRegister(peer int, ns string, records []crdt.Row, held func(*write) bool, now time.Time) error {
	g := model.Register{
		Records: map[crdt.ID]*model.Slot{}, Sources: map[string]*model.Slot{}, Tasks: map[string]*model.Slot{}, Now: now,
		Held:   func(id crdt.ID) bool { return held(r.byID[id]) && (!r.governed || !r.seen[peer].log.Erased(id)) },
		Counts: func(id crdt.ID) bool { return r.counting(r.seen[peer], r.byID[id].address)(id) },
	}
	for _, w := range r.writes {
		switch slot := r.slots[w.address]; {
		case w.namespace != ns:
		case w.op.Tag != "":
			return nil
		case w.Predicate == crdt.Reserved+"source":
			g.Sources[w.Subject] = slot
		case w.Predicate == crdt.Reserved+"task":
			g.Tasks[w.Subject] = slot
		default:
			g.Records[w.id] = slot
		}
	}
	states := map[crdt.ID]crdt.State{}
	for _, row := range records {
		states[row.ID] = row.Record.State
	}
	for _, w := range r.writes {
		if got, want := string(states[w.id]), g.State(w.id); w.namespace == ns && got != want {
			return fmt.Errorf("on %s the state of %s (write %d) is %q; the model has %q", r.Peers[peer], r.describeWrite(w), w.number+1, got, want)
		}
	}
	return nil
}

// modelTerms is the part of w that is for governed namespaces.
func (r *run) modelTerms(w *write) (t model.Terms) {
	t.Saw = func(id crdt.ID) bool { return w.before.contents.has(r.byID[id]) }
	t.Hypothesis = w.content.Kind == delta.Propose
	if x := w.content.Extra; x != nil {
		t.Hypothesis, t.Task, t.Bases, t.Revision = t.Hypothesis && (x.Source == "" || x.Kind == crdt.Hypothesis), x.Task, x.DerivedFrom, x.Revision
		if x.Terms != nil {
			t.Record, t.ReviewAt = x.Terms.Record, x.Terms.ReviewAt
		}
	}
	return t
}
