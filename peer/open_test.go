package peer_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"
	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/peer"
)

func memoryStore() datastore.Batching { return dssync.MutexWrap(datastore.NewMapDatastore()) }

func TestTheSameProgramWorksTwice(t *testing.T) {
	t.Parallel()
	ctx, dirA, dirB := t.Context(), t.TempDir(), t.TempDir()
	var keys []string
	var deltas []int
	for range 2 {
		a := open(t, dirA)
		research := must(a.Register(ctx, "research", everything))
		b := open(t, dirB, peer.Join(must(a.Invite(ctx, "writer", everything))))
		writer := must(b.Register(ctx, "writer", everything))
		keys, deltas = append(keys, research.Key().String()+writer.Key().String()), append(deltas, must(a.Status(ctx)).Deltas)
		check(errors.Join(b.Close(), a.Close()))
	}
	if keys[0] != keys[1] || deltas[0] != deltas[1] {
		t.Errorf("keys %q and deltas %v", keys, deltas)
	}
}

func TestOpenRefuses(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	refused := func(name string, want error, dir string, opts ...peer.Option) {
		t.Helper()
		if p, err := peer.Open(ctx, dir, opts...); err == nil {
			t.Errorf("%s: it opened, %v", name, p.Close())
		} else if want != nil && !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	p := open(t, dir)
	refused("a second process", peer.ErrLocked, dir)
	check(p.Close())
	if _, err := must(p.Agent("")).Get(ctx, "n", "", ""); !errors.Is(err, peer.ErrClosed) {
		t.Errorf("a closed peer gave %v", err)
	}

	other := open(t, t.TempDir())
	refused("another network's ticket", peer.ErrOtherNetwork, dir, peer.Join(must(other.Invite(ctx, "x", everything))))
	refused("an empty ticket", acl.ErrTicket, t.TempDir(), peer.Join(""))
	refused("a missing peer", peer.ErrNoPeer, filepath.Join(dir, "typo"), peer.MustExist())
	refused("an address without a ticket", peer.ErrNoPeer, t.TempDir(), peer.Connect(other.Addrs()...))

	path := filepath.Join(dir, "keys.json")
	keys := must(os.ReadFile(path))
	check(os.WriteFile(path, bytes.Replace(keys, []byte(`"format":1`), []byte(`"format":2`), 1), 0o600))
	refused("newer keys", peer.ErrNewerFormat, dir)
	check(os.Remove(path))
	refused("a log without keys", nil, dir)
	check(os.WriteFile(path, keys, 0o600))
	open(t, dir)

	store := memoryStore()
	check(open(t, "", peer.WithDatastore(store)).Close())
	check(store.Put(ctx, datastore.NewKey("/factmesh/format"), []byte("2 something else")))
	refused("a newer log", peer.ErrNewerFormat, "", peer.WithDatastore(store))
}

func TestFilesArePrivateAndHoldNoPlaintext(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "peer")
	p := open(t, dir)
	must(must(p.Agent("")).Write(t.Context(), "n", fact("hush-subject", "hush-predicate", "hush-object")))
	check(p.Close())
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		check(err)
		if mode := must(entry.Info()).Mode(); runtime.GOOS != "windows" && mode&0o077 != 0 && !strings.HasPrefix(path, filepath.Join(dir, "log")+"/") {
			t.Errorf("%s has mode %v", path, mode)
		}
		if !entry.IsDir() && bytes.Contains(must(os.ReadFile(path)), []byte("hush-")) {
			t.Errorf("%s holds plaintext", path)
		}
		return nil
	}))
}

func TestATicketWorksOnceAndExpires(t *testing.T) {
	t.Parallel()
	clock := new(testClock)
	ctx, host := within(t), open(t, t.TempDir(), peer.WithClock(clock.now))
	used, late := must(host.Invite(ctx, "first", everything)), must(host.Invite(ctx, "late", everything))
	dir := t.TempDir()
	check(open(t, dir, peer.Join(" "+used[:40]+"\r\n"+used[40:]+"\n")).Close())
	clock.advance(peer.DefaultTicketLife + time.Second)
	open(t, dir, peer.Join(used))

	second := t.TempDir()
	for ticket, want := range map[string]string{used: "already been used", late: "expired", late[:len(late)-3]: "cut short"} {
		if _, err := peer.Open(ctx, second, peer.Join(ticket)); !errors.Is(err, acl.ErrTicket) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	// The failed joins neither found a network nor spoil the directory.
	if _, err := peer.Open(ctx, second); !errors.Is(err, peer.ErrNoPeer) {
		t.Errorf("without a ticket: %v", err)
	}
	elsewhere := open(t, t.TempDir())
	if name := must(open(t, second, peer.Join(must(elsewhere.Invite(ctx, "third", everything)))).Agent("")).Name(); name != "third" {
		t.Errorf("the first agent is %s", name)
	}
}

func TestAJoinGoesOnOnceTheIssuerIsBack(t *testing.T) {
	t.Parallel()
	hostDir, dir := t.TempDir(), t.TempDir()
	host := open(t, hostDir)
	ticket := must(host.Invite(t.Context(), "guest", everything))
	check(host.Close())

	soon, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := peer.Open(soon, dir, peer.Join(ticket)); err == nil || !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	converge(t, open(t, hostDir), open(t, dir, peer.Join(ticket)))
}

func TestAPeerRedeemsASecondTicket(t *testing.T) {
	t.Parallel()
	ctx, host := within(t), open(t, t.TempDir())
	must(must(host.Agent("")).Write(ctx, "b", fact("s", "p", "o")))
	p, first := join(t, host, "first", acl.Permissions{Read: []string{"a"}})
	second := must(p.Redeem(ctx, must(host.Invite(ctx, "second", acl.Permissions{Read: []string{"b"}}))))
	expect(t, second, "b", "s p o")
	if _, err := first.Get(ctx, "b", "", ""); !errors.Is(err, acl.ErrDenied) {
		t.Errorf("first got %v", err)
	}
	if _, err := p.Register(ctx, "third", everything); !errors.Is(err, acl.ErrDenied) {
		t.Errorf("registering without an admin gave %v", err)
	}
}

func TestAProgramBringsItsOwnHostPubSubAndStore(t *testing.T) {
	t.Parallel()
	ctx := within(t)
	own := func(store datastore.Batching) []peer.Option {
		h := must(libp2p.New(libp2p.ListenAddrStrings(peer.DefaultListen), libp2p.DisableRelay()))
		t.Cleanup(func() { _ = h.Close() })
		return []peer.Option{peer.WithHost(h), peer.WithPubSub(must(pubsub.NewGossipSub(ctx, h))), peer.WithDatastore(store)}
	}
	store := memoryStore()
	a := open(t, "", own(store)...)
	b := open(t, "", append(own(memoryStore()), peer.Join(must(a.Invite(ctx, "b", everything))))...)
	must(must(b.Agent("")).Write(ctx, "n", fact("s", "p", "o")))
	converge(t, a, b)
	check(a.Close())
	expect(t, must(open(t, "", peer.WithDatastore(store), peer.Offline()).Agent("")), "n", "s p o")
}
