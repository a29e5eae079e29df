package search

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/factmesh/factmesh/crdt"
)

// turns keeps the memories of each conversation in order: by when they occurred,
// and then by subject, which sorts as they were stored. The zero value is empty.
type turns struct {
	order *btree.BTreeG[*turn]
	byRow map[doc]*turn
}

type turn struct {
	conversation term
	at           time.Time
	subject      string
	doc          doc
}

func (t *turn) before(other *turn) bool {
	if t.conversation != other.conversation {
		return t.conversation < other.conversation
	}
	return cmp.Or(t.at.Compare(other.at), cmp.Compare(t.subject, other.subject), cmp.Compare(t.doc, other.doc)) < 0
}

func (t *turns) enter(d doc, c *crdt.Content) {
	if c.Extra == nil || c.Extra.Conversation == "" {
		return
	}
	if t.order == nil {
		t.order, t.byRow = btree.NewBTreeGOptions((*turn).before, btree.Options{NoLocks: true}), map[doc]*turn{}
	}
	t.byRow[d] = &turn{termOf(asConversation, c.Extra.Conversation), c.Extra.ObservedAt, c.Subject, d}
	t.order.Set(t.byRow[d])
}

func (t *turns) drop(d doc) {
	if dropped := t.byRow[d]; dropped != nil {
		t.order.Delete(dropped)
		delete(t.byRow, d)
	}
}

func (t *turns) renumber(to []doc) {
	byRow := make(map[doc]*turn, len(t.byRow))
	for d, moved := range t.byRow {
		moved.doc, byRow[to[d]] = to[d], moved
	}
	t.byRow = byRow
}

// around returns row d with up to n turns on each side, and its place among them.
func (t *turns) around(d doc, n int) (passage []doc, at int) {
	middle := t.byRow[d]
	if middle == nil {
		return []doc{d}, 0
	}
	passage = make([]doc, 0, 2*n+1)
	take := func(next *turn) bool {
		if next.conversation != middle.conversation {
			return false
		}
		passage = append(passage, next.doc)
		return len(passage) <= at+n
	}
	t.order.Descend(middle, take)
	slices.Reverse(passage)
	at = len(passage) - 1
	passage = passage[:at]
	t.order.Ascend(middle, take)
	return passage, at
}
