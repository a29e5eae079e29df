package replica

import (
	"errors"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/internal/limits"
)

// ErrCursor refuses to resume a watch where that could skip changes.
var ErrCursor = errors.New("the cursor is from another peer, or this peer's log was restored or repaired: watch from the start")

// FromStart is the cursor before the first change.
const FromStart = "start"

// cursor is a place in the journal: operation Op of the Item'th delta that took
// effect at position Pos. Mark checks that the log up to there is the same.
type cursor struct {
	_             struct{} `cbor:",toarray"`
	Pos, Item, Op int
	Mark          uint64
}

// passed counts the arrivals that the cursor depends on.
func (c cursor) passed() int {
	if c.Item == 0 && c.Op == 0 {
		return c.Pos
	}
	return c.Pos + 1
}

func (r *Replica) cursorAt(pos, item, op int) string {
	c := cursor{Pos: pos, Item: item, Op: op}
	c.Mark = r.graph.Mark(c.passed())
	return encodeCursor(c)
}

func (r *Replica) parseCursor(text string) (c cursor, err error) {
	switch text {
	case FromStart:
		return c, nil
	case "":
		return cursor{Pos: r.graph.Arrivals()}, nil
	}
	if decodeCursor(text, &c) != nil || min(c.Pos, c.Item, c.Op) < 0 {
		return c, errBadCursor
	}
	if c.Pos > r.graph.Arrivals() || c.passed() > r.graph.Arrivals() || r.graph.Mark(c.passed()) != c.Mark {
		return c, ErrCursor
	}
	return c, nil
}

// Resume checks a watch's scope and cursor. It turns the empty cursor, which
// means now, into one that stays put.
func (r *Replica) Resume(c acl.Caller, scope acl.Pattern, from string) (string, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	at, err := r.resume(c, scope, from)
	if err != nil {
		return "", err
	}
	return r.cursorAt(at.Pos, at.Item, at.Op), nil
}

func (r *Replica) resume(c acl.Caller, scope acl.Pattern, from string) (cursor, error) {
	if err := r.authorizeScope(c, scope); err != nil {
		return cursor{}, err
	}
	return r.parseCursor(from)
}

// Changes returns a page of the changes to facts and rules after the cursor from,
// in the order that they took effect here, and the cursor to go on from. They are read
// from the log, so a watcher holds up no writer and can fall behind any distance.
// An empty page means that there are no more for now.
func (r *Replica) Changes(c acl.Caller, scope acl.Pattern, from string) (changes []crdt.Change, next string, err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	at, err := r.resume(c, scope, from)
	if err != nil {
		return nil, from, err
	}
	left := budget{limits.PageItems, limits.PageBytes}
	for ; at.Pos < r.graph.Arrivals(); at.Pos, at.Item = at.Pos+1, 0 {
		revised := r.journal.revised[at.Pos]
		for ; at.Item <= len(revised); at.Item, at.Op = at.Item+1, 0 {
			e := r.graph.At(at.Pos)
			if at.Item > 0 {
				e = revised[at.Item-1]
			} else if e.Pos != at.Pos {
				continue // a fuller copy, which is among the revised
			}
			if e.Namespace == "" || r.journal.marks[e.Pos].at != at.Pos || !r.sees(c, scope, e) {
				continue
			}
			if changes, err = r.appendChanges(changes, c, e, at, &left); err != nil {
				return nil, from, err
			}
			if left.full() {
				return changes, changes[len(changes)-1].Cursor, nil
			}
		}
	}
	return changes, r.cursorAt(at.Pos, 0, 0), nil
}

func (r *Replica) appendChanges(changes []crdt.Change, c acl.Caller, e *eventlog.Entry, at cursor, left *budget) ([]crdt.Change, error) {
	facts, err := r.facts(e.Namespace)
	if err != nil {
		return nil, err
	}
	o, err := r.open(e)
	if err != nil {
		return nil, err
	}
	view := r.view()
	for i := at.Op; i < len(o.d.Ops) && !left.full(); i++ {
		event, content, shown := r.event(c, o, i)
		if !shown || content == nil && o.d.Sealed() {
			continue
		}
		if event.Void != "" {
			// An operation that never counted changed nothing, but its author
			// was told that it would, unless it has yet to get its commit.
			if !r.journal.marks[e.Pos].flipped && (e.Author != c.Key || errors.Is(o.void, acl.ErrUncommitted)) {
				continue
			}
			event.Op = "void"
		}
		retry := facts.Copy(event.ID)
		repeated := event.Void == "" && !retry.Earliest
		if repeated && !retry.First {
			continue
		}
		change := crdt.Change{Event: event, Repeated: repeated, Cursor: r.cursorAt(at.Pos, at.Item, i+1)}
		if content != nil {
			change.Standing = facts.Standing(view, event.ID, content)
		}
		changes = append(changes, change)
		left.spend(len(event.Object))
	}
	return changes, nil
}
