package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/factmesh/factmesh/internal/limits"
)

// A stream becomes a link once each end has sent a greeting, the opener first.
// Two rules leave both ends with the same one link:
//
//   - While the peer with the lower ID awaits a greeting, it refuses streams
//     from the other, so of two that cross, its own wins.
//   - A stream replaces the link before it, since a peer greets only when it
//     has given that link up or can leave its relay; unless its greeting is older than that link's.
type greeting struct {
	Run    uint64 // random, and new each time the mesh is made
	Serial uint64 // counts the greetings of one run
}

func (g greeting) olderThan(o greeting) bool { return g.Run == o.Run && g.Serial < o.Serial }

// A dialStage is how far an outbound attempt has come.
type dialStage int

const (
	idle dialStage = iota
	connecting
	awaitingGreeting
)

// nextGreeting is called with mu held.
func (m *Mesh) nextGreeting() greeting {
	m.greeting.Serial++
	return m.greeting
}

// open makes a link to a connected peer, unless the peer got there first. If
// the connection is known to be direct, the link replaces a relayed one.
func (m *Mesh) open(ctx context.Context, id peer.ID, direct bool) error {
	m.mu.Lock()
	if l := m.newest[id]; l != nil && (!l.relayed || !direct) {
		m.mu.Unlock()
		return nil
	}
	m.dialing[id] = awaitingGreeting
	ours := m.nextGreeting()
	m.mu.Unlock()

	s, err := m.host.NewStream(network.WithNoDial(ctx, "connected"), id, m.protocol)
	if err != nil {
		return refusal(err)
	}
	if err := binary.Write(s, binary.BigEndian, ours); err != nil {
		reset(s)
		return refusal(err)
	}
	theirs, err := readGreeting(ctx, s)
	if err != nil {
		return refusal(err)
	}
	if !m.install(s, theirs, true) {
		reset(s)
		return ErrRefused
	}
	return nil
}

func refusal(err error) error {
	if errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) {
		return ErrOtherNetwork
	}
	return fmt.Errorf("%w: %w", ErrRefused, err)
}

// accept handles a stream that a peer opened.
func (m *Mesh) accept(s network.Stream) {
	ctx, cancel := context.WithTimeout(m.ctx, dialTimeout)
	defer cancel()
	if theirs, err := readGreeting(ctx, s); err == nil && !m.install(s, theirs, false) {
		reset(s)
	}
}

// readGreeting resets the stream if it fails.
func readGreeting(ctx context.Context, s network.Stream) (g greeting, err error) {
	defer context.AfterFunc(ctx, func() { reset(s) })()
	if err = binary.Read(s, binary.BigEndian, &g); err != nil {
		reset(s)
	}
	return g, err
}

// reset abandons a stream. That fails only if the stream is gone already.
func reset(s network.Stream) { _ = s.Reset() }

// install makes s the link to its peer, and reports whether the rules let it.
func (m *Mesh) install(s network.Stream, theirs greeting, opened bool) bool {
	id := s.Conn().RemotePeer()
	m.mu.Lock()
	defer m.mu.Unlock()
	previous, known := m.newest[id], m.book[id]
	unknown := !opened && known == nil
	switch {
	case m.closed || m.blocked[id.String()],
		unknown && m.strangers >= limits.Strangers,
		!opened && m.dialing[id] == awaitingGreeting && m.self.id < id,
		previous != nil && theirs.olderThan(previous.greeting):
		return false
	}

	l := newLink(s, theirs)
	l.dialed = opened || known != nil && known.sought
	if !opened {
		ours := m.nextGreeting()
		l.reply = &ours
	}
	if unknown {
		l.unknown = true
		m.strangers++
	}
	if known != nil {
		known.err = nil
		// The hole puncher has the first try, and may have succeeded already.
		if l.relayed && len(m.host.Network().ConnsToPeer(id)) == 1 {
			known.next = time.Now().Add(directRetry)
		} else if l.relayed {
			known.hurry()
			m.dialsChanged.raise()
		}
	}
	if previous != nil {
		previous.end(errReplaced)
	}
	m.newest[id] = l
	m.tasks.Go(func() { m.serve(l, previous) })
	return true
}
