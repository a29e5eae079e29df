package mesh

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/factmesh/factmesh/internal/limits"
)

const (
	admitTimeout = 15 * time.Second
	pingInterval = 5 * time.Second
	// silenceTimeout is three missed pings, and time for the third to arrive.
	silenceTimeout = 3*pingInterval + 2*time.Second
	flushTimeout   = time.Second

	// The write buffer joins small frames into one packet; large ones pass it by.
	writeBufferBytes = 32 << 10
	readBufferBytes  = 8 << 10
)

// Why a link ended, for the log.
var (
	errReplaced = errors.New("replaced by a newer link")
	errSilent   = errors.New("the peer fell silent")
	errStranger = errors.New("not admitted in time")
	errDropped  = errors.New("dropped")
	errBlocked  = errors.New("blocked")
)

// A link is the one stream to a neighbour.
type link struct {
	id       peer.ID
	name     string // id as the handler knows it
	stream   network.Stream
	local    bool      // the neighbour is on loopback
	relayed  bool      // the stream runs through a relay
	dialed   bool      // as told to the handler
	greeting greeting  // the neighbour's
	reply    *greeting // ours, if it has yet to be sent
	out      outbox

	ctx  context.Context
	end  context.CancelCauseFunc // ends the link at once, without blocking
	done chan struct{}           // closed when the handler has heard the last of it

	admitted atomic.Bool // by us
	reserved atomic.Bool // the neighbour relays for us
	leaving  atomic.Bool
	tunnel   atomic.Pointer[tunnel]

	// Guarded by Mesh.mu.
	unknown    bool       // counted in Mesh.strangers
	admittedUs bool       // the neighbour said so,
	mode       gossipMode // and with it how it gossips,
	relays     bool       // and whether it is a relay
}

func newLink(s network.Stream, theirs greeting) *link {
	conn := s.Conn()
	relayed := isRelayed(conn.RemoteMultiaddr()) // which then begins with the relay's address
	l := &link{
		id:       conn.RemotePeer(),
		name:     conn.RemotePeer().String(),
		stream:   s,
		local:    !relayed && isLoopback(conn.RemoteMultiaddr()),
		relayed:  relayed,
		greeting: theirs,
		out:      outbox{ready: newSignal()},
		done:     make(chan struct{}),
	}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	return l
}

// mutual reports whether each side has admitted the other. The caller holds mu.
func (l *link) mutual() bool { return l.admitted.Load() && l.admittedUs }

// live reports whether what the neighbour sends is still wanted.
func (l *link) live() bool { return !l.leaving.Load() && l.ctx.Err() == nil }

// leave writes what is queued and half-closes the stream. The neighbour ends
// the link when it has read that far, which is how nothing in flight is lost.
func (l *link) leave() {
	if !l.leaving.Swap(true) {
		l.out.seal()
		time.AfterFunc(flushTimeout, func() { l.end(errDropped) })
	}
}

func (l *link) frameLimit(k kind) int {
	switch {
	case !l.admitted.Load():
		return limits.StrangerFrameBytes
	case k == kindData:
		return limits.FrameBytes
	default:
		return rpcBytes + binary.MaxVarintLen32
	}
}

// enqueue queues a frame other than gossip, or counts it as dropped.
func (m *Mesh) enqueue(l *link, f frame) {
	room := limits.StrangerQueueBytes
	if l.admitted.Load() {
		room = limits.LinkQueueBytes
	}
	if len(f.body) > limits.FrameBytes || l.ctx.Err() != nil || !l.out.push(f, room) {
		m.framesDropped.Add(1)
	}
}

// serve runs a link from start to end. The handler hears of it only after it
// has heard the last of the previous one.
func (m *Mesh) serve(l, previous *link) {
	var helpers sync.WaitGroup
	helpers.Go(func() {
		if err := m.writeLoop(l); err != nil {
			l.end(err)
		}
	})
	helpers.Go(func() {
		<-l.ctx.Done()
		reset(l.stream)
	})
	deadline := time.AfterFunc(admitTimeout, func() {
		if !l.admitted.Load() {
			l.end(errStranger)
		}
	})
	defer deadline.Stop()

	if previous != nil {
		<-previous.done
	}
	if m.announce(l) {
		m.handler.Connected(l.name, l.dialed)
		l.end(m.readLoop(l))
		m.log.Debug("link ended", "peer", l.name, "cause", context.Cause(l.ctx))
		m.withdraw(l)
		m.handler.Disconnected(l.name)
	}
	l.end(errDropped)
	m.retire(l)
	close(l.done)
	m.release(l.stream.Conn())
	helpers.Wait()
	m.dialsChanged.raise()
}

