package protocol

// Rider is a protocol that shares a node's links to members. Its methods must
// not block, and are called with no lock held.
type Rider interface {
	Receive(peer string, body []byte)
	// Advance says that the replica may have changed.
	Advance()
}

// Carry sets the rider, before the node is first used.
func (n *Node) Carry(r Rider) { n.rider = r }

// Post sends body to the rider of a neighbour, if that is a member.
func (n *Node) Post(peer string, body []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.link(peer); l != nil && l.member != nil {
		n.send(l, Message{Quorum: body})
	}
}

// Linked lists the members that Post reaches, in order.
func (n *Node) Linked() (peers []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		if l.member != nil {
			peers = append(peers, l.peer)
		}
	}
	return peers
}
