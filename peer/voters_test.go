package peer_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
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