// announce makes l the link that its peer's name stands for, if it still lives.
func (m *Mesh) announce(l *link) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !l.live() {
		return false
	}
	m.current[l.name] = l
	return true
}

func (m *Mesh) withdraw(l *link) {
	m.mu.Lock()
	delete(m.current, l.name)
	m.mu.Unlock()
	m.host.ConnManager().Unprotect(l.id, string(m.protocol))
}

// retire forgets an ended link and sets the time to redial. Only a link that
// both sides admitted clears the backoff.
func (m *Mesh) retire(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recognise(l)
	if m.newest[l.id] != l {
		return
	}
	delete(m.newest, l.id)
	switch e := m.book[l.id]; {
	case e == nil:
	case errors.Is(context.Cause(l.ctx), errBlocked):
		e.hurry() // it may be unblocked already
	case l.mutual():
		e.hurry()
		e.backOff(time.Now(), nil)
	default:
		e.backOff(time.Now(), ErrNotAdmitted)
	}
}

// recognise gives up l's place among the strangers. The caller holds mu.
func (m *Mesh) recognise(l *link) {
	if l.unknown {
		l.unknown = false
		m.strangers--
	}
}

func (m *Mesh) writeLoop(l *link) error {
	if l.reply != nil {
		if err := binary.Write(l.stream, binary.BigEndian, l.reply); err != nil {
			return err
		}
	}
	w := bufio.NewWriterSize(l.stream, writeBufferBytes)
	ping := time.NewTicker(pingInterval)
	defer ping.Stop()
	for {
		select {
		case <-l.out.ready:
		case <-ping.C:
			l.out.push(frame{kind: kindPing}, frameOverheadBytes) // fits only if nothing waits
		case <-l.ctx.Done():
			return nil
		}
		frames, last := l.out.take()
		for i, f := range frames {
			m.bytesSent.Add(uint64(headerBytes + len(f.body)))
			f.write(w)
			l.out.written(f)
			f.release()
			frames[i] = frame{}
		}
		if err := w.Flush(); err != nil {
			return err
		}
		if last {
			return l.stream.CloseWrite()
		}
	}
}

func (m *Mesh) readLoop(l *link) error {
	silence := time.AfterFunc(silenceTimeout, func() { l.end(errSilent) })
	defer silence.Stop()
	watched := &watchedReader{stream: l.stream, silence: silence, arriving: func() { m.handler.Arriving(l.name) }}
	r := bufio.NewReaderSize(watched, readBufferBytes)
	limit := l.frameLimit
	for l.ctx.Err() == nil {
		f, err := readFrame(r, limit)
		if err != nil {
			return err
		}
		watched.midFrame = false
		m.bytesReceived.Add(uint64(headerBytes + len(f.body)))
		if !l.live() {
			continue
		}
		if err := m.dispatch(l, f); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mesh) dispatch(l *link, f frame) error {
	switch {
	case f.kind == kindData:
		m.handler.Receive(l.name, f.body)
	case f.kind == kindAdmitted && len(f.body) > 1:
		m.admittedBy(l, gossipMode(f.body[0]), f.body[1] == 1)
	case f.kind == kindAddresses && l.admitted.Load():
		return m.learn(l, f.body)
	case f.kind == kindGossip:
		if t := l.tunnel.Load(); t != nil {
			t.deliver(f)
		}
	}
	return nil
}

// A watchedReader runs its timer only while it waits for bytes, so neither a
// slow handler nor a large frame on a slow line counts as silence.
type watchedReader struct {
	stream   network.Stream
	silence  *time.Timer
	arriving func()
	midFrame bool // a read has not yet led to a whole frame
}

func (r *watchedReader) Read(p []byte) (int, error) {
	if r.midFrame {
		r.arriving()
	}
	r.midFrame = true
	r.silence.Reset(silenceTimeout)
	defer r.silence.Stop()
	return r.stream.Read(p)
}
