package peer_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestAFleetComesUpFromOneIdentity(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, "", diskless())
	admin := must(a.Agent(""))
	id := must(peer.ParseIdentity(must(json.Marshal(must(must(a.Register(ctx, "worker", everything)).Export(ctx))))))
	must(admin.Write(ctx, "n", fact("after", "the", "export")))
	peers := []*peer.Peer{a}
	for i := range 3 {
		p := open(t, "", diskless(), peer.As(id))
		expect(t, must(p.Agent("worker")), "n", "after the export")
		must(must(p.Agent("")).Add(ctx, "fleet", fact("fleet", "has", strconv.Itoa(i))))
		peers = append(peers, p)
	}
	converge(t, peers...)
	expect(t, admin, "fleet", "fleet has 0", "fleet has 1", "fleet has 2")

	check(a.Close())
	dir := t.TempDir()
	check(open(t, dir, peer.As(id), peer.Connect(peers[1].Addrs()...)).Close())
	expect(t, must(open(t, dir, peer.As(id), peer.Offline()).Agent("")), "n", "after the export")
}

func TestAnIdentityNeverFoundsANetwork(t *testing.T) {
	t.Parallel()
	ctx, otherDir, a := within(t), t.TempDir(), open(t, "", diskless())
	id := must(must(a.Register(ctx, "worker", everything)).Export(ctx))
	check(open(t, otherDir).Close())
	check(must(a.Agent("")).Expel(ctx, "worker"))
	stolen, cancelled := id, func() context.Context { ctx, cancel := context.WithCancel(ctx); cancel(); return ctx }()
	stolen.Seed = make([]byte, len(id.Seed))

	dir := t.TempDir()
	for _, c := range []struct {
		ctx  context.Context
		dir  string
		opts []peer.Option
		want error
	}{
		{ctx, dir, []peer.Option{peer.As(peer.Identity{})}, crdt.ErrInvalid},
		{ctx, dir, []peer.Option{peer.As(stolen)}, crdt.ErrInvalid},
		{ctx, dir, []peer.Option{peer.As(id), peer.Join(must(a.Invite(ctx, "x", everything)))}, crdt.ErrInvalid},
		{ctx, otherDir, []peer.Option{peer.As(id)}, peer.ErrOtherNetwork},
		{ctx, dir, []peer.Option{peer.As(id), peer.Offline()}, peer.ErrUnreachable},
		{cancelled, dir, []peer.Option{peer.As(id)}, context.Canceled},
		{ctx, dir, []peer.Option{peer.As(id)}, acl.ErrRemoved},
		{ctx, dir, nil, peer.ErrNoPeer},
	} {
		if _, err := peer.Open(c.ctx, c.dir, c.opts...); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "founder.key")); err == nil {
		t.Error("a network was founded")
	}
}
