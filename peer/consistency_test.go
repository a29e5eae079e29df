package peer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// hotel is three voters, with an optimistic namespace "stock" and a locked one
// "rooms". The first agent is the admin, and its peer leads.
type hotel struct {
	dirs   []string
	peers  []*peer.Peer
	agents []*peer.Agent
}

func newHotel(t *testing.T) *hotel {
	ctx := within(t)
	h := &hotel{dirs: []string{t.TempDir(), t.TempDir(), t.TempDir()}}
	h.peers = append(h.peers, open(t, h.dirs[0]))
	for i, name := range []string{"ana", "ben"} {
		h.peers = append(h.peers, open(t, h.dirs[i+1], peer.Join(must(h.peers[0].Invite(ctx, name, everything)))))
	}
	for _, p := range h.peers {
		h.agents = append(h.agents, must(p.Agent("")))
	}
	check(h.agents[0].SetConsistency(ctx, "stock", acl.Optimistic))
	check(h.agents[0].SetConsistency(ctx, "rooms", acl.Locked))
	check(h.agents[0].AddVoter(ctx, "ana"))
	check(h.agents[0].AddVoter(ctx, h.peers[2].ID()))
	converge(t, h.peers...)
	eventually(t, "the voters are linked", func() bool {
		return !slices.ContainsFunc(must(h.agents[1].Voters(ctx)), func(v peer.Voter) bool { return !v.Reachable })
	})
	return h
}

// declared opens an offline peer with the same namespaces.
func declared(t *testing.T, dir string) (*peer.Peer, *peer.Agent) {
	p := open(t, dir, peer.Offline())
	a := must(p.Agent(""))
	check(a.SetConsistency(t.Context(), "stock", acl.Optimistic))
	check(a.SetConsistency(t.Context(), "rooms", acl.Locked))
	return p, a
}

