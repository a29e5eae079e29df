package mesh

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"log"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/mdns"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/miekg/dns"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/factmesh/factmesh/internal/limits"
)

const (
	lanService = "_factmesh._udp"
	// lanInterval is the pause between questions, and lanWait the wait for answers.
	lanInterval = 10 * time.Second
	lanWait     = 500 * time.Millisecond
)

// A lan finds members by multicast DNS. An answer's text is the peer's ID, its
// addresses, and a MAC of them under the network's ID. The side that dials shows
// its credential first, so it must not dial whoever merely claims to belong.
// libp2p's own discovery has no room for that proof, and prints.
type lan struct {
	m       *Mesh
	log     *log.Logger
	servers map[int]*mdns.Server // by interface
}

// lanLoop asks and answers on each interface that the peer listens on.
func (m *Mesh) lanLoop() {
	n := &lan{m, slog.NewLogLogger(m.log.Handler(), slog.LevelDebug), map[int]*mdns.Server{}}
	failing := false
	for m.ctx.Err() == nil {
		err := n.round(m.ctx)
		if err != nil && !failing && m.ctx.Err() == nil {
			m.log.Warn("cannot look for members on the local network", "err", err)
		}
		failing = err != nil
		select {
		case <-time.After(lanInterval):
		case <-m.ctx.Done():
		}
	}
	for _, server := range n.servers {
		_ = server.Shutdown() // It does not fail.
	}
}

// round returns the last error, and goes on to the other interfaces after one.
func (n *lan) round(ctx context.Context) error {
	interfaces, err := net.Interfaces()
	own := foreign(n.m.directAddrs())
	for _, iface := range interfaces {
		if ctx.Err() == nil && listensOn(&iface, own) {
			if failed := n.visit(ctx, &iface); failed != nil {
				err = failed
			}
		}
	}
	return err
}

// listensOn reports whether iface can multicast, and has one of own's IPv4 addresses.
func listensOn(iface *net.Interface, own []ma.Multiaddr) bool {
	const usable = net.FlagUp | net.FlagMulticast
	addrs, _ := iface.Addrs() // An interface that has gone has none.
	return iface.Flags&usable == usable && slices.ContainsFunc(addrs, func(addr net.Addr) bool {
		ip, err := manet.FromNetAddr(addr)
		return err == nil && ip[0].Code() == ma.P_IP4 && slices.ContainsFunc(own, func(a ma.Multiaddr) bool { return a[0].Equal(&ip[0]) })
	})
}

func (n *lan) visit(ctx context.Context, iface *net.Interface) error {
	if n.servers[iface.Index] == nil {
		server, err := mdns.NewServer(&mdns.Config{Zone: n, Iface: iface, Logger: n.log})
		if err != nil {
			return err
		}
		n.servers[iface.Index] = server
	}
	// The query goes on writing to its entries, so they are read once it is over.
	answers := make(chan *mdns.ServiceEntry, limits.BookPeers)
	err := mdns.QueryContext(ctx, &mdns.QueryParam{
		Service: lanService, Interface: iface, Timeout: lanWait, Entries: answers, DisableIPv6: true, Logger: n.log,
	})
	for len(answers) > 0 {
		if r, ok := parseNotice(n.m.cfg.Network, (<-answers).InfoFields); ok {
			n.m.sighted(r)
		}
	}
	return err
}

// Records answers a question with the peer's addresses as they are now. The host
// and port that DNS-SD requires are not used.
func (n *lan) Records(q dns.Question) []dns.RR {
	self := record{id: n.m.host.ID(), addrs: few(foreign(n.m.directAddrs()))}
	if len(self.addrs) == 0 {
		return nil
	}
	ip, err := manet.ToIP(self.addrs[0])
	if err != nil {
		return nil
	}
	name := self.id.String()
	service, err := mdns.NewMDNSService(name, lanService, "", name+".local.", 1, []net.IP{ip}, notice(n.m.cfg.Network, self))
	if err != nil {
		return nil
	}
	return service.Records(q)
}

func notice(network [32]byte, r record) []string {
	text := []string{"id=" + r.id.String()}
	for _, addr := range r.addrs {
		text = append(text, "addr="+addr.String())
	}
	return append(text, seal(network, text))
}

func seal(network [32]byte, text []string) string {
	mac := hmac.New(sha256.New, network[:])
	mac.Write([]byte("factmesh lan\x00" + strings.Join(text, "\x00")))
	return "mac=" + hex.EncodeToString(mac.Sum(nil)[:16])
}

// parseNotice accepts only what a holder of the network's ID wrote.
func parseNotice(network [32]byte, text []string) (r record, ok bool) {
	last := len(text) - 1
	if last < 1 || !hmac.Equal([]byte(text[last]), []byte(seal(network, text[:last]))) {
		return r, false
	}
	for _, field := range text[1:last] {
		if addr, err := ma.NewMultiaddr(strings.TrimPrefix(field, "addr=")); err == nil {
			r.addrs = append(r.addrs, addr)
		}
	}
	id, err := peer.Decode(strings.TrimPrefix(text[0], "id="))
	r.id, r.addrs = id, few(foreign(tidy(r.addrs)))
	return r, err == nil && len(r.addrs) > 0
}

func (m *Mesh) sighted(r record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.id != m.self.id && m.book.sight(r) {
		m.dialsChanged.raise()
	}
}
