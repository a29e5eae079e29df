package memgraph

import "iter"

const (
	// goldenRatio spreads grams over the lists, by Fibonacci hashing.
	goldenRatio = 0x9e3779b1
	gramLists   = 1 << 16
)

// substrings narrows a search to the entities that hold the rarest three bytes of
// the query. It only grows; its owner starts afresh when it is mostly stale.
type substrings struct {
	// lists hold indexes into nodes, by the hash of three bytes.
	lists [gramLists][]uint32
	// nodes is nil where one has been removed.
	nodes []*node
	// live and stale count the bytes of text of those that are there, and gone.
	live, stale int
}

func (s *substrings) listsOf(text string) iter.Seq[*[]uint32] {
	return func(yield func(*[]uint32) bool) {
		for i := 2; i < len(text); i++ {
			gram := uint32(text[i-2])<<16 | uint32(text[i-1])<<8 | uint32(text[i])
			if !yield(&s.lists[gram*goldenRatio>>16]) {
				return
			}
		}
	}
}

func (s *substrings) add(n *node) {
	n.listed = uint32(len(s.nodes))
	s.nodes, s.live = append(s.nodes, n), s.live+len(n.folded)+1
	for list := range s.listsOf(n.folded) {
		if len(*list) == 0 || (*list)[len(*list)-1] != n.listed {
			*list = append(*list, n.listed)
		}
	}
}

// remove reports whether s is still worth keeping.
func (s *substrings) remove(n *node) bool {
	s.nodes[n.listed] = nil
	s.live, s.stale = s.live-len(n.folded)-1, s.stale+len(n.folded)+1
	return s.stale <= s.live+gramLists
}

// candidates returns, in no order, nodes among which are all that hold query. It
// reports false if the query is too short or too common for that to save time.
func (s *substrings) candidates(query string) (nodes []*node, ok bool) {
	var shortest *[]uint32
	for list := range s.listsOf(query) {
		if shortest == nil || len(*list) < len(*shortest) {
			shortest = list
		}
	}
	if shortest == nil || len(*shortest) > len(s.nodes)/4 {
		return nil, false
	}
	for _, i := range *shortest {
		if n := s.nodes[i]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes, true
}
