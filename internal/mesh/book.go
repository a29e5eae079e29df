package mesh

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/factmesh/factmesh/internal/limits"
)

// A record says where a peer can be reached. Its stamp is that peer's clock
// when its addresses last changed, or 0 if unknown. Hearsay is taken and
// passed on only when its stamp is new, which is why the talk dies down.
type record struct {
	id    peer.ID
	stamp int64
	addrs []ma.Multiaddr
}

// An entry holds a peer's addresses by source, so that hearsay adds to what
// is known first-hand and never replaces it.
type entry struct {
	given []ma.Multiaddr // from this peer's user
	own   []ma.Multiaddr // from the peer itself
	heard []ma.Multiaddr // from others, and newer than own
	near  []ma.Multiaddr // from the local network
	stamp int64          // of heard if there is any, else of own

	sought bool      // named in Seek: never evicted, always dialled
	member bool      // met or vouched for: shared and remembered
	met    bool      // admitted here, or remembered from an earlier run
	seen   time.Time // when it last spoke for itself

	redial
}

func (e *entry) addrs() []ma.Multiaddr { return tidy(e.given, e.own, e.heard, e.near) }

// record returns the newest that is known of the peer.
func (e *entry) record(id peer.ID) record {
	newest := e.own
	if len(e.heard) > 0 {
		newest = e.heard
	}
	return record{id, e.stamp, tidy(e.given, newest)}
}

// worthLess orders entries for eviction: hearsay goes before those we have
// met, and the older goes first.
func (e *entry) worthLess(o *entry) bool {
	switch {
	case e.met != o.met:
		return o.met
	case e.met:
		return e.seen.Before(o.seen)
	default:
		return e.stamp < o.stamp
	}
}

// A book is the bounded set of peers worth dialling.
type book map[peer.ID]*entry

// add enters e if there is room, or an entry worth less to evict.
func (b book) add(id peer.ID, e *entry) bool {
	if len(b) >= limits.BookPeers {
		victim, least := id, e
		for other, o := range b {
			if !o.sought && o.worthLess(least) {
				victim, least = other, o
			}
		}
		if victim == id {
			return false
		}
		delete(b, victim)
	}
	b[id] = e
	return true
}

// seek enters an address that the user asked for.
func (b book) seek(id peer.ID, addr ma.Multiaddr) *entry {
	e := b[id]
	if e == nil {
		e = &entry{}
		b[id] = e
	}
	e.sought = true
	if !slices.ContainsFunc(e.given, addr.Equal) {
		e.given = few(slices.Insert(e.given, 0, addr))
	}
	return e
}

// recall enters an address remembered from an earlier run. A DNS name came
// from a user, and outlives whatever the peer goes on to say of itself.
func (b book) recall(id peer.ID, addr ma.Multiaddr) {
	if b[id] == nil && !b.add(id, &entry{member: true, met: true}) {
		return
	}
	if e := b[id]; isName(addr) {
		e.given = few(append(e.given, addr))
	} else if len(e.own) < 4*limits.PeerAddrs { // all four sources were remembered
		e.own = append(e.own, addr)
	}
}

// meet takes what an admitted peer says of itself, whatever its stamp, and
// reports whether that is news.
func (b book) meet(r record, now time.Time) bool {
	e := b[r.id]
	if e == nil {
		e = &entry{met: true, seen: now}
		if len(r.addrs) == 0 || !b.add(r.id, e) {
			return false
		}
	}
	news := !e.member || e.stamp != r.stamp || len(e.heard) > 0 || !sameAddrs(e.own, r.addrs)
	e.own, e.heard, e.stamp = r.addrs, nil, r.stamp
	e.member, e.met, e.seen = true, true, now
	return news
}

// hear takes what a member says of another, and reports whether that is news.
func (b book) hear(r record) bool {
	if len(r.addrs) == 0 {
		return false
	}
	e := b[r.id]
	if e == nil {
		return b.add(r.id, &entry{heard: r.addrs, stamp: r.stamp, member: true})
	}
	if e.member && r.stamp <= e.stamp {
		return false
	}
	e.heard, e.stamp, e.member = r.addrs, r.stamp, true
	e.hurry()
	return true
}

// sight takes what was announced on the local network, and reports whether that
// is news. It makes no member: that takes a link.
func (b book) sight(r record) bool {
	e := b[r.id]
	if e == nil {
		return b.add(r.id, &entry{near: r.addrs})
	}
	if sameAddrs(e.near, r.addrs) {
		return false
	}
	e.near = r.addrs
	e.hurry()
	return true
}

// records returns what is shared with a new neighbour.
func (b book) records() []record {
	var out []record
	for id, e := range b {
		if e.member && len(out) < limits.BookPeers {
			out = append(out, e.record(id))
		}
	}
	return out
}

// strings returns what is remembered, sorted.
func (b book) strings() []string {
	var out []string
	for id, e := range b {
		if e.member {
			out = append(out, fullAddrs(id, e.addrs())...)
		}
	}
	slices.Sort(out)
	return out
}
