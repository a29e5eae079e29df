package crdt

import "slices"

// nodeList is a list that allocates nothing until it holds two. Most slots have one
// operation, and a peer has millions of slots. The zero value is empty.
type nodeList struct {
	one  [1]*node
	many *[]*node
}

// all returns the list itself, which the caller may reorder.
func (l *nodeList) all() []*node {
	switch {
	case l.many != nil:
		return *l.many
	case l.one[0] != nil:
		return l.one[:]
	}
	return nil
}

func (l *nodeList) len() int { return len(l.all()) }

// set makes nodes the list, and keeps the slice.
func (l *nodeList) set(nodes []*node) {
	switch {
	case len(nodes) == 0:
		*l = nodeList{}
	case len(nodes) == 1:
		*l = nodeList{one: [1]*node(nodes)}
	case l.many != nil:
		*l.many = nodes
	default:
		*l = nodeList{many: new(nodes)}
	}
}

func (l *nodeList) add(n *node) {
	if l.len() == 0 {
		l.one[0] = n
	} else {
		l.set(append(l.all(), n))
	}
}

func (l *nodeList) deleteFunc(unwanted func(*node) bool) { l.set(slices.DeleteFunc(l.all(), unwanted)) }
