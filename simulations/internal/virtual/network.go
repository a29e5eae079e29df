package virtual

import (
	"time"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/protocol"
)

const (
	// latency is the least time that a message takes.
	latency = 5 * time.Millisecond
	// dialTime bounds how long two peers take to link once they can.
	dialTime = 200 * time.Millisecond
	// redialPause follows a link that one side dropped.
	redialPause = time.Second
	// fanout is how many neighbours a peer relays gossip to: gossipsub's D.
	fanout = 6
)

// Weather is what the network does to messages. The zero value does nothing.
type Weather struct {
	// Loss and Duplicate are chances. GossipLoss is a further one for gossip.
	Loss, Duplicate, GossipLoss float64
	// Every message takes Delay longer, and a random part of Jitter, which
	// reorders them.
	Delay, Jitter time.Duration
}

type network struct {
	edges []*edge
	reach func(a, b int) bool
	cuts  map[[2]int]bool

	bytes, messages uint64
	rumours         int           // numbers the gossip
	lastDue         time.Duration // when the slowest message so far arrives
}

// edge joins two peers that keep a link whenever they can.
type edge struct {
	ends    [2]*Peer
	link    *link // nil while there is none
	dialing bool
}

// link is one connection. What is in flight ends with it.
type link struct{ admitted [2]bool }

func (e *edge) side(p *Peer) int {
	if e.ends[0] == p {
		return 0
	}
	return 1
}

func (e *edge) other(p *Peer) *Peer { return e.ends[1-e.side(p)] }

func (e *edge) gossips() bool { return e.link != nil && e.link.admitted == [2]bool{true, true} }

// layEdges joins every pair, or in a network too large for that a ring and
// random pairs, about as many as the mesh would dial.
func (w *World) layEdges(late []bool) {
	n := len(w.Peers)
	for i, p := range w.Peers {
		if late[i] {
			w.join(p, w.Peers[0])
		}
		if n <= limits.Links+1 {
			for _, earlier := range w.Peers[:i] {
				w.join(p, earlier)
			}
			continue
		}
		w.join(p, w.Peers[(i+1)%n])
		for range limits.Links/2 - 1 {
			w.join(p, w.Peers[w.dice.IntN(n)])
		}
	}
	for _, p := range w.Peers {
		w.dice.Shuffle(len(p.around), func(i, j int) { p.around[i], p.around[j] = p.around[j], p.around[i] })
	}
}

// join lays an edge, and reports whether it is new.
func (w *World) join(a, b *Peer) bool {
	if a == b || a.edges[b.name] != nil {
		return false
	}
	e := &edge{ends: [2]*Peer{a, b}}
	a.edges[b.name], b.edges[a.name] = e, e
	a.around, b.around, w.edges = append(a.around, e), append(b.around, e), append(w.edges, e)
	return true
}

// seek gives more edges to a peer that a partition has left with few, as the
// mesh would dial other members.
func (w *World) seek(p *Peer) {
	short := limits.Links / 4
	for _, e := range p.around {
		if w.reach(p.index, e.other(p).index) {
			short--
		}
	}
	for i := 1; i < len(w.Peers) && short > 0; i++ {
		if next := w.Peers[(p.index+i)%len(w.Peers)]; w.reach(p.index, next.index) && w.join(p, next) {
			short--
		}
	}
}

// Connect implements cluster.Cluster.
func (w *World) Connect(reach func(a, b int) bool) {
	w.reach = reach
	for _, p := range w.Peers {
		w.seek(p)
	}
	w.rewire(w.edges...)
}

// Cut loses every message from one peer to another, and tells neither.
func (w *World) Cut(from, to int) {
	if w.cuts == nil {
		w.cuts = map[[2]int]bool{}
	}
	w.cuts[[2]int{from, to}] = true
}

// Calm ends the cuts and the weather.
func (w *World) Calm() { w.cuts, w.Weather = nil, Weather{} }

// Sent implements cluster.Cluster.
func (w *World) Sent() uint64 { return w.bytes }

// Messages counts the messages sent.
func (w *World) Messages() uint64 { return w.messages }

