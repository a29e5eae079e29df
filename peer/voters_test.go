package peer_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestACopyOfTheFirstAdminStartsNoSecondGroup(t *testing.T) {
	t.Parallel()
	ctx, dir := within(t), t.TempDir()
	check(open(t, dir, peer.Offline()).Close())
	twin := must(open(t, restored(t, backUp(t, dir)), peer.Offline()).Agent(""))

	short, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if err := twin.SetConsistency(short, "rooms", acl.Locked); !errors.Is(err, peer.ErrNoQuorum) {
		t.Fatalf("a declaration on the copy got %v", err)
	}
	declared(t, dir)

	check(twin.RecoverVoters(ctx, nil))
	check(twin.SetConsistency(ctx, "rooms", acl.Locked))
}

func TestAnInterruptedFoundingKeepsItsSeat(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	refused[*peer.Peer](t, context.Canceled)(peer.Open(cancelled, dir, peer.Offline()))
	declared(t, dir)
}

func TestARepairEndsASeatOnce(t *testing.T) {
	t.Parallel()
	ctx, dir := within(t), t.TempDir()
	p, _ := declared(t, dir)
	writeRows(t, p, 0, 40)
	check(p.Close())
	editValueLog(dir, func(b []byte) []byte { b[bytes.LastIndex(b, []byte("/d/0"))+100] ^= 1; return b })

	p = open(t, dir, peer.Offline())
	short, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	refused[crdt.Result](t, peer.ErrNoQuorum)(must(p.Agent("")).Write(short, "rooms", fact("1", "guest", "unseated")))
	check(must(p.Agent("")).RecoverVoters(ctx, nil))
	check(p.Close())
	must(must(open(t, dir, peer.Offline()).Agent("")).Write(ctx, "rooms", fact("1", "guest", "recovered")))
}
