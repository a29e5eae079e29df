package peer_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func denied(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, acl.ErrDenied) {
		t.Fatalf("%s: got %v, want a denial", what, err)
	}
}

func second[T any](_ T, err error) error { return err }

func TestAWriteConcurrentWithItsRevocationIsVoidAndCanBeReissued(t *testing.T) {
	ctx := t.Context()
	a := open(t, t.TempDir())
	admin := must(a.Agent(""))
	b, writer := join(t, a, "writer", acl.Permissions{Read: []string{"*"}, Write: []string{"n"}})
	must(writer.Write(ctx, "n", fact("s", "p", "seen")))
	converge(t, a, b)
	heal := cut(a, b)
	must(writer.Write(ctx, "n", fact("s", "p", "unseen")))
	check(admin.Revoke(ctx, "writer", acl.Permissions{Write: []string{"n"}}))
	heal()
	converge(t, a, b)
	expect(t, writer, "n", "s p seen")
	denied(t, "a write", second(writer.Write(ctx, "n", fact("s", "p", "later"))))

	void := must(admin.Events(ctx, peer.EventQuery{Void: true})).Events
	if len(void) != 1 || void[0].Object != "unseen" || must(writer.Status(ctx)).Void != 1 {
		t.Fatalf("the void writes are %+v", void)
	}
	if must(admin.Reissue(ctx, void[0].ID))[0].Repeated || !must(admin.Reissue(ctx, void[0].ID))[0].Repeated {
		t.Error("only the second reissue should be a repeat")
	}
	expect(t, admin, "n", "s p unseen")
}

func TestAnExpelledPeerStopsAcknowledgingWrites(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	a := open(t, t.TempDir())
	b := open(t, dir, peer.Join(must(a.Invite(ctx, "writer", everything))))
	heal := cut(a, b)
	check(must(a.Agent("")).Expel(ctx, "writer"))
	heal()
	eventually(t, "it has been told", func() bool {
		return errors.Is(second(must(b.Agent("")).CheckConflict(ctx, "n", fact("s", "p", "o"))), acl.ErrRemoved)
	})
	check(b.Close())
	denied(t, "a write after a restart", second(must(open(t, dir, peer.Offline()).Agent("")).Write(ctx, "n", fact("s", "p", "o"))))
}

func TestNarrowingARoleRevokesOnlyWhatIsLost(t *testing.T) {
	ctx := t.Context()
	p := open(t, t.TempDir())
	admin := must(p.Agent(""))
	check(admin.SetRole(ctx, "author", acl.Permissions{Write: []string{"a", "b"}}))
	agent := must(p.Register(ctx, "agent", acl.Permissions{Roles: []string{"author"}}))
	must(agent.Write(ctx, "b", fact("s", "p", "before")))
	check(admin.SetRole(ctx, "author", acl.Permissions{Write: []string{"a", "c"}}))
	must(agent.Write(ctx, "a", fact("s", "p", "o")))
	must(agent.Write(ctx, "c", fact("s", "p", "o")))
	denied(t, "what was lost", second(agent.Get(ctx, "b", "", "")))
	expect(t, admin, "b", "s p before")

	check(admin.Revoke(ctx, "agent", acl.Permissions{Roles: []string{"author"}}))
	must(p.Register(ctx, "agent", acl.Permissions{Roles: []string{"author"}}))
	denied(t, "after the role was taken", second(agent.Get(ctx, "a", "", "")))
}

func TestTheFounderKeyAppointsFromAnyPeer(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	a := open(t, dir)
	_, heir := join(t, a, "heir", acl.Permissions{})
	check(a.Close())
	denied(t, "with no key", heir.Appoint(ctx, "heir", nil))
	key := must(os.ReadFile(filepath.Join(dir, "founder.key")))
	check(heir.Appoint(ctx, "heir", key))
	check(heir.Dismiss(ctx, "admin", key))
	must(heir.Register(ctx, "new", everything))
	if first := must(heir.Members(ctx))[0]; first.Name != "admin" || !first.Removed {
		t.Errorf("got %+v", first)
	}
}

