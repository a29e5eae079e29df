package crdt_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// narrate tells what each operation that counts came to, in pages of size.
func narrate(d *driver, size int) (lines []string) {
	var events []*crdt.Event
	for _, id := range slices.SortedFunc(slices.Values(d.History(crdt.Filter{})), crdt.ID.Compare) {
		if !d.ops[id].void {
			events = append(events, &crdt.Event{ID: id, Time: time.Unix(2, 0)})
		}
	}
	for page := range slices.Chunk(events, size) {
		if err := d.Narrate(at(0), page, d.load); err != nil {
			panic(err)
		}
	}
	for _, e := range events {
		line := fmt.Sprint(short(e.ID), " ", e.Action)
		if e.Previous != nil {
			line += " after " + short(e.Previous.ID)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestEventsDependOnNeitherDeliveryNorPaging(t *testing.T) {
	s := suite(rules{})
	s.Generate, s.Model = generator{slots: 1, retries: 20, upsets: 10, undos: 10}.history, nil
	s.View = func(d *driver) any {
		whole, single := narrate(d, 1000), narrate(d, 1)
		if !slices.Equal(whole, single) {
			t.Fatalf("in one page %q\none at a time %q", whole, single)
		}
		return whole
	}
	s.Check(t)
}

// values is what retention must leave as it is. Versions and conflicts may change,
// since expired claims and old deletions are part of them.
func values(d *driver, now int64) (lines []string) {
	for row := range d.Rows(at(now), crdt.Filter{}) {
		lines = append(lines, fmt.Sprintln(short(row.ID), len(row.Rivals), len(row.Agreeing)))
	}
	return lines
}

func TestErasingAnyPrefixOfWhatIsSpentChangesNoValue(t *testing.T) {
	erased := 0
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		g := pick(r, generator{slots: 1, undos: 40}, generator{slots: 1, undos: 20, retries: 40}, generator{slots: 1, undos: 20, retries: 20, upsets: 20})
		history := g.history(r)
		d, cutoff := newDriver(history...), pick[int64](r, 1, 2, 3, 99)
		for id, o := range d.ops { // Retention waits until everything can be read.
			o.locked, o.erased = false, false
			d.fold(id)
		}
		d.refold()
		want := values(d, cutoff)
		spent, err := d.Spent(time.Unix(cutoff, 0), d.load)
		if err != nil {
			t.Fatal(err)
		}
		m := newModel(history)
		for i, id := range spent {
			named := m.where(func(x *modelOp) bool { return x.id == id })[0]
			for _, x := range m.where(func(x *modelOp) bool { return same(x, named) }) {
				d.Erase(x.id) // An erasure covers every copy.
			}
			d.refold()
			// A void copy can come before what the one that counts supersedes.
			if got := values(d, cutoff); !slices.Equal(got, want) && (g.upsets == 0 || i == len(spent)-1) {
				t.Fatalf("seed %d, cutoff %d: erasing %s gives %q, want %q\n%v", seed, cutoff, short(id), got, want, history)
			}
		}
		erased += len(spent)
	}
	if erased < 2000 {
		t.Errorf("only %d operations were spent", erased)
	}
}

func TestRetentionWaitsForAnUndoThatIsRecent(t *testing.T) {
	d := newDriver(step(1, 'A', delta.Write, "x"), step(2, 'A', delta.Delete, "", 1), undo(3, 'A', 2), undo(9, 'A', 3))
	for cutoff, want := range map[int64]int{5: 0, 9: 4} {
		if spent, _ := d.Spent(time.Unix(cutoff, 0), d.load); len(spent) != want {
			t.Errorf("%d operations are spent at %d, want %d", len(spent), cutoff, want)
		}
	}
}

func TestUndoIsRefusedAfterAnotherChange(t *testing.T) {
	mine := step(1, 'A', delta.Write, "x")
	for name, c := range map[string]struct {
		then []event
		want error
	}{
		"nothing since":       {nil, nil},
		"a rival":             {[]event{step(2, 'B', delta.Write, "y", 1)}, crdt.ErrChanged},
		"a concurrent rival":  {[]event{step(2, 'B', delta.Write, "y")}, crdt.ErrChanged},
		"a void rival":        {[]event{step(2, 'B', delta.Write, "y", 1), voids(2)}, nil},
		"a later write":       {[]event{step(2, 'A', delta.Write, "y", 1)}, crdt.ErrChanged},
		"a later one, undone": {[]event{step(2, 'A', delta.Write, "y", 1), undo(3, 'A', 2)}, nil},
		"undone already":      {[]event{undo(2, 'A', 1)}, crdt.ErrInvalid},
	} {
		d := newDriver(append([]event{mine}, c.then...)...)
		if _, err := d.Undo(at(0), delta.Author{'A'}, crdt.ID{Delta: mine.id}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if _, err := d.Undo(at(0), delta.Author{'B'}, crdt.ID{Delta: mine.id}); !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("%s: undoing another's operation gave %v", name, err)
		}
	}
}
