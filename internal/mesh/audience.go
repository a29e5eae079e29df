package mesh

import (
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
)

// A gossiped message begins with its audience: a count, and then the last bytes of
// the ID of its publisher and of each neighbour that the publisher floods. A peer
// whose own neighbours are all in it has no one to relay to, so in a network where
// everyone is linked to everyone, a message crosses each link at most once.
type audience []listener

type listener [4]byte

const (
	listenerBytes = len(listener{})
	mostListeners = 64
)

func listenerOf(id peer.ID) listener { return listener([]byte(id[len(id)-listenerBytes:])) }

// address returns the message that carries payload to a.
func (a audience) address(payload []byte) []byte {
	a = a[:min(len(a), mostListeners)]
	msg := append(make([]byte, 0, 1+len(a)*listenerBytes+len(payload)), byte(len(a)))
	for _, l := range a {
		msg = append(msg, l[:]...)
	}
	return append(msg, payload...)
}

// splitMessage is the reverse of address.
func splitMessage(msg []byte) (a audience, payload []byte, ok bool) {
	if len(msg) == 0 || int(msg[0]) > mostListeners || len(msg) <= int(msg[0])*listenerBytes {
		return nil, nil, false
	}
	a, payload = make(audience, msg[0]), msg[1:]
	for i := range a {
		a[i], payload = listener(payload), payload[listenerBytes:]
	}
	return a, payload, true
}

func (a audience) includes(others audience) bool {
	return !slices.ContainsFunc(others, func(l listener) bool { return !slices.Contains(a, l) })
}