func TestTakingBackRestoresWhatWasReplaced(t *testing.T) {
	ctx := t.Context()
	p := open(t, t.TempDir())
	admin, poisoned := must(p.Agent("")), must(p.Register(ctx, "poisoned", everything))
	must(admin.Write(ctx, "n", fact("s", "p", "true")))
	must(poisoned.Write(ctx, "n", fact("t", "p", "sound")))
	first := must(poisoned.Delete(ctx, "n", "s", "p"))
	must(poisoned.Write(ctx, "n", fact("t", "p", "false")))
	opts := peer.TakeBackOptions{Since: peer.Moment{Event: first.ID}, DryRun: true}
	if taken := must(admin.TakeBack(ctx, "poisoned", opts)); taken.Operations != 2 {
		t.Errorf("got %+v", taken)
	}
	expect(t, admin, "n", "t p false")
	opts.DryRun = false
	must(admin.TakeBack(ctx, "poisoned", opts))
	expect(t, admin, "n", "s p true", "t p sound")
}

func TestPatternsMatchWholeSegmentsAndTenantsStayApart(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), open(t, "", diskless())
	names := []string{"acme", "acme-corp", "acme.corp", "acme_corp", "acmeXcorp", "acme%", "a%"}
	var writers sync.WaitGroup
	for _, name := range names {
		tenant := must(p.Register(ctx, name, acl.Permissions{Write: []string{name + "/*"}}))
		writers.Go(func() {
			for range 20 {
				must(tenant.Write(ctx, name, fact("owner", "is", name)))
				must(tenant.Add(ctx, name+"/notes", fact("owner", "is", name)))
			}
		})
	}
	writers.Wait()
	for _, name := range names {
		tenant := must(p.Agent(name))
		for _, other := range names {
			for _, ns := range []string{other, other + "/notes"} {
				if other == name {
					expect(t, tenant, ns, "owner is "+name)
				} else {
					denied(t, name+" reading "+ns, second(tenant.Get(ctx, ns, "", "")))
					denied(t, name+" writing "+ns, second(tenant.Write(ctx, ns, fact("s", "p", "o"))))
				}
			}
		}
		events := must(tenant.Events(ctx, peer.EventQuery{Namespace: "*"})).Events
		foreign := slices.ContainsFunc(events, func(e crdt.Event) bool { return e.Object != name })
		if facts := must(tenant.Status(ctx)).Facts; foreign || len(events) == 0 || facts != 2 {
			t.Errorf("%s counts %d facts, and sees %+v", name, facts, events)
		}
	}
}

func TestANarrowedTokenIsShownOnlyWhatItCanUse(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), open(t, "", diskless())
	support := must(p.Register(ctx, "support", acl.Permissions{Write: []string{"acme/*", "globex/*"}}))
	token := must(support.NewToken(ctx, "", peer.TokenOptions{Within: &acl.Permissions{Read: []string{"acme/*", "initech"}}}))
	narrowed := must(p.Authenticate(token))
	if got := must(narrowed.Members(ctx))[0].Permissions.String(); got != "read acme/*" {
		t.Errorf("got %q", got)
	}
	denied(t, "an export", second(narrowed.Export(ctx)))
}

func TestWhatAWatcherHasReadAheadObeysErasureAndRevocation(t *testing.T) {
	t.Parallel()
	ctx, p := within(t), open(t, "", diskless())
	admin, reader := must(p.Agent("")), must(p.Register(ctx, "reader", acl.Permissions{Read: []string{"n"}}))
	for _, subject := range []string{"a", "b", "c", "d"} {
		must(admin.Write(ctx, "n", fact(subject, "p", "o")))
	}
	watcher := must(reader.Watch(ctx, "n", peer.FromStart))
	must(watcher.Next(ctx))
	must(admin.Erase(ctx, "n", "b", ""))
	if change := must(watcher.Next(ctx)); change.Subject != "c" {
		t.Errorf("got %+v", change)
	}
	check(admin.Revoke(ctx, "reader", acl.Permissions{Read: []string{"n"}}))
	denied(t, "the rest", second(watcher.Next(ctx)))
}

func TestARevokedHomeComesBackOnlyByName(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), open(t, "", diskless())
	admin, relay := must(p.Agent("")), must(p.Register(ctx, "relay", acl.Permissions{}))
	home := acl.Permissions{Write: []string{acl.Home(relay.Key())}}
	check(admin.Revoke(ctx, "relay", home))
	check(admin.Grant(ctx, "relay", acl.Permissions{Read: []string{"n"}}))
	denied(t, "a write at home", second(relay.Write(ctx, home.Write[0], fact("s", "p", "o"))))
	check(admin.Grant(ctx, "relay", home))
	must(relay.Write(ctx, home.Write[0], fact("s", "p", "o")))
}
