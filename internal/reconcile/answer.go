package reconcile

import (
	"bytes"

	"github.com/factmesh/factmesh/internal/limits"
)

// Answer replies to one query of another peer's [Pull].
//
// It calls take, in ascending order, for items that the asker lacks; the
// caller sends those along with the reply. When take returns false it has not
// taken the item and is not called again, and the reply leaves the rest open.
// It must accept the first item of a reply, and must not insert into s.
//
// On an error, which wraps [ErrMalformed], take has not been called.
func (s *Set) Answer(q Query, take func(Item) bool) (Reply, error) {
	if err := checkRanges(q.Ranges, limits.QueryRanges, limits.QueryIDs); err != nil {
		return Reply{}, err
	}
	if q.AsOf > s.size {
		return Reply{}, malformed("the query is about %d items, and the set has %d", q.AsOf, s.size)
	}
	reply := Reply{AsOf: q.AsOf}
	if q.AsOf == 0 {
		reply.AsOf = s.size
	}
	view := s.snapshot(reply.AsOf)
	for i, theirs := range q.Ranges {
		ours := view.span(theirs.Lo, theirs.Hi)
		switch {
		case ours.len() == 0:
			// There is nothing here for the asker to lack.
		case theirs.isList():
			// An open range below may hide an item that has to go first.
			blocked := len(reply.Open) > 0
			if rest, open := handOver(ours, theirs, func(it Item) bool { return !blocked && take(it) }); open {
				reply.Open = append(reply.Open, rest.summary())
			}
		case !bytes.Equal(ours.summary().Fingerprint, theirs.Fingerprint):
			// Leave room for each later range to come back whole.
			room := limits.ReplyRanges - len(reply.Open) - len(q.Ranges[i+1:])
			reply.Open = append(reply.Open, ours.split(room)...)
		}
	}
	return reply, nil
}

// handOver offers take the items of ours that theirs does not list. If one is
// refused, it returns the part of ours from that item on.
func handOver(ours span, theirs Range, take func(Item) bool) (rest span, open bool) {
	for i := ours.first; i < ours.end; i++ {
		if it := ours.in.item(i); theirs.lists(it) || take(*it) {
			continue
		}
		if i > ours.first {
			_, ours = ours.cut(i)
		}
		return ours, true
	}
	return span{}, false
}
