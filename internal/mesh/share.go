package mesh

import (
	"fmt"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/factmesh/factmesh/internal/limits"
)

// An addresses frame is a CBOR array of wireRecords.
type wireRecord struct {
	_     struct{} `cbor:",toarray"`
	ID    []byte
	Stamp int64
	Addrs [][]byte
}

// encodeRecords leaves out loopback addresses unless the neighbour is local:
// on another machine they would name that machine.
func encodeRecords(records []record, local bool) ([]byte, error) {
	wire := make([]wireRecord, len(records))
	for i, r := range records {
		wire[i] = wireRecord{ID: []byte(r.id), Stamp: r.stamp}
		for _, addr := range few(r.addrs) {
			if local || !isLoopback(addr) {
				wire[i].Addrs = append(wire[i].Addrs, addr.Bytes())
			}
		}
	}
	return cbor.Marshal(wire)
}

// decodeRecords applies the same rule. It skips an address that it cannot
// parse, which may be of a transport newer than this program, and a DNS name,
// since a peer looks up only those that its own user gave.
func decodeRecords(data []byte, local bool) ([]record, error) {
	var wire []wireRecord
	if err := cbor.Unmarshal(data, &wire); err != nil {
		return nil, fmt.Errorf("addresses: %w", err)
	}
	if len(wire) > limits.BookPeers+1 {
		return nil, fmt.Errorf("addresses of %d peers are more than a book holds", len(wire))
	}
	records := make([]record, len(wire))
	for i, w := range wire {
		id, err := peer.IDFromBytes(w.ID)
		if err != nil {
			return nil, fmt.Errorf("addresses: %w", err)
		}
		var addrs []ma.Multiaddr
		for _, b := range w.Addrs[:min(len(w.Addrs), limits.PeerAddrs)] {
			if addr, err := ma.NewMultiaddrBytes(b); err == nil && dialable(addr) && !isName(addr) && (local || !isLoopback(addr)) {
				addrs = append(addrs, addr)
			}
		}
		records[i] = record{id, w.Stamp, tidy(addrs)}
	}
	return records, nil
}

// tell sends records to one neighbour.
func (m *Mesh) tell(l *link, records []record) {
	data, err := encodeRecords(records, l.local)
	if err != nil {
		l.end(err)
		return
	}
	m.enqueue(l, frame{kindAddresses, data})
}

// spread tells the news to every member but its source. The caller holds mu.
func (m *Mesh) spread(news []record, source *link) {
	for _, l := range m.current {
		if l != source && l.mutual() {
			m.tell(l, news)
		}
	}
}

// learn takes in an addresses frame from an admitted neighbour.
func (m *Mesh) learn(l *link, data []byte) error {
	records, err := decodeRecords(data, l.local)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var news []record
	for _, r := range records {
		var fresh bool
		switch {
		case r.id == l.id:
			// Behind a forwarded port, a peer does not know the address that works.
			if conn := l.stream.Conn(); conn.Stat().Direction == network.DirOutbound {
				r.addrs = tidy(r.addrs, []ma.Multiaddr{conn.RemoteMultiaddr()})
			}
			fresh = m.book.meet(r, time.Now())
		case r.id != m.self.id:
			fresh = m.book.hear(r)
		}
		if fresh {
			news = append(news, m.book[r.id].record(r.id))
		}
	}
	if len(news) > 0 {
		m.spread(news, l)
		m.bookChanged.raise()
		m.dialsChanged.raise()
	}
	return nil
}

// refreshSelf announces this peer's addresses if they have changed.
func (m *Mesh) refreshSelf() {
	direct := m.directAddrs()
	m.mu.Lock()
	defer m.mu.Unlock()
	if addrs := slices.Concat(m.relayAddrs(), direct); !sameAddrs(addrs, m.self.addrs) {
		m.self.stamp, m.self.addrs = time.Now().UnixNano(), addrs
		m.spread([]record{m.self}, nil)
	}
}

// rememberLoop hands over the book when it changes, and a last time on Close.
func (m *Mesh) rememberLoop(remember func([]string), last []string) {
	for closing := false; !closing; {
		select {
		case <-m.bookChanged:
		case <-m.ctx.Done():
			closing = true
		}
		m.mu.Lock()
		addrs := m.book.strings()
		m.mu.Unlock()
		if !slices.Equal(addrs, last) {
			last = addrs
			remember(slices.Clone(addrs))
		}
	}
}