// LastDue is when all that has been sent so far will have arrived.
func (w *World) LastDue() time.Duration { return w.lastDue }

// Links counts the links that are up.
func (w *World) Links() (n int) {
	for _, e := range w.edges {
		if e.link != nil {
			n++
		}
	}
	return n
}

func (w *World) possible(e *edge) bool {
	a, b := e.ends[0], e.ends[1]
	return a.node != nil && b.node != nil && (w.reach == nil || w.reach(a.index, b.index))
}

// rewire ends the links that cannot be, and dials those that can.
func (w *World) rewire(edges ...*edge) {
	for _, e := range edges {
		switch {
		case !w.possible(e):
			e.hangUp()
		case e.link == nil:
			w.dial(e, w.upTo(dialTime))
		}
	}
}

func (w *World) dial(e *edge, pause time.Duration) {
	if e.dialing {
		return
	}
	e.dialing = true
	w.after(pause, func() {
		if e.dialing = false; !w.possible(e) {
			return
		}
		e.link = new(link)
		caller := w.dice.IntN(2)
		for side, p := range e.ends {
			p.node.Connected(e.other(p).name, side == caller || p.joining() != nil)
		}
	})
}

func (e *edge) hangUp() {
	if e.link == nil {
		return
	}
	e.link = nil
	for _, p := range e.ends {
		if p.node != nil {
			p.node.Disconnected(e.other(p).name)
		}
	}
}

// carry takes data over a link and hands it to arrive: once, twice or never.
func (w *World) carry(from *Peer, e *edge, data []byte, arrive func(to *Peer)) {
	to, l := e.other(from), e.link
	if l == nil || from.Disk.off {
		return
	}
	w.bytes, w.messages = w.bytes+uint64(len(data)), w.messages+1
	if w.cuts[[2]int{from.index, to.index}] || w.chance(w.Weather.Loss) {
		return
	}
	copies := 1
	if w.chance(w.Weather.Duplicate) {
		copies++
	}
	for range copies {
		delay := latency + w.Weather.Delay + w.upTo(w.Weather.Jitter)
		w.lastDue = max(w.lastDue, w.now+delay)
		to.after(delay, func() {
			if e.link == l {
				arrive(to)
			}
		})
	}
}

// port is a peer's protocol.Network.
type port struct{ *Peer }

func (p port) Send(peer string, frame []byte) {
	frame = p.neglect(p.tamper(frame))
	p.world.carry(p.Peer, p.edges[peer], frame, func(to *Peer) { to.node.Receive(p.name, frame) })
}

func (p port) Admit(peer string) {
	e := p.edges[peer]
	e.link.admitted[e.side(p.Peer)] = true
}

// Drop leaves time for what has been sent to arrive, as the mesh does.
func (p port) Drop(peer string) {
	e := p.edges[peer]
	l := e.link
	l.admitted[e.side(p.Peer)] = false
	p.world.after(2*latency, func() {
		if e.link == l {
			e.hangUp()
			p.world.dial(e, redialPause)
		}
	})
}

func (p port) Publish(data []byte) {
	p.world.rumours++
	p.heard[p.world.rumours] = true
	p.gossip(p.world.rumours, data, nil, len(p.around))
}

// gossip sends a message to at most n neighbours, but not back over source.
func (p *Peer) gossip(rumour int, data []byte, source *edge, n int) {
	w := p.world
	if p.Lie != nil { // Gossip is known by its hash, so this is another message.
		w.rumours++
		rumour, data = w.rumours, p.tamper(data)
		p.heard[rumour] = true
	}
	for _, e := range p.around {
		if n == 0 {
			return
		}
		if !e.gossips() {
			continue
		}
		if n--; e == source || w.chance(w.Weather.GossipLoss) {
			continue
		}
		w.carry(p, e, data, func(to *Peer) {
			if to.heard[rumour] || !e.gossips() {
				return
			}
			if to.heard[rumour] = true; to.node.Gossip(p.name, data) == protocol.Relay {
				to.gossip(rumour, data, e, fanout)
			}
		})
	}
}
