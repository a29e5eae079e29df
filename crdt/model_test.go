package crdt_test

import (
	"cmp"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// Stores are compared on these slots, at times before, at and after each expiry.
var (
	subjects = []string{"s", "t", "u"}
	moments  = []int64{1, 2, 3}
)

func readRows(d *driver, v crdt.View) (lines []string) {
	for row := range d.Rows(v, crdt.Filter{}) {
		var rivals, agreeing []string
		for _, c := range row.Rivals {
			rivals = append(rivals, short(c.ID))
		}
		for _, c := range row.Agreeing {
			agreeing = append(agreeing, short(c.ID))
		}
		lines = append(lines, fmt.Sprintln(row.Subject, row.Object, row.Many, row.Dispute != "", short(row.ID), row.Version, rivals, agreeing))
	}
	return lines
}

// observe returns all that can be read from a store: for each moment its rows,
// their count, its conflicts, and a replay of the operations stamped up to then.
func (r rules) observe(d *driver) any {
	var lines []string
	for _, now := range moments {
		v := r.at(now)
		lines = append(append(lines, readRows(d, v)...), fmt.Sprintln("count", d.Count(v)))
		for _, subject := range subjects {
			rows := slices.Collect(d.Rows(at(now), crdt.Filter{Slot: slotOf(subject)}))
			if lone, ok := d.Lone(slotOf(subject), &v); ok && (!reflect.DeepEqual(lone.Rows(), rows) || lone.Object() != rows[0].Object) {
				lines = append(lines, fmt.Sprintln("Lone differs from Rows:", lone.Rows()))
			}
		}
		for c := range d.Conflicts(v, crdt.Filter{}) {
			lines = append(lines, fmt.Sprintln(c.Subject, "conflict", c.Type))
		}
		v.Past = &crdt.Past{Load: d.load, Includes: func(_ crdt.ID, stamp hlc.Timestamp) bool { return stamp.Wall <= now*1e6 }}
		lines = append(append(lines, "replay\n"), readRows(d, v)...)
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
	future        bool // in a replay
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
		if x := byID[e.target]; x != nil && e.erasure > 0 {
			x.erased = e.erased
		} else if x != nil && e.ruling == 0 {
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
		return own && claim.written()
	case delta.Add:
		return own && added && by.object == claim.object
	case delta.Remove:
		return added && by.object == claim.object
	case delta.Retract:
		return own
	case delta.Append, delta.Undo:
		return false
	}
	return true
}

// readable returns the operations in a slot whose content is at hand.
func (m model) readable(subject string) model {
	return m.where(func(x *modelOp) bool { return x.subject == subject && !x.locked && !x.erased })
}

// effective returns those that count, are the first of their copies, and are not undone.
func (m model) effective(subject string) model {
	readable := m.readable(subject)
	counting := readable.where(func(x *modelOp) bool { return !x.void && !x.future })
	var stands func(x *modelOp) bool
	stands = func(x *modelOp) bool {
		for _, u := range counting {
			for named := range u.direct {
				// An undo cancels every copy of an operation, but only the very undo that it names.
				if u.kind == delta.Undo && named.id == *u.undoes && named.author == u.author && slices.Contains(readable, named) &&
					(named == x || x.kind != delta.Undo && named.kind != delta.Undo && same(named, x)) && stands(u) {
					return false
				}
			}
		}
		return !slices.ContainsFunc(counting, func(y *modelOp) bool { return same(x, y) && order(y, x) < 0 })
	}
	return counting.where(stands)
}

// live returns the claims that nothing has superseded.
func (m model) live(subject string) model {
	effective := m.effective(subject)
	return effective.where(func(x *modelOp) bool {
		for _, by := range effective {
			for seen := range by.past {
				if by != x && same(seen, x) && !x.past[by] && inScope(by, x) {
					return false
				}
			}
		}
		return x.written() || x.kind == delta.Add || x.kind == delta.Append
	})
}

func (m model) version() crdt.Version {
	if len(m) == 0 {
		return crdt.None
	}
	var sum [16]byte
	for _, x := range m {
		var hash []byte
		for half := range slices.Chunk(x.id.Delta[:], 16) {
			hash = binary.BigEndian.AppendUint64(hash, xxhash.Sum64(binary.BigEndian.AppendUint16(half, uint16(x.id.Index))))
		}
		subtle.XORBytes(sum[:], sum[:], hash)
	}
	return crdt.Version(hex.EncodeToString(sum[:]))
}

// predict returns what observe should.
func (r rules) predict(history []event) any {
	m, then := newModel(history), newModel(history)
	var lines []string
	for _, now := range moments {
		before := len(lines)
		for _, subject := range subjects {
			lines = append(lines, r.rows(m, subject, now)...)
		}
		lines = append(lines, fmt.Sprintln("count", len(lines)-before))
		for _, subject := range subjects {
			if kind := r.conflict(m, subject, now); kind != "" {
				lines = append(lines, fmt.Sprintln(subject, "conflict", kind))
			}
		}
		for _, x := range then {
			x.future = x.stamp > now
		}
		lines = append(lines, "replay\n")
		for _, subject := range subjects {
			lines = append(lines, r.rows(then, subject, now)...)
		}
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
	readable := m.readable(subject)
	return readable.where(func(x *modelOp) bool {
		return !slices.ContainsFunc(readable, func(y *modelOp) bool { return y.direct[x] })
	})
}
