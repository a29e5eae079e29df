package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/factmesh/factmesh/peer"
)

var netns = flag.Bool("netns", false, "run the tests that make network namespaces; they need root, iproute2, nftables and setpriv")

// A lab is a network of namespaces around one bridge, 10.77.0.0/24. The bridge has
// a namespace too, so nothing in a lab has a path to the real network.
type lab struct {
	t      *testing.T
	prefix string
	hosts  []*labHost
}

var labs atomic.Int32

func newLab(t *testing.T) *lab {
	if !*netns {
		t.Skip("needs -netns")
	}
	t.Parallel()
	l := &lab{t: t, prefix: fmt.Sprintf("factmesh-%d-%d-", os.Getpid(), labs.Add(1))}
	l.namespace("bridge")
	l.in("bridge", "ip link add br0 type bridge mcast_snooping 0 && ip link set br0 up")
	return l
}

func (l *lab) run(args ...string) string {
	l.t.Helper()
	out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		l.t.Fatalf("%q: %v: %s", args, err, out)
	}
	return string(out)
}

func (l *lab) namespace(name string) {
	l.run("ip", "netns", "add", l.prefix+name)
	l.t.Cleanup(func() { l.run("ip", "netns", "delete", l.prefix+name) })
	l.in(name, "ip link set lo up")
}

// in runs a shell script in a namespace.
func (l *lab) in(name, format string, args ...any) string {
	l.t.Helper()
	return l.run("ip", "netns", "exec", l.prefix+name, "sh", "-ec", fmt.Sprintf(format, args...))
}

// plug makes a namespace whose eth0 leads to a new interface, named after
// the namespace, in another.
func (l *lab) plug(name, ip, gateway, into string) {
	l.namespace(name)
	l.in(into, "ip link add to-%[1]s type veth peer name eth0 netns %[2]s; ip link set to-%[1]s up", name, l.prefix+name)
	l.in(name, "ip addr add %s/24 dev eth0; ip link set eth0 up; ip route add default via %s", ip, gateway)
}

// onBridge gives the namespace a default route that leads nowhere, so that a
// packet for the outside is sent, and counted.
func (l *lab) onBridge(name string, n int) (ip string) {
	ip = fmt.Sprintf("10.77.0.%d", n)
	l.plug(name, ip, "10.77.0.254", "bridge")
	l.in("bridge", "ip link set to-%s master br0", name)
	return ip
}

// A labHost is a machine with a peer's directory.
type labHost struct {
	*node
	lab      *lab
	name, ip string
}

// host adds a machine at 10.77.0.n.
func (l *lab) host(name string, n int, flags ...string) *labHost {
	return l.equip(name, l.onBridge(name, n), flags)
}

// hostBehindNAT adds a machine, and at 10.77.0.n a router that lets in only replies.
func (l *lab) hostBehindNAT(name string, n int, flags ...string) *labHost {
	router, subnet := name+"-nat", fmt.Sprintf("10.77.%d.", n)
	l.onBridge(router, n)
	l.plug(name, subnet+"2", subnet+"1", router)
	l.in(router, `ip addr add %s1/24 dev to-%s; echo 1 >/proc/sys/net/ipv4/ip_forward; nft 'table ip nat {
		chain out { type nat hook postrouting priority srcnat; oifname eth0 masquerade; }
		chain in { type filter hook prerouting priority filter; iifname eth0 ct state new drop; }
	}'`, subnet, name)
	return l.equip(name, subnet+"2", flags)
}

// equip sets the machine's firewall, and checks when the test ends that the daemon
// sent nothing out of the lab, and printed nothing but its log.
func (l *lab) equip(name, ip string, flags []string) *labHost {
	h := &labHost{newNode(l.t, flags...), l, name, ip}
	// The daemon has no privileges, as for most users.
	h.via = []string{"ip", "netns", "exec", l.prefix + name, "setpriv", "--bounding-set=-all", "--inh-caps=-all"}
	allowed := "127.0.0.0/8, 10.77.0.0/16"
	if slices.Contains(flags, "--mdns") {
		allowed += ", 224.0.0.251"
	}
	l.in(name, `nft 'table inet lab {
		set cut { type ipv4_addr; }
		chain in { type filter hook input priority filter; ip saddr @cut drop; }
		chain out {
			type filter hook output priority filter
			ip daddr { %s } th dport != 53 accept
			meta l4proto { tcp, udp } counter drop
		}
	}'`, allowed)
	l.t.Cleanup(func() {
		if rules := l.in(name, "nft list chain inet lab out"); !strings.Contains(rules, "counter packets 0 ") {
			l.t.Errorf("%s sent packets that nobody asked for:\n%s", name, rules)
		}
		if h.daemon == nil {
			return
		}
		log := h.daemon.stderr.String()
		if stray := regexp.MustCompile(`(?m)^time=\S+ level=[A-Z]+ .*\n`).ReplaceAllString(log, ""); stray != "" {
			l.t.Errorf("%s printed: %s", name, stray)
		}
		if l.t.Failed() {
			l.t.Logf("%s logged:\n%s", name, log)
		}
	})
	l.hosts = append(l.hosts, h)
	return h
}

// join starts the daemon with a ticket from an admin's host.
func (h *labHost) join(admin *labHost) *labHost {
	h.start("--join", admin.peerd("invite", h.name, "--write", "*"))
	return h
}

// cut silently drops every packet between the two sides.
func (l *lab) cut(these, those []*labHost) {
	for _, a := range these {
		for _, b := range those {
			l.in(a.name, "nft add element inet lab cut { %s }", b.ip)
			l.in(b.name, "nft add element inet lab cut { %s }", a.ip)
		}
	}
}

func (l *lab) heal() {
	for _, h := range l.hosts {
		l.in(h.name, "nft flush set inet lab cut")
	}
}

// until waits for the daemon's status, which only a command in its namespace can get.
func (h *labHost) until(what string, holds func(peer.Status) bool) {
	h.t.Helper()
	eventually(h.t, func() error {
		var s peer.Status
		if err := json.Unmarshal([]byte(h.peerd("status", "--json")), &s); err != nil || holds(s) {
			return err
		}
		return fmt.Errorf("%s does not have %s: %+v", h.name, what, s)
	})
}

// linked waits until h has so many links of each kind, to peers that hold its log.
func (h *labHost) linked(direct, relayed int) {
	h.t.Helper()
	h.until(fmt.Sprintf("%d direct and %d relayed links, in step", direct, relayed), func(s peer.Status) bool {
		count := map[bool]int{}
		for _, n := range s.Peers {
			if !n.InStep {
				return false
			}
			count[n.Relayed]++
		}
		return count[false] == direct && count[true] == relayed
	})
}

func (h *labHost) reads(subject, object string) {
	h.t.Helper()
	eventually(h.t, func() error {
		var page peer.FactPage
		err := json.Unmarshal([]byte(h.peerd("get", "facts", subject, "--json")), &page)
		if err == nil && (len(page.Facts) != 1 || page.Facts[0].Object != object) {
			err = fmt.Errorf("%s reads %+v, want %q", h.name, page.Facts, object)
		}
		return err
	})
}
