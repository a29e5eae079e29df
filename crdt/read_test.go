package crdt_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

func claim(kind delta.Kind, object string, tenths int) op {
	return op{kind: kind, subject: "s", object: object, tenths: tenths}
}

func TestResult(t *testing.T) {
	for _, tc := range []struct {
		name     string
		author   byte // acts after A wrote "old" at 0.8 and added "tag"
		op       op
		action   crdt.Action
		conflict bool
		current  string
		why      string
	}{
		{"higher", 'B', claim(delta.Write, "new", 9), crdt.Supersede, true, "new", `"new" from B (confidence 0.9) beats "old" from A (confidence 0.8)`},
		{"lower", 'B', claim(delta.Write, "new", 7), crdt.KeepExisting, true, "old", "its confidence is higher"},
		{"tie", 'B', claim(delta.Write, "new", 8), crdt.Supersede, true, "new", "written later"},
		{"agreeing", 'B', claim(delta.Write, "old", 8), crdt.Accept, false, "old", "no claim disagrees"},
		{"less sure", 'B', claim(delta.Write, "old", 1), crdt.Merged, true, "old", "agree on the value"},
		{"own", 'A', claim(delta.Write, "new", 1), crdt.Accept, false, "new", "no claim disagrees"},
		{"correction", 'B', claim(delta.Correct, "new", 1), crdt.Accept, false, "new", "the version matched"},
		{"expired", 'B', op{kind: delta.Write, subject: "s", object: "new", tenths: 9, expires: 1}, crdt.KeepExisting, false, "old", "expired"},
		{"add", 'B', claim(delta.Add, "new", 1), crdt.Accept, false, "new", "beside"},
		{"remove", 'B', claim(delta.Remove, "tag", 0), crdt.Accept, false, "", "not in the slot"},
		{"remove what was written", 'B', claim(delta.Remove, "old", 0), crdt.KeepExisting, false, "", "written, not added"},
		{"retract own", 'A', claim(delta.Retract, "", 0), crdt.Accept, false, "", "no claim in the slot"},
		{"retract nothing", 'B', claim(delta.Retract, "", 0), crdt.Accept, false, "old", `"old" from A stands`},
		{"delete", 'B', claim(delta.Delete, "", 0), crdt.Accept, false, "", "cleared"},
	} {
		d := newDriver()
		d.write('A', claim(delta.Write, "old", 8))
		d.write('A', claim(delta.Add, "tag", 8))
		id := d.write(tc.author, tc.op)
		res, current := d.Result(at(5), id, new(tc.op.content())), ""
		if res.Current != nil {
			current = res.Current.Object
		}
		if res.ID != id || res.Resolution.Action != tc.action || res.Won != (tc.action != crdt.KeepExisting) ||
			res.Conflict != tc.conflict || current != tc.current || !strings.Contains(res.Resolution.Rationale, tc.why) {
			t.Errorf("%s: got %+v with %q current", tc.name, res, current)
		}
	}
}

func TestANewRivalMakesAVersionStale(t *testing.T) {
	d := newDriver()
	check := func(v crdt.Version) error {
		return d.Check(at(0), delta.Author{}, &crdt.Content{Kind: delta.Correct, Slot: slotOf("s"), Extra: &crdt.Extra{IfVersion: v}})
	}
	if err := check(crdt.None); err != nil {
		t.Fatal(err)
	}
	d.write('A', claim(delta.Write, "winner", 9))
	read := d.Standing(at(0), crdt.ID{}, &crdt.Content{Slot: slotOf("s")}).Version
	if err := check(read); err != nil {
		t.Fatal(err)
	}
	d.write('B', claim(delta.Write, "loser", 1))
	for _, v := range []crdt.Version{read, crdt.None} {
		stale, ok := errors.AsType[*crdt.StaleError](check(v))
		if !ok || !errors.Is(stale, crdt.ErrStale) || stale.Current.Object != "winner" || check(stale.Version) != nil {
			t.Errorf("version %s: got %v", v, stale)
		}
	}
}

func TestRetried(t *testing.T) {
	d := newDriver(keyed("k1", step(2, 'A', delta.Write, "x")), keyed("k1", step(1, 'A', delta.Write, "x")))
	for _, tc := range []struct {
		author byte
		key    string
		found  bool
		err    error
	}{{'A', "k1", true, nil}, {'A', "k2", false, crdt.ErrInvalid}, {'A', "j1", false, nil}, {'B', "k1", false, nil}} {
		id, found, err := d.Retried(delta.Author{tc.author}, op{key: tc.key}.tag())
		if found != tc.found || !errors.Is(err, tc.err) || found && id.Delta != deltaID(1) {
			t.Errorf("%c %s: got %v, %v, %v", tc.author, tc.key, id, found, err)
		}
	}
}

func TestPaging(t *testing.T) {
	d := newDriver()
	long := strings.Repeat("l", 128)
	for _, subject := range []string{"u", "s", "t"} {
		d.write('A', op{kind: delta.Write, subject: subject, object: "m"})
		for _, object := range []string{"z", long + "1", "m", long + "2", long, "a"} {
			d.write('A', op{kind: delta.Add, subject: subject, object: object})
		}
	}
	for _, tc := range []struct {
		filter crdt.Filter
		rows   int
	}{
		{crdt.Filter{}, 18},
		{crdt.Filter{Subject: "t"}, 6},
		{crdt.Filter{Predicate: "p"}, 18},
		{crdt.Filter{Predicate: "q"}, 0},
		{crdt.Filter{Slot: slotOf("t")}, 6},
		{crdt.Filter{Match: func(_, _, object string) bool { return len(object) == 1 }}, 9},
	} {
		all := slices.Collect(d.Rows(at(0), tc.filter))
		if len(all) != tc.rows {
			t.Fatalf("%v: %d rows, want %d", tc.filter.Slot, len(all), tc.rows)
		}
		for i, row := range all {
			tc.filter.After = row.Position()
			rest := slices.Collect(d.Rows(at(0), tc.filter))
			if !slices.EqualFunc(rest, all[i+1:], func(a, b crdt.Row) bool { return a.ID == b.ID }) {
				t.Errorf("%v: %d rows after row %d of %d", tc.filter.Slot, len(rest), i, len(all))
			}
		}
	}
}

func TestAHotSlotKeepsOneTip(t *testing.T) {
	d := newDriver()
	var last crdt.ID
	for i := range 10_000 {
		last = d.write("AB"[i%2], claim(delta.Write, "v", 5))
	}
	if tips := d.Tips(slotOf("s")); !slices.Equal(tips, []crdt.ID{last}) {
		t.Errorf("%d tips, want the last write alone", len(tips))
	}
}
