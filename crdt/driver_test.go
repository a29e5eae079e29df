package crdt_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// op is an operation as a test tells it.
type op struct {
	kind            delta.Kind
	subject, object string
	tenths          int   // confidence
	expires         int64 // Unix seconds, or 0
	observed        int64 // the same
	key, source     string
	undoes          *crdt.ID
	erased          bool
	links           []crdt.ID
	void, locked    bool // on arrival
}

// event is what happens to a store: a delta arrives or, if there are no ops,
// the operation target becomes readable, gets a new verdict, or is erased or given back.
type event struct {
	id     delta.ID
	author byte
	stamp  int64 // Unix seconds
	ops    []op

	target crdt.ID
	// ruling numbers the verdicts, of which the highest stands. Zero unlocks.
	ruling int
	counts bool
	// erasure numbers the changes to whether it is erased, in the same way.
	erasure int
	erased  bool
}

func (e event) String() string {
	if e.ops == nil {
		return fmt.Sprintf("%s: ruling %d, counts %v, erasure %d, erased %v", short(e.target), e.ruling, e.counts, e.erasure, e.erased)
	}
	text := fmt.Sprintf("%x by %c at %d", e.id[:2], e.author, e.stamp)
	for _, o := range e.ops {
		text += fmt.Sprintf("\n\t%v %s=%s confidence %d expires %d key %q void %v locked %v links",
			o.kind, o.subject, o.object, o.tenths, o.expires, o.key, o.void, o.locked)
		for _, link := range o.links {
			text += " " + short(link)
		}
		if text += fmt.Sprintf(" source %q observed %d", o.source, o.observed); o.undoes != nil {
			text += " undoes " + short(*o.undoes)
		}
	}
	return text
}

func short(id crdt.ID) string { return fmt.Sprintf("%x.%d", id.Delta[:2], id.Index) }

func deltaID(n int) delta.ID { return sha256.Sum256(fmt.Append(nil, n)) }

func slotOf(subject string) crdt.Slot { return crdt.Slot{Subject: subject, Predicate: "p"} }

func (o op) content() crdt.Content {
	c := crdt.Content{Kind: o.kind, Slot: slotOf(o.subject), Object: o.object, Confidence: crdt.Confidence(o.tenths * 1e8)}
	c.Extra = &crdt.Extra{Source: o.source, Undoes: o.undoes}
	if o.expires != 0 {
		c.Extra.ExpiresAt = time.Unix(o.expires, 0)
	}
	if o.observed != 0 {
		c.Extra.ObservedAt = time.Unix(o.observed, 0)
	}
	if o.source == "" && o.undoes == nil && o.expires+o.observed == 0 {
		c.Extra = nil
	}
	return c
}

// tag spells the key "k1" as the caller's key k with content 1.
func (o op) tag() []byte {
	if o.key == "" {
		return nil
	}
	tag := make([]byte, delta.TagSize)
	tag[0], tag[delta.TagSize/2] = o.key[0], o.key[1]
	return tag
}

func at(seconds int64) crdt.View {
	return crdt.View{Now: time.Unix(seconds, 0), Name: func(a delta.Author) string { return string(a[:1]) }}
}

// driver feeds a Store as a replica does.
type driver struct {
	*crdt.Store
	ops               map[crdt.ID]*op
	rulings, erasures map[crdt.ID]int
	signed            map[delta.ID]*delta.Delta
}

func newDriver(history ...event) *driver {
	d := &driver{crdt.NewStore("ns"), map[crdt.ID]*op{}, map[crdt.ID]int{}, map[crdt.ID]int{}, map[delta.ID]*delta.Delta{}}
	for _, e := range history {
		d.apply(e)
	}
	return d
}

func (d *driver) apply(e event) {
	switch {
	case e.ops != nil:
		d.arrive(e)
	case e.erasure > d.erasures[e.target]:
		d.erasures[e.target], d.ops[e.target].erased = e.erasure, e.erased
		d.fold(e.target)
	case e.erasure > 0:
	case e.ruling == 0:
		d.ops[e.target].locked = false
		d.fold(e.target)
	case e.ruling > d.rulings[e.target]:
		d.rulings[e.target], d.ops[e.target].void = e.ruling, !e.counts
		d.fold(e.target)
	}
	d.refold()
}

func (d *driver) load(id crdt.ID) (crdt.Content, error) { return d.ops[id].content(), nil }

func (d *driver) refold() {
	if err := d.Refold(d.load); err != nil {
		panic(err)
	}
}

func (d *driver) arrive(e event) {
	signed := &delta.Delta{ID: e.id, Namespace: "ns", Author: delta.Author{e.author}, Stamp: hlc.Timestamp{Wall: e.stamp * 1e6}}
	for i, o := range e.ops {
		signed.Ops = append(signed.Ops, delta.Op{Kind: o.kind, Tag: o.tag(), Links: o.links})
		if d.ops[signed.OpID(i)] == nil {
			d.ops[signed.OpID(i)] = &o
		}
	}
	d.signed[e.id] = signed
	d.Link(signed)
	for i := range e.ops {
		d.fold(signed.OpID(i))
	}
}

func (d *driver) fold(id crdt.ID) {
	if o := d.ops[id]; o.erased {
		d.Erase(id)
	} else if !o.locked {
		d.Fold(id, new(o.content()), !o.void)
	}
}

// write applies one operation that has seen all that d has.
func (d *driver) write(author byte, o op) crdt.ID {
	o.links = d.Tips(slotOf(o.subject))
	e := event{id: deltaID(len(d.ops)), author: author, stamp: int64(len(d.ops)), ops: []op{o}}
	d.apply(e)
	return crdt.ID{Delta: e.id}
}

// needs returns the deltas that must arrive before history[i].
func needs(history []event, i int) (before []int) {
	for j, earlier := range history[:i] {
		names := func(id crdt.ID) bool { return id.Delta == earlier.id }
		links := func(o op) bool { return slices.ContainsFunc(o.links, names) }
		if earlier.ops != nil && (names(history[i].target) || slices.ContainsFunc(history[i].ops, links)) {
			before = append(before, j)
		}
	}
	return before
}
