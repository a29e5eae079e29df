package mesh

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/factmesh/factmesh/internal/limits"
)

const (
	dialTimeout = 10 * time.Second
	// The wait between dials doubles from firstRetry to usualRetry. From there
	// it is a hundredth of the peer's absence, up to longestRetry.
	firstRetry   = 100 * time.Millisecond
	usualRetry   = 3 * time.Second
	longestRetry = time.Minute
	// upkeepInterval paces what nothing announces: a change of this machine's
	// addresses, and connections that carry no link.
	upkeepInterval = 5 * time.Second
)

// redial is where the attempts to reach one peer stand. The zero value is due.
type redial struct {
	failures int
	since    time.Time // of the first failure in this run of them
	next     time.Time
	err      error
}

// hurry makes the peer due now, with its backoff forgotten.
func (r *redial) hurry() { r.failures, r.next = 0, time.Time{} }

func (r *redial) backOff(now time.Time, err error) {
	if r.failures == 0 {
		r.since = now
	}
	ceiling := min(max(now.Sub(r.since)/100, usualRetry), longestRetry)
	wait := min(firstRetry<<min(r.failures, 16), ceiling)
	r.next = now.Add(wait*3/4 + rand.N(wait/2))
	r.failures++
	r.err = err
}

// Seek dials the peers at these /…/p2p/ID addresses now, and again whenever
// they have no link. If one address is bad, none is taken. This peer's own is
// skipped, so a whole fleet can be given one list.
func (m *Mesh) Seek(addrs ...string) error {
	ids, parsed := make([]peer.ID, len(addrs)), make([]ma.Multiaddr, len(addrs))
	for i, s := range addrs {
		var err error
		if ids[i], parsed[i], err = parseAddr(s); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, id := range ids {
		if id != m.self.id {
			m.book.seek(id, parsed[i]).hurry()
		}
	}
	m.dialsChanged.raise()
	m.bookChanged.raise()
	return nil
}

// DialError returns the last failure to reach the peer at addr, or nil if
// there has been none since it last had a link.
func (m *Mesh) DialError(addr string) error {
	id, _, err := parseAddr(addr)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.book[id]; e != nil {
		return e.err
	}
	return nil
}

func (m *Mesh) dialLoop() {
	upkeep := time.NewTicker(upkeepInterval)
	defer upkeep.Stop()
	for {
		select {
		case <-time.After(m.dialDue(time.Now())):
		case <-m.dialsChanged:
		case <-upkeep.C:
			m.refreshSelf()
			m.closeUnusedConns()
		case <-m.ctx.Done():
			return
		}
	}
}

// dialDue starts the dials that are due, and returns the time until the next.
func (m *Mesh) dialDue(now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	wait := longestRetry
	var due []peer.ID
	for id, e := range m.book {
		switch l := m.newest[id]; {
		case l != nil && !l.relayed || m.dialing[id] != idle || m.blocked[id.String()]:
		case e.next.After(now):
			wait = min(wait, e.next.Sub(now))
		default:
			due = append(due, id)
		}
	}
	// The likeliest first. Ties keep the map's random order, so that the
	// members of a large network choose different neighbours.
	slices.SortStableFunc(due, func(a, b peer.ID) int { return cmp.Compare(m.book[a].failures, m.book[b].failures) })
	room := limits.Links - (len(m.newest) - m.strangers) - len(m.dialing)
	for _, id := range due {
		e := m.book[id]
		// A relayed link needs no room, nor an address if a hole has been punched.
		relayed := m.newest[id] != nil
		addrs := m.routes(e.addrs(), relayed)
		if !relayed {
			if len(addrs) == 0 || room <= 0 && !e.sought {
				continue
			}
			room--
		}
		m.dialing[id] = connecting
		e.next = now // hurry during the dial shows as a change to this
		m.tasks.Go(func() { m.dialed(id, m.dial(id, addrs)) })
	}
	return wait
}

func (m *Mesh) dial(id peer.ID, addrs []ma.Multiaddr) error {
	ctx, cancel := context.WithTimeout(m.ctx, dialTimeout)
	defer cancel()
	if m.own != nil {
		m.host.Peerstore().ClearAddrs(id)
	}
	if s, ok := m.host.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(id) // It grows to five minutes.
	}
	// Only a forced dial looks past a relayed connection. No other is forced, since
	// go-libp2p v0.55 can panic on one that is under way as its host closes.
	direct := !slices.ContainsFunc(addrs, isRelayed)
	if direct && slices.ContainsFunc(m.host.Network().ConnsToPeer(id), func(c network.Conn) bool { return isRelayed(c.RemoteMultiaddr()) }) {
		ctx = network.WithForceDirectDial(ctx, "leave the relay")
	}
	if err := m.host.Connect(ctx, peer.AddrInfo{ID: id, Addrs: addrs}); err != nil {
		return brief(err)
	}
	return m.open(ctx, id, direct)
}

// brief turns libp2p's account of a failed dial into one line.
func brief(err error) error {
	failure, ok := errors.AsType[*swarm.DialError](err)
	if !ok {
		return err
	}
	var attempts []string
	for _, attempt := range failure.DialErrors {
		// A ticket's loopback address names this machine too.
		if !errors.Is(attempt.Cause, swarm.ErrDialToSelf) {
			attempts = append(attempts, attempt.Address.String()+": "+strings.Join(strings.Fields(attempt.Cause.Error()), " "))
		}
	}
	if len(attempts) == 0 {
		return errors.New("no address of the peer can be dialled from here")
	}
	return errors.New(strings.Join(attempts, "; "))
}

// dialed records how a dial went. A link, once made, answers for itself.
func (m *Mesh) dialed(id peer.ID, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.dialing, id)
	m.dialsChanged.raise()
	e, l := m.book[id], m.newest[id]
	if e == nil {
		return
	}
	hurried := e.next.IsZero()
	switch {
	case l != nil && l.relayed && !hurried:
		e.next = time.Now().Add(directRetry)
	case l != nil || err == nil:
	case hurried:
		e.err = err
	default:
		m.log.Debug("dial failed", "peer", id, "err", err)
		e.backOff(time.Now(), err)
	}
}

// Unreachable returns the members that have no link, and why the last dial failed.
func (m *Mesh) Unreachable() map[string]error {
	m.mu.Lock()
	defer m.mu.Unlock()
	failures := map[string]error{}
	for id, e := range m.book {
		if (e.member || e.sought) && e.err != nil && m.newest[id] == nil {
			failures[id.String()] = e.err
		}
	}
	return failures
}

// closeUnusedConns closes what strangers and crossed dials leave behind.
func (m *Mesh) closeUnusedConns() {
	for _, conn := range m.host.Network().Conns() {
		if time.Since(conn.Stat().Opened) > dialTimeout {
			m.release(conn)
		}
	}
}

// release closes a connection unless a link or the host program may need it.
func (m *Mesh) release(conn network.Conn) {
	m.mu.Lock()
	l := m.newest[conn.RemotePeer()]
	m.mu.Unlock()
	moving := l != nil && l.relayed && !isRelayed(conn.RemoteMultiaddr())
	if m.own != nil && !moving && (l == nil || l.stream.Conn() != conn) {
		_ = conn.Close() // nothing is left to lose on it
	}
}
