package peer_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestASlowWatcherMissesNothingAcrossRestarts(t *testing.T) {
	t.Parallel()
	ctx, dir := within(t), t.TempDir()
	p := open(t, dir)
	agent := must(p.Agent(""))
	must(agent.Write(ctx, "a", fact("before", "the", "watch")))
	watcher := must(agent.Watch(ctx, "a/*", peer.FromNow))

	const batches, size = 3, 900
	for b := range batches { // No one reads meanwhile.
		ops := make([]crdt.Op, size)
		for i := range ops {
			ops[i] = crdt.Write(fact("s", "p", strconv.Itoa(b*size+i)))
		}
		must(agent.Batch(ctx, "a/b", ops...))
		must(agent.Write(ctx, "ab", fact("out", "of", "scope")))
	}
	for i := range batches * size {
		if i%1234 == 1233 {
			check(p.Close())
			if _, err := watcher.Next(ctx); !errors.Is(err, peer.ErrClosed) {
				t.Fatalf("after Close: %v", err)
			}
			p = open(t, dir)
			watcher = must(must(p.Agent("")).Watch(ctx, "a/*", watcher.Cursor()))
		}
		if change := must(watcher.Next(ctx)); change.Object != strconv.Itoa(i) || change.Current.Object != strconv.Itoa(batches*size-1) {
			t.Fatalf("change %d is %+v", i, change)
		}
	}
}

func TestAWatcherGetsWhatArrivesLateWithAnOldStamp(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, t.TempDir())
	local := must(a.Register(ctx, "local", acl.Permissions{Write: []string{"n"}}))
	b, remote := join(t, a, "remote", everything)
	heal := cut(a, b)
	must(remote.Write(ctx, "private", fact("s", "p", "not for local")))
	must(remote.Write(ctx, "n", fact("s", "p", "older")))
	watcher := must(local.Watch(ctx, "*", peer.FromStart))
	must(local.Write(ctx, "n", fact("s", "p", "newer")))
	first := must(watcher.Next(ctx))
	heal()
	second := must(must(local.Watch(ctx, "*", first.Cursor)).Next(ctx))
	if first.Object != "newer" || second.Object != "older" || second.Agent != "remote" {
		t.Errorf("changes: %+v, then %+v", first, second)
	}

	converge(t, a, b)
	if _, err := remote.Watch(ctx, "*", first.Cursor); !errors.Is(err, peer.ErrCursor) {
		t.Errorf("another peer's cursor gave %v", err)
	}
	if _, err := remote.Watch(ctx, "*", "nonsense"); !errors.Is(err, crdt.ErrInvalid) {
		t.Errorf("a mistyped cursor gave %v", err)
	}
}
