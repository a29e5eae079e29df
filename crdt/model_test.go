package crdt_test

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Stores are compared on these slots, at times before, at and after each expiry.
var (
	subjects = []string{"s", "t", "u"}
	moments  = []int64{1, 2, 3}
)

// observe returns all that can be read from a store, a line for each row.
func observe(d *driver) any {
	var lines []string
	for _, now := range moments {
		for row := range d.Rows(at(now), crdt.Filter{}) {
			var rivals, agreeing []string
			for _, c := range row.Rivals {
				rivals = append(rivals, short(c.ID))
			}
			for _, c := range row.Agreeing {
				agreeing = append(agreeing, short(c.ID))
			}
			lines = append(lines, fmt.Sprintln(row.Subject, row.Object, row.Many, short(row.ID), row.Version, rivals, agreeing))
		}
		lines = append(lines, fmt.Sprintln("count", d.Count(at(now))))
	}
	for _, subject := range subjects {
		var tips []string
		for _, id := range d.Tips(slotOf(subject)) {
			tips = append(tips, short(id))
		}
		version := d.Standing(at(0), crdt.ID{}, &crdt.Content{Slot: slotOf(subject)}).Version
		lines = append(lines, fmt.Sprintln(subject, version, "tips", tips))
	}
	return lines
}

// modelOp is an operation with its final verdict and everything that it reaches.
type modelOp struct {
	op
	id            crdt.ID
	author        byte
	stamp, latest int64
	depth         int
	direct, past  map[*modelOp]bool
}

// model answers every question from the whole history, by definition.
type model []*modelOp

func newModel(history []event) model {
	byID := map[crdt.ID]*modelOp{}
	for _, e := range history {
		for i, o := range e.ops {
			x := &modelOp{op: o, id: crdt.ID{Delta: e.id, Index: uint32(i)}, author: e.author, stamp: e.stamp, latest: e.stamp,
				direct: map[*modelOp]bool{}, past: map[*modelOp]bool{}}
			for _, link := range o.links {
				link.Delta = cmp.Or(link.Delta, e.id)
				if y := byID[link]; y != nil {
					x.direct[y], x.past[y] = true, true
					maps.Copy(x.past, y.past)
				}
			}
			for y := range x.past {
				x.latest, x.depth = max(x.latest, y.stamp), max(x.depth, y.depth+1)
			}
			byID[x.id] = x
		}
		if x := byID[e.target]; x != nil && e.ruling == 0 {
			x.locked = false
		} else if x != nil {
			x.void = !e.counts
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *modelOp) int { return a.id.Compare(b.id) })
}

func (m model) where(keep func(*modelOp) bool) model {
	return slices.DeleteFunc(slices.Clone(m), func(x *modelOp) bool { return !keep(x) })
}

func order(a, b *modelOp) int {
	return cmp.Or(cmp.Compare(a.latest, b.latest), cmp.Compare(a.depth, b.depth), cmp.Compare(a.stamp, b.stamp), a.id.Compare(b.id))
}

func same(a, b *modelOp) bool { return a == b || a.key != "" && a.key == b.key && a.author == b.author }

// inScope is the table in the package comment.
func inScope(by, claim *modelOp) bool {
	own, added := by.author == claim.author, claim.kind == delta.Add
	switch by.kind {
	case delta.Write:
		return own && !added
	case delta.Add:
		return own && added && by.object == claim.object
	case delta.Remove:
		return added && by.object == claim.object
	case delta.Retract:
		return own
	}
	return true
}

// live returns the claims that nothing has superseded, best first.
func (m model) live(subject string) model {
	counting := m.where(func(x *modelOp) bool { return x.subject == subject && !x.void && !x.locked })
	effective := counting.where(func(x *modelOp) bool {
		return !slices.ContainsFunc(counting, func(y *modelOp) bool { return same(x, y) && order(y, x) < 0 })
	})
	live := effective.where(func(x *modelOp) bool {
		for _, by := range effective {
			for seen := range by.past {
				if by != x && same(seen, x) && inScope(by, x) {
					return false
				}
			}
		}
		return x.kind == delta.Write || x.kind == delta.Correct || x.kind == delta.Add
	})
	slices.SortFunc(live, func(a, b *modelOp) int { return cmp.Or(cmp.Compare(b.tenths, a.tenths), order(b, a)) })
	return live
}

func (m model) version() crdt.Version {
	if len(m) == 0 {
		return crdt.None
	}
	var sum [16]byte
	for _, x := range m {
		hash := sha256.Sum256(binary.BigEndian.AppendUint16(x.id.Delta[:], uint16(x.id.Index)))
		subtle.XORBytes(sum[:], sum[:], hash[:])
	}
	return crdt.Version(hex.EncodeToString(sum[:]))
}

func (m model) rows(subject string, now int64) (lines []string) {
	live := m.live(subject)
	row := func(top *modelOp, beside model) {
		var rivals, agreeing []string
		shown := model{top}
		for _, x := range beside {
			if slices.ContainsFunc(shown, func(y *modelOp) bool { return y.author == x.author && y.object == x.object }) {
				continue
			}
			if shown = append(shown, x); x.object == top.object {
				agreeing = append(agreeing, short(x.id))
			} else {
				rivals = append(rivals, short(x.id))
			}
		}
		lines = append(lines, fmt.Sprintln(subject, top.object, top.kind == delta.Add, short(top.id), live.version(), rivals, agreeing))
	}
	current := live.where(func(x *modelOp) bool { return x.expires == 0 || now < x.expires })
	written := ""
	if register := current.where(func(x *modelOp) bool { return x.kind != delta.Add }); len(register) > 0 {
		written = register[0].object
		row(register[0], current.where(func(x *modelOp) bool { return x.kind != delta.Add || x.object == written }))
	}
	values := map[string]model{}
	for _, x := range current.where(func(x *modelOp) bool { return x.kind == delta.Add && x.object != written }) {
		values[x.object] = append(values[x.object], x)
	}
	for _, value := range slices.Sorted(maps.Keys(values)) {
		row(values[value][0], values[value])
	}
	return lines
}

// predict returns what observe should.
func predict(history []event) any {
	m := newModel(history)
	var lines []string
	for _, now := range moments {
		before := len(lines)
		for _, subject := range subjects {
			lines = append(lines, m.rows(subject, now)...)
		}
		lines = append(lines, fmt.Sprintln("count", len(lines)-before))
	}
	for _, subject := range subjects {
		var tips []string
		for _, x := range m.tips(subject) {
			tips = append(tips, short(x.id))
		}
		lines = append(lines, fmt.Sprintln(subject, m.live(subject).version(), "tips", tips))
	}
	return lines
}

func (m model) tips(subject string) model {
	readable := m.where(func(x *modelOp) bool { return x.subject == subject && !x.locked })
	return readable.where(func(x *modelOp) bool {
		return !slices.ContainsFunc(readable, func(y *modelOp) bool { return y.direct[x] })
	})
}