func refused[T any](t *testing.T, want error) func(T, error) {
	return func(_ T, err error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
}

// heldUp checks that a call waits behind a lease until its context ends. On a slow
// machine it may not get that far, and is then given longer.
func heldUp[T any](t *testing.T, call func(context.Context) (T, error)) {
	t.Helper()
	var err error
	for wait := 250 * time.Millisecond; wait < time.Minute; wait *= 4 {
		short, cancel := context.WithTimeout(t.Context(), wait)
		_, err = call(short)
		if cancel(); errors.Is(err, acl.ErrLeased) {
			return
		} else if !errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	t.Fatalf("got %v, want %v", err, acl.ErrLeased)
}

func increment(current *crdt.Claim) (string, error) {
	if current == nil {
		return "1", nil
	}
	n, err := strconv.Atoi(current.Object)
	return strconv.Itoa(n + 1), err
}

func TestASoleVoterWorksOfflineAndAcrossRestarts(t *testing.T) {
	t.Parallel()
	ctx, dir := within(t), t.TempDir()
	p, a := declared(t, dir)
	first := must(a.Write(ctx, "stock", fact("towels", "count", "5"), crdt.IdempotencyKey("k")))
	if first.Provisional || !first.Won {
		t.Fatalf("a committed write is %+v", first)
	}
	deltas := must(p.Status(ctx)).Deltas
	check(p.Close())

	p = open(t, dir, peer.Offline())
	a = must(p.Agent(""))
	_, err := a.Write(ctx, "stock", fact("towels", "count", "6"))
	if stale, ok := errors.AsType[*crdt.StaleError](err); !ok || stale.Version != first.Version || stale.Current.Object != "5" {
		t.Fatalf("a write with no version to a full slot got %v", err)
	}
	if again := must(a.Write(ctx, "stock", fact("towels", "count", "5"), crdt.IdempotencyKey("k"))); !again.Repeated || again.ID != first.ID {
		t.Fatalf("the retry of %v got %+v", first.ID, again)
	}
	refused[[]crdt.Result](t, crdt.ErrStale)(a.Batch(ctx, "stock",
		crdt.Write(fact("soap", "count", "1")), crdt.Write(fact("towels", "count", "7"), crdt.IfVersion(crdt.None))))
	expect(t, a, "stock", "towels count 5")
	if now := must(p.Status(ctx)).Deltas; now != deltas {
		t.Errorf("reads and refusals took the log from %d deltas to %d", deltas, now)
	}
	must(a.Update(ctx, "stock", "towels", "count", increment))
	must(a.Undo(ctx, "stock", crdt.ID{}))
	expect(t, a, "stock", "towels count 5")
	if page := must(a.List(ctx, peer.Query{Namespace: "stock", Local: true})); !page.Stale || len(page.Facts) != 1 {
		t.Errorf("a local read is %+v", page)
	}
	rows := []crdt.Op{crdt.Write(fact("towels", "count", "5")), crdt.Write(fact("soap", "count", "2"))}
	if got := must(a.Import(ctx, "stock", rows, false)); got.Added != 1 {
		t.Errorf("an import of one old row and one new is %+v", got)
	}
}

func TestGovernanceAndAuditInALockedNamespace(t *testing.T) {
	t.Parallel()
	ctx := within(t)
	p, admin := declared(t, t.TempDir())
	check(admin.SetRules(ctx, "rooms", "", acl.Rules{Governed: new(true), AuditReads: new(true)}))
	clerk := must(p.Register(ctx, "clerk", everything))
	rate := fact("1", "rate", "90")
	rate.Kind, rate.Source = "decision", "price list"
	proposal := must(clerk.Write(ctx, "rooms", rate))
	expect(t, admin, "rooms")
	must(admin.Approve(ctx, proposal.ID, crdt.Approval{}))
	lease := must(clerk.Lock(ctx, "rooms", "", time.Hour))
	before := must(p.Status(ctx)).Deltas
	expect(t, lease.Agent, "rooms", "1 rate 90")
	if after := must(p.Status(ctx)).Deltas; after != before+2 {
		t.Errorf("an audited read and its commit took the log from %d deltas to %d", before, after)
	}
}

func TestWhatCannotBeDeclaredOrUpdated(t *testing.T) {
	t.Parallel()
	ctx := within(t)
	p, a := declared(t, t.TempDir())
	must(a.Write(ctx, "notes", fact("a", "b", "c")))
	clerk := must(p.Register(ctx, "clerk", everything))
	_, update := a.Update(ctx, "notes", "a", "b", increment)
	_, eventualLease := a.Lock(ctx, "notes", "", time.Minute)
	_, optimisticLease := a.Lock(ctx, "stock", "", time.Minute)
	_, endless := a.Lock(ctx, "rooms", "", 2*time.Hour)
	for what, err := range map[string]error{
		"a namespace in use":    a.SetConsistency(ctx, "notes", acl.Locked),
		"another level":         a.SetConsistency(ctx, "stock", acl.Locked),
		"going back":            a.SetConsistency(ctx, "stock", acl.Eventual),
		"no level":              a.SetConsistency(ctx, "new", "strong"),
		"an eventual update":    update,
		"an eventual lease":     eventualLease,
		"an optimistic lease":   optimisticLease,
		"an endless lease":      endless,
		"a voter with no link":  a.AddVoter(ctx, "nobody"),
		"removing a stranger":   a.RemoveVoter(ctx, "nobody"),
		"removing the last one": a.RemoveVoter(ctx, p.ID()),
	} {
		if !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("%s: %v", what, err)
		}
	}
	if err := clerk.SetConsistency(ctx, "new", acl.Locked); !errors.Is(err, acl.ErrDenied) {
		t.Errorf("an agent that is no admin declares: %v", err)
	}
	check(errors.Join(a.SetConsistency(ctx, "stock", acl.Optimistic), a.SetConsistency(ctx, "notes", acl.Eventual), a.AddVoter(ctx, p.ID())))
}

func TestAgentsOnThreePeersRace(t *testing.T) {
	t.Parallel()
	ctx, h := within(t), newHotel(t)
	_, guest := join(t, h.peers[0], "guest", everything) // which is no voter
	ana := h.agents[1]

	version := must(ana.Write(ctx, "stock", fact("soap", "count", "9"))).Version
	if seen := must(guest.Get(ctx, "stock", "soap", "count")); seen[0].Version != version {
		t.Fatalf("the guest reads %+v after version %s was written", seen, version)
	}
	must(ana.Write(ctx, "stock", fact("soap", "count", "8"), crdt.IfVersion(version)))
	_, err := guest.Write(ctx, "stock", fact("soap", "count", "8"), crdt.IfVersion(version))
	stale, ok := errors.AsType[*crdt.StaleError](err)
	if !ok || stale.Current.Agent != "ana" {
		t.Fatalf("the second write of one version got %v", err)
	}
	must(guest.Write(ctx, "stock", fact("soap", "count", "7"), crdt.IfVersion(stale.Version)))

	var racers sync.WaitGroup
	var winners sync.Map
	for room := range 20 {
		for _, a := range h.agents {
			racers.Go(func() {
				_, err := a.Write(ctx, "rooms", fact(fmt.Sprint("room ", room), "guest", a.Name()))
				if err != nil && !errors.Is(err, crdt.ErrStale) {
					t.Error(err)
				} else if err == nil {
					if other, taken := winners.LoadOrStore(fmt.Sprint("room ", room), a.Name()); taken {
						t.Errorf("room %d went to %s and to %s", room, other, a.Name())
					}
				}
			})
		}
	}
	for i := range 1000 {
		racers.Go(func() {
			if _, err := h.agents[i%3].Update(ctx, "stock", "towels", "count", increment); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	for _, a := range append(h.agents, guest) {
		expect(t, a, "stock", "soap count 7", "towels count 1000")
		rows := must(a.Get(ctx, "rooms", "", ""))
		for _, row := range rows {
			if winner, _ := winners.Load(row.Subject); winner != row.Object || len(row.Rivals) > 0 {
				t.Errorf("%s reads %+v, which %v had won", a.Name(), row, winner)
			}
		}
		if len(rows) != 20 {
			t.Errorf("%s reads %d rooms", a.Name(), len(rows))
		}
	}
}

func TestTheMinorityRefusesAndEventualNamespacesGoOn(t *testing.T) {
	t.Parallel()
	ctx, h := within(t), newHotel(t)
	old, ana := h.agents[0], h.agents[1]
	must(old.Write(ctx, "rooms", fact("1", "guest", "early")))
	heal := cut(h.peers[0], h.peers[1:]...)

	// The leader has not noticed yet, and may propose this.
	short, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	booking, key := fact("2", "guest", "cut off"), crdt.IdempotencyKey("booking")
	if _, err := old.Write(short, "rooms", booking, key); !errors.Is(err, peer.ErrUnknownOutcome) && !errors.Is(err, peer.ErrNoQuorum) {
		t.Fatalf("a write on the minority side got %v", err)
	}
	eventually(t, "the majority elects a leader", func() bool { return !must(ana.Voters(ctx))[0].Leader })
	must(ana.Write(ctx, "rooms", fact("3", "guest", "majority")))
	var calls sync.WaitGroup
	calls.Go(func() {
		if _, err := old.Get(ctx, "rooms", "", ""); !errors.Is(err, peer.ErrNoQuorum) {
			t.Errorf("a read on the minority side got %v", err)
		}
	})
	refused[crdt.Result](t, peer.ErrNoQuorum)(old.Write(ctx, "rooms", fact("3", "guest", "minority")))
	calls.Wait()
	must(old.Write(ctx, "notes", fact("lift", "state", "broken")))

	heal()
	converge(t, h.peers...)
	if res := must(old.Write(ctx, "rooms", booking, key)); res.Repeated {
		t.Error("a write that no majority had was taken as made")
	}
	expect(t, ana, "rooms", "1 guest early", "2 guest cut off", "3 guest majority")
	expect(t, ana, "notes", "lift state broken")
}

func TestAWriteOutlivesItsWriterAndTheLeader(t *testing.T) {
	t.Parallel()
	ctx, h := within(t), newHotel(t)
	admin := h.agents[0]
	clerkPeer, clerk := join(t, h.peers[0], "clerk", everything)
	must(h.peers[0].Register(ctx, "leaver", everything))
	must(clerk.Write(ctx, "rooms", fact("1", "guest", "first")))

	// The next writer makes a new key, and the slot is still the same one.
	check(admin.Expel(ctx, "leaver"))
	refused[crdt.Result](t, crdt.ErrStale)(admin.Write(ctx, "rooms", fact("1", "guest", "second")))
	converge(t, h.peers[0], clerkPeer)
	must(clerk.Write(ctx, "rooms", fact("2", "guest", "last words")))
	cut(clerkPeer, h.peers...)
	cut(h.peers[0], h.peers[1:]...)

	eventually(t, "the others elect a leader", func() bool { return !must(h.agents[1].Voters(ctx))[0].Leader })
	expect(t, h.agents[1], "rooms", "1 guest first", "2 guest last words")
}

func TestACommitIsFinalAndAnUncoordinatedWriteIsVoid(t *testing.T) {
	t.Parallel()
	ctx := within(t)
	first := open(t, t.TempDir())
	admin := must(first.Agent(""))
	away, deputy := join(t, first, "deputy", everything)
	check(admin.Appoint(ctx, "deputy", nil))
	clerk := must(first.Register(ctx, "clerk", everything))
	converge(t, first, away)
	check(deputy.SetConsistency(ctx, "stock", acl.Optimistic)) // The first peer starts the group for it.

	heal := cut(away, first)
	check(admin.SetConsistency(ctx, "rooms", acl.Locked))
	must(clerk.Write(ctx, "rooms", fact("1", "guest", "committed")))
	must(deputy.Write(ctx, "rooms", fact("2", "guest", "uncoordinated")))
	check(deputy.Expel(ctx, "clerk"))
	check(deputy.SetRules(ctx, "rooms", "", acl.Rules{Owner: new("admin")}))
	heal()
	converge(t, first, away)
	if taken := must(admin.TakeBack(ctx, "clerk", peer.TakeBackOptions{})); taken.Operations != 0 {
		t.Errorf("took back %+v", taken)
	}
	for _, a := range []*peer.Agent{admin, deputy} {
		expect(t, a, "rooms", "1 guest committed")
	}
	refused[crdt.Result](t, acl.ErrDenied)(clerk.Write(ctx, "rooms", fact("3", "guest", "too late")))

	must(admin.Erase(ctx, "rooms", "1", ""))
	must(admin.Write(ctx, "rooms", fact("1", "guest", "next")))
	expect(t, deputy, "rooms", "1 guest next")
}

func TestARestoredVoterDoesNotVoteAndTheFounderRecovers(t *testing.T) {
	t.Parallel()
	ctx, h := within(t), newHotel(t)
	admin := h.agents[0]
	backup := backUp(t, h.dirs[2])
	must(admin.Write(ctx, "rooms", fact("1", "guest", "kept")))
	check(h.peers[2].Close())
	h.peers[2] = open(t, restored(t, backup))
	converge(t, h.peers...)
	eventually(t, "the admin's peer has a link to it", func() bool { return len(must(admin.Status(ctx)).Peers) == 2 })
	if err := admin.AddVoter(ctx, "ben"); !errors.Is(err, crdt.ErrInvalid) {
		t.Fatalf("adding a restored voter that still has a seat got %v", err)
	}
	check(admin.RemoveVoter(ctx, "ben"))
	check(admin.AddVoter(ctx, "ben"))
	must(admin.Lock(ctx, "rooms", "9", time.Hour))
	converge(t, h.peers...)

	// The majority is given up for lost, and goes on by itself.
	heal := cut(h.peers[0], h.peers[1:]...)
	if err := h.agents[1].RecoverVoters(ctx, nil); !errors.Is(err, acl.ErrDenied) {
		t.Fatalf("recovery without the founder key got %v", err)
	}
	check(admin.RecoverVoters(ctx, nil))
	must(admin.Write(ctx, "rooms", fact("2", "guest", "new group")))
	eventually(t, "the old group elects a leader", func() bool { return !must(h.agents[1].Voters(ctx))[0].Leader })
	must(h.agents[1].Write(ctx, "rooms", fact("2", "guest", "old group")))
	must(h.agents[1].Write(ctx, "rooms", fact("3", "guest", "old group")))
	heal()
	converge(t, h.peers...)
	check(admin.AddVoter(ctx, "ana"))
	must(h.agents[1].Write(ctx, "rooms", fact("3", "guest", "again")))
	expect(t, h.agents[1], "rooms", "1 guest kept", "2 guest new group", "3 guest again")
}

func TestLeasesAreGivenInTurnAndRunOut(t *testing.T) {
	t.Parallel()
	ctx := within(t)
	p, a := declared(t, t.TempDir())
	rival := must(p.Register(ctx, "rival", everything))
	lease := must(a.Lock(ctx, "rooms", "1", time.Hour))
	must(lease.Write(ctx, "rooms", fact("1", "guest", "pencilled")))
	must(lease.Write(ctx, "rooms", fact("1", "guest", "booked")))
	must(rival.Write(ctx, "rooms", fact("2", "guest", "elsewhere")))
	refused[crdt.Result](t, crdt.ErrInvalid)(lease.Write(ctx, "rooms", fact("2", "guest", "beyond")))
	refused[crdt.Result](t, acl.ErrLeaseLost)(lease.Write(ctx, "notes", fact("1", "guest", "beyond")))
	refused[crdt.Result](t, acl.ErrLeaseLost)(rival.Under(lease.Token).Write(ctx, "rooms", fact("1", "guest", "borrowed")))
	heldUp(t, func(ctx context.Context) (crdt.Result, error) { return rival.Delete(ctx, "rooms", "1", "guest") })
	heldUp(t, func(ctx context.Context) ([]crdt.Row, error) { return rival.Get(ctx, "rooms", "", "") })
	heldUp(t, func(ctx context.Context) (*peer.Lease, error) { return rival.Lock(ctx, "rooms", "", time.Hour) })

	// Its holder falls silent after this renewal.
	check(lease.Renew(ctx, 200*time.Millisecond))
	next := must(rival.Lock(ctx, "rooms", "", time.Hour))
	if next.Token <= lease.Token {
		t.Errorf("token %d follows %d", next.Token, lease.Token)
	}
	refused[crdt.Result](t, acl.ErrLeaseLost)(lease.Write(ctx, "rooms", fact("1", "guest", "late")))
	if err := lease.Renew(ctx, time.Hour); !errors.Is(err, acl.ErrLeaseLost) {
		t.Errorf("a late renewal got %v", err)
	}
	expect(t, next.Agent, "rooms", "1 guest booked", "2 guest elsewhere")
	check(next.Release(ctx))
	expect(t, a, "rooms", "1 guest booked", "2 guest elsewhere")
}

func TestSearchOfOneOrderedNamespaceIsHeldLikeAnyRead(t *testing.T) {
	t.Parallel()
	ctx, first := within(t), open(t, t.TempDir())
	admin := must(first.Agent(""))
	away, guest := join(t, first, "guest", everything, peer.WithoutGossip())
	check(admin.SetConsistency(ctx, "rooms", acl.Locked))
	converge(t, first, away)
	lease := must(admin.Lock(ctx, "rooms", "1", time.Hour))
	must(lease.Write(ctx, "rooms", fact("1", "guest", "pencilled")))
	converge(t, first, away)

	heldUp(t, func(ctx context.Context) ([]crdt.Row, error) { return guest.Read(ctx, "rooms", "pencilled") })
	if found := must(guest.Search(ctx, peer.SearchQuery{Text: "pencilled"})); !found.Stale || len(found.Facts) != 1 {
		t.Errorf("a search of every namespace is %+v", found)
	}
	must(lease.Write(ctx, "rooms", fact("1", "guest", "booked")))
	check(lease.Release(ctx))
	if found := must(guest.Search(ctx, peer.SearchQuery{Text: "booked", Namespace: "rooms"})); found.Stale || len(found.Facts) != 1 {
		t.Errorf("a search straight after the write is %+v", found)
	}
}
