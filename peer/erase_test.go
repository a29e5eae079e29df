package peer_test

import (
	"errors"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func holes(t *testing.T, dir string) int { return must(peer.Verify(t.Context(), dir)).Holes }

func TestErasureReachesEveryPeerAndOutlivesARetry(t *testing.T) {
	ctx, dir, relayDir := t.Context(), t.TempDir(), t.TempDir()
	a := open(t, dir)
	admin := must(a.Agent(""))
	relay := open(t, relayDir, peer.Join(must(a.Invite(ctx, "relay", acl.Permissions{}))))
	b, writer := join(t, a, "writer", everything)
	must(writer.Write(ctx, "crm", fact("customer", "phone", "555-0100")))
	must(writer.Write(ctx, "crm", fact("customer", "phone", "555-0199"), crdt.IdempotencyKey("k")))
	must(writer.Write(ctx, "crm", fact("other", "phone", "555-0111")))
	converge(t, a, b, relay)

	heal := cut(b, a, relay)
	must(writer.Write(ctx, "crm", fact("customer", "email", "concurrent")))
	if erased := must(admin.Erase(ctx, "crm", "customer", "")); erased.Operations != 2 || holes(t, dir) != 2 {
		t.Fatalf("got %+v and %d holes", erased, holes(t, dir))
	}
	heal()
	converge(t, a, b, relay)
	if !must(writer.Write(ctx, "crm", fact("customer", "phone", "555-0199"), crdt.IdempotencyKey("k"))).Repeated {
		t.Error("a retry wrote the erased value again")
	}
	eventually(t, "the relay has obeyed", func() bool { return holes(t, relayDir) == 2 })

	late, reader := join(t, a, "late", everything)
	converge(t, a, late)
	check(a.Close())
	for _, agent := range []*peer.Agent{writer, reader, must(open(t, dir).Agent(""))} {
		expect(t, agent, "crm", "customer email concurrent", "other phone 555-0111")
		for _, e := range must(agent.Events(ctx, peer.EventQuery{Namespace: "crm"})).Events {
			if e.Predicate == "phone" && e.Subject == "customer" {
				t.Errorf("%s still sees %+v", agent.Name(), e)
			}
		}
	}
	if _, err := admin.Erase(ctx, "crm", "", ""); !errors.Is(err, crdt.ErrInvalid) {
		t.Errorf("an empty subject: got %v", err)
	}
}

func TestRetentionErasesOnlyWhatIsSpent(t *testing.T) {
	ctx, dir, clock := t.Context(), t.TempDir(), new(testClock)
	admin := must(open(t, dir, peer.WithClock(clock.now)).Agent(""))
	must(admin.Write(ctx, "n", fact("s", "p", "old")))
	must(admin.Write(ctx, "n", fact("s", "p", "new")))
	clock.advance(time.Hour)
	check(admin.SetRules(ctx, "n", "", acl.Rules{Retention: new(crdt.Duration(time.Minute))}))
	eventually(t, "the old value is gone", func() bool { return holes(t, dir) == 1 })
	expect(t, admin, "n", "s p new")
}
