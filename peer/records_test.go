package peer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

const decisions = "decisions"

var (
	proposing = acl.Permissions{Propose: []string{decisions + "/*"}}
	approving = acl.Permissions{Approve: []string{decisions + "/*"}}
)

// register is a peer with a governed namespace, an agent that proposes there and
// one that approves.
type register struct {
	*testing.T
	*peer.Peer
	clock              testClock
	admin, scout, lead *peer.Agent
}

func newRegister(t *testing.T, opts ...peer.Option) *register {
	r := &register{T: t}
	store := dssync.MutexWrap(datastore.NewMapDatastore())
	r.Peer = open(t, "", append(opts, peer.WithDatastore(store), peer.WithClock(r.clock.now))...)
	r.admin, r.scout, r.lead = must(r.Agent("admin")), r.agent("scout", proposing), r.agent("lead", approving)
	r.rules(acl.Rules{Governed: new(true)})
	return r
}

func (r *register) agent(name string, perms acl.Permissions) *peer.Agent {
	return must(r.Register(r.Context(), name, perms))
}

func (r *register) rules(rules acl.Rules) { check(r.admin.SetRules(r.Context(), decisions, "", rules)) }

func finding(subject, object string, derivedFrom ...crdt.ID) crdt.Fact {
	f := fact(subject, "is", object)
	f.Kind, f.Source, f.Revision, f.DerivedFrom = crdt.Finding, "on "+subject, "1", derivedFrom
	return f
}

func (r *register) propose(f crdt.Fact) crdt.ID {
	return must(r.scout.Write(r.Context(), decisions, f)).ID
}

func (r *register) approve(id crdt.ID) crdt.ID {
	must(r.lead.Approve(r.Context(), id, crdt.Approval{}))
	return id
}

func (r *register) validate(f crdt.Fact) crdt.ID { return r.approve(r.propose(f)) }

// is checks a record's state and cause, as in "under_review overdue".
func (r *register) is(id crdt.ID, want string) {
	r.Helper()
	got := "absent"
	for _, row := range must(r.admin.List(r.Context(), peer.Query{Namespace: decisions, States: crdt.RecordStates()})).Facts {
		if row.ID == id {
			got = strings.TrimSpace(fmt.Sprint(row.Record.State, " ", row.Record.Cause))
		}
	}
	if got != want {
		r.Fatalf("the record is %q, want %q", got, want)
	}
}

func refusedAs[T any](t *testing.T, want error) func(T, error) {
	return func(_ T, err error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
}

func (r *register) refused(want error) func(crdt.Result, error) {
	return refusedAs[crdt.Result](r.T, want)
}

func objectsOf(rows []crdt.Row) (objects []string) {
	for _, row := range rows {
		objects = append(objects, row.Object)
	}
	return objects
}

func TestTenAgentsProposingOneSentenceValidateNothing(t *testing.T) {
	r, ctx := newRegister(t, peer.Offline()), t.Context()
	r.rules(acl.Rules{Strategy: &crdt.Strategy{Name: crdt.Vote}})
	var last crdt.Result
	for i := range 10 {
		last = must(r.agent(fmt.Sprint("agent", i), proposing).Write(ctx, decisions, finding("launch", "on Friday")))
		if last.Won || last.Current != nil || last.Resolution.Action != crdt.Proposed || last.Version != crdt.None {
			t.Fatalf("proposal %d came to %+v", i, last)
		}
	}
	expect(t, r.lead, decisions)
	if found, queue := must(r.lead.Read(ctx, decisions, "Friday")), must(r.lead.Review(ctx, peer.ReviewQuery{})); len(found) != 0 || len(queue.Facts) != 10 {
		t.Fatalf("a search finds %d, and %d await review", len(found), len(queue.Facts))
	}
	r.approve(last.ID)
	expect(t, r.scout, decisions, "launch is on Friday")
	if queue := must(r.lead.Review(ctx, peer.ReviewQuery{})); len(queue.Facts) != 0 {
		t.Fatalf("%d repetitions still await review", len(queue.Facts))
	}
}

func TestWhatEachRoleSeesAndDoesInEveryState(t *testing.T) {
	reach := map[crdt.State]func(*register, crdt.ID){
		crdt.StateProposed:    func(*register, crdt.ID) {},
		crdt.StateValidated:   func(r *register, id crdt.ID) { r.approve(id) },
		crdt.StateUnderReview: func(r *register, id crdt.ID) { r.approve(id); r.clock.advance(91 * 24 * time.Hour) },
		crdt.StateSuperseded:  func(r *register, id crdt.ID) { r.approve(id); r.validate(finding("door", "blue")) },
		crdt.StateWithdrawn:   func(r *register, id crdt.ID) { must(r.lead.Withdraw(r.Context(), r.approve(id), "")) },
	}
	// What holds the record: get, search, the review queue, a list that asks for
	// its state. And what is allowed: approve, withdraw.
	table := map[string]map[crdt.State]string{
		"outsider": {},
		"reader":   {"proposed": "queue asked", "validated": "get search asked", "under_review": "queue asked", "superseded": "asked", "withdrawn": "asked"},
		"writer":   {"proposed": "queue asked", "validated": "get search asked", "under_review": "queue asked", "superseded": "asked", "withdrawn": "asked"},
		"scout":    {"proposed": "queue asked withdraw", "validated": "get search asked", "under_review": "queue asked", "superseded": "asked", "withdrawn": "asked"},
		"lead": {
			"proposed": "queue asked approve withdraw", "validated": "get search asked approve withdraw",
			"under_review": "queue asked approve withdraw", "superseded": "asked", "withdrawn": "asked withdraw",
		},
	}
	table["admin"] = table["lead"]
	for role, want := range table {
		for _, state := range crdt.RecordStates() {
			t.Run(role+"/"+string(state), func(t *testing.T) {
				r, ctx := newRegister(t, peer.Offline()), t.Context()
				r.agent("outsider", acl.Permissions{Write: []string{"facts"}})
				r.agent("reader", acl.Permissions{Read: []string{decisions}})
				r.agent("writer", acl.Permissions{Write: []string{decisions}})
				id, a := r.propose(finding("door", "red")), must(r.Agent(role))
				reach[state](r, id)

				var got []string
				holds := func(what string, rows []crdt.Row, _ error) {
					if i := slices.IndexFunc(rows, func(row crdt.Row) bool { return row.ID == id }); i >= 0 {
						if got = append(got, what); rows[i].Record.State != state || (rows[i].Record.Why == "") != (state == crdt.StateValidated) {
							t.Errorf("%s labels it %+v", what, rows[i].Record)
						}
					}
				}
				rows, err := a.Get(ctx, decisions, "door", "is")
				holds("get", rows, err)
				rows, err = a.Read(ctx, decisions, "red door")
				holds("search", rows, err)
				page, err := a.Review(ctx, peer.ReviewQuery{})
				holds("queue", page.Facts, err)
				page, err = a.List(ctx, peer.Query{Namespace: decisions, States: []crdt.State{state}})
				holds("asked", page.Facts, err)
				if _, err := a.Approve(ctx, id, crdt.Approval{}); err == nil {
					got = append(got, "approve")
				}
				if _, err := a.Withdraw(ctx, id, ""); err == nil {
					got = append(got, "withdraw")
				}
				if strings.Join(got, " ") != want[state] {
					t.Errorf("got %q, want %q", got, want[state])
				}
			})
		}
	}
}

// shows returns all that the default results say, with an index that is kept warm.
func shows(t *testing.T, a *peer.Agent) string {
	ctx := t.Context()
	found := must(a.Search(ctx, peer.SearchQuery{Text: "limit summary digest"}))
	texts := objectsOf(must(a.Get(ctx, decisions, "", "")))
	if count := must(a.Namespaces(ctx, decisions))[0].Facts; len(found.Facts) != len(texts) || count != len(texts) {
		t.Fatalf("a read shows %q, a search finds %d, and the count is %d", texts, len(found.Facts), count)
	}
	if graph := must(a.Match(ctx, peer.Pattern{Predicate: "is"})); len(graph.Facts) != len(texts) {
		t.Fatalf("a read shows %q, and the graph has %+v", texts, graph.Facts)
	}
	for _, hit := range found.Facts {
		if !slices.Contains(texts, hit.Object) || len(hit.Rivals) > 0 {
			t.Fatalf("a search finds %+v", hit)
		}
	}
	return strings.Join(texts, "; ")
}

func TestOldTextLeavesEveryDefaultResult(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*register, crdt.ID)
		want string
	}{
		"corrected": {func(r *register, _ crdt.ID) { r.validate(finding("limit", "200")) }, "200"},
		"withdrawn": {func(r *register, id crdt.ID) { must(r.lead.Withdraw(r.Context(), id, "")) }, ""},
		"corrected and withdrawn": {func(r *register, _ crdt.ID) {
			must(r.lead.Withdraw(r.Context(), r.validate(finding("limit", "200")), ""))
		}, ""},
		"revised": {func(r *register, _ crdt.ID) {
			must(r.scout.Report(r.Context(), "", crdt.Report{Source: "on limit", Revision: "2"}))
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, ctx := newRegister(t), t.Context()
			stale, deputy := join(t, r.Peer, "deputy", approving)
			helper := must(stale.Redeem(ctx, must(r.Invite(ctx, "helper", proposing))))
			old := r.validate(finding("limit", "100"))
			digest := r.validate(finding("digest", "in short 100", r.validate(finding("summary", "about 100", old))))
			converge(t, r.Peer, stale)
			if got := shows(t, r.scout) + " | " + shows(t, deputy); got != "in short 100; 100; about 100 | in short 100; 100; about 100" {
				t.Fatal(got)
			}

			heal := cut(r.Peer, stale)
			c.end(r, old)
			if got := shows(t, r.scout); got != c.want {
				t.Fatalf("straight after, the peer shows %q", got)
			}
			r.is(digest, "under_review basis_changed")

			// The stale peer does all that it can for the old text.
			must(deputy.Approve(ctx, old, crdt.Approval{}))
			must(deputy.Approve(ctx, digest, crdt.Approval{}))
			must(deputy.Approve(ctx, must(helper.Write(ctx, decisions, finding("limit", "100"))).ID, crdt.Approval{}))
			heal()
			converge(t, r.Peer, stale)
			if got := shows(t, r.scout) + shows(t, deputy); got != "" {
				t.Fatalf("once the stale peer is back, they show %q", got)
			}
		})
	}
}

func TestADisputeWaitsForAnApprover(t *testing.T) {
	r, ctx := newRegister(t), t.Context()
	other, deputy := join(t, r.Peer, "deputy", approving)
	timid := finding("door", "red")
	timid.Confidence = new(0.1)
	red, blue := r.propose(timid), must(r.admin.Write(ctx, decisions, finding("door", "blue"))).ID
	agreed := r.propose(finding("wall", "white"))
	converge(t, r.Peer, other)
	heal := cut(r.Peer, other)
	r.approve(red)
	r.approve(agreed)
	must(deputy.Approve(ctx, blue, crdt.Approval{}))
	must(deputy.Approve(ctx, agreed, crdt.Approval{}))
	heal()
	converge(t, r.Peer, other)

	expect(t, deputy, decisions, "wall is white")
	r.is(blue, "under_review disputed")
	if list := must(deputy.Conflicts(ctx, peer.ConflictQuery{})).Conflicts; len(list) != 1 || len(list[0].Claims) != 2 || list[0].Current != nil {
		t.Fatalf("the conflicts are %+v", list)
	}
	r.refused(crdt.ErrInvalid)(r.admin.Resolve(ctx, decisions, "door", "is", crdt.Choice{Value: "blue"}))
	must(r.lead.Withdraw(ctx, blue, ""))
	expect(t, r.scout, decisions, "door is red", "wall is white")
}

func TestWhatAGovernedNamespaceRefuses(t *testing.T) {
	r, ctx := newRegister(t, peer.Offline()), t.Context()
	with := func(edit func(*crdt.Fact)) crdt.Fact {
		f := finding("door", "red")
		edit(&f)
		return f
	}
	elsewhere := must(r.admin.Write(ctx, "facts", fact("a", "b", "c"))).ID
	for i, f := range []crdt.Fact{
		with(func(f *crdt.Fact) { f.Source = " " }), with(func(f *crdt.Fact) { f.Kind, f.Source = crdt.Decision, "" }),
		with(func(f *crdt.Fact) { f.Kind = "rumour" }), with(func(f *crdt.Fact) { f.Owner = "a\nb" }), finding("door", "red", elsewhere),
	} {
		if _, err := r.scout.Write(ctx, decisions, f); !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("bad proposal %d: got %v", i, err)
		}
	}
	r.refused(crdt.ErrInvalid)(r.admin.Write(ctx, "facts", with(func(f *crdt.Fact) { f.Owner = "ops" })))
	r.refused(crdt.ErrInvalid)(r.admin.Approve(ctx, elsewhere, crdt.Approval{}))
	r.refused(crdt.ErrInvalid)(r.lead.Approve(ctx, crdt.ID{}, crdt.Approval{}))
	r.refused(crdt.ErrOwnProposal)(r.admin.Approve(ctx, must(r.admin.Write(ctx, decisions, finding("wall", "white"))).ID, crdt.Approval{}))

	old := r.validate(finding("door", "red"))
	checkpoint := must(r.scout.Get(ctx, decisions, "door", "is"))[0].Version
	replacement := r.propose(finding("door", "blue"))
	expect(t, r.scout, decisions, "door is red")
	r.approve(replacement)
	r.refused(crdt.ErrState)(r.lead.Approve(ctx, old, crdt.Approval{}))
	r.refused(crdt.ErrStale)(r.scout.Write(ctx, decisions, finding("door", "red"), crdt.IfVersion(checkpoint)))
	again := must(r.scout.Write(ctx, decisions, finding("door", "red")))
	if !strings.Contains(again.Record.Why, "which is superseded") || again.Current.Object != "blue" {
		t.Fatalf("the old text came to %+v", again)
	}
	r.refused(crdt.ErrStale)(r.lead.Approve(ctx, again.ID, crdt.Approval{IfVersion: checkpoint}))
	r.refused(acl.ErrGoverned)(r.admin.Delete(ctx, decisions, "door", "is"))
	r.refused(acl.ErrGoverned)(r.admin.Add(ctx, decisions, finding("door", "green")))
	r.refused(acl.ErrGoverned)(r.scout.Undo(ctx, decisions, crdt.ID{}))
	expect(t, r.scout, decisions, "door is blue")
}

func TestTimeEndsHypothesesAndBringsReviews(t *testing.T) {
	const day = 24 * time.Hour
	r, ctx := newRegister(t, peer.Offline()), t.Context()
	guess := r.propose(fact("outage", "is", "DNS"))
	r.refused(crdt.ErrInvalid)(r.lead.Approve(ctx, guess, crdt.Approval{}))
	soon := finding("limit", "100")
	soon.Upkeep = crdt.Upkeep{Owner: "platform", ReviewAt: r.clock.now().Add(6 * day)}
	limit := r.validate(soon)
	summary := r.validate(finding("summary", "about 100", limit))
	shows(t, r.scout)

	r.clock.advance(6 * day)
	r.is(guess, "proposed")
	r.is(limit, "under_review overdue")
	r.is(summary, "under_review basis_changed")
	if got := objectsOf(must(r.lead.Review(ctx, peer.ReviewQuery{Owner: "platform"})).Facts); !slices.Equal(got, []string{"100"}) || shows(t, r.scout) != "" {
		t.Fatalf("the owner's queue is %q", got)
	}
	r.refused(crdt.ErrState)(r.lead.Approve(ctx, summary, crdt.Approval{}))
	r.approve(limit)
	if got := shows(t, r.scout); got != "100; about 100" {
		t.Fatalf("after the review, reads show %q", got)
	}
	r.clock.advance(day)
	r.is(guess, "withdrawn expired")
	r.clock.advance(84 * day)
	r.is(limit, "validated")
	r.is(summary, "under_review overdue")
}

func TestOneReportCoversEveryRecordThatCitesASource(t *testing.T) {
	r, ctx := newRegister(t, peer.Offline()), t.Context()
	check(r.admin.SetRules(ctx, decisions+"/ops", "", acl.Rules{Governed: new(true)}))
	cite := func(subject, task string) crdt.Fact {
		f := finding(subject, "true")
		f.Source, f.Task = "cafe\u0301.md", task // not in NFC, as some file systems name it
		return f
	}
	first, tied, apart := r.validate(cite("a", "")), r.validate(cite("b", "trial")), r.validate(finding("c", "true"))
	r.approve(must(r.scout.Write(ctx, decisions+"/ops", cite("d", ""))).ID)
	report := crdt.Report{Source: cite("", "").Source, Revision: "2"}
	if got := must(r.scout.Report(ctx, "", report)); len(got.Namespaces) != 2 || len(got.Records) != 3 {
		t.Fatalf("the report came to %+v", got)
	}
	r.is(apart, "validated")
	must(r.scout.Report(ctx, decisions, crdt.Report{Source: report.Source, Revision: "1"}))
	r.is(first, "under_review source_revised")
	must(r.scout.Report(ctx, decisions, report))
	r.refused(crdt.ErrInvalid)(r.lead.Approve(ctx, first, crdt.Approval{}))
	if res := must(r.lead.Approve(ctx, first, crdt.Approval{Revision: "2"})); !res.Won || res.Current.Revision != "2" {
		t.Fatalf("the review came to %+v", res)
	}
	deltas := must(r.Status(ctx)).Deltas
	if must(r.scout.Report(ctx, "", report)); must(r.Status(ctx)).Deltas != deltas {
		t.Fatal("a report that was no news was written")
	}

	refusedAs[peer.Reported](t, acl.ErrDenied)(r.scout.Report(ctx, "", crdt.Report{Task: "trial", Close: true}))
	must(r.lead.Report(ctx, "", crdt.Report{Task: "trial", Close: true}))
	r.is(tied, "withdrawn closed")
	r.is(first, "validated")
	r.refused(crdt.ErrState)(r.scout.Write(ctx, decisions, cite("e", "trial")))
	must(r.lead.Report(ctx, "", crdt.Report{Source: report.Source, Close: true}))
	expect(t, r.scout, decisions, "c is true")
}

func TestEarlierFactsBecomeProposals(t *testing.T) {
	r, ctx := newRegister(t, peer.Offline()), t.Context()
	r.rules(acl.Rules{Governed: new(false)})
	sourced := must(r.admin.Write(ctx, decisions, finding("door", "red"))).ID
	bare := must(r.admin.Write(ctx, decisions, fact("wall", "is", "white"))).ID
	r.rules(acl.Rules{Governed: new(true)})
	expect(t, r.scout, decisions)
	r.approve(sourced)
	expect(t, r.scout, decisions, "door is red")
	r.clock.advance(30 * 24 * time.Hour)
	r.is(bare, "proposed")
	if then := must(r.scout.ReplayTo(peer.Moment{Event: bare}).Get(ctx, decisions, "", "")); len(then) != 2 || then[0].Record != nil {
		t.Fatalf("before governance it read as %+v", then)
	}
	r.validate(finding("door", "blue"))
	r.rules(acl.Rules{Governed: new(false)})
	expect(t, r.scout, decisions, "door is red", "wall is white")
	r.rules(acl.Rules{Governed: new(true)})
	expect(t, r.scout, decisions, "door is blue")
}

func TestErasureAndTakingBackReachWhatDerives(t *testing.T) {
	r, ctx := newRegister(t, peer.Offline()), t.Context()
	summary := r.validate(finding("summary", "about 100", r.validate(finding("limit", "100"))))
	shows(t, r.scout)
	must(r.admin.Erase(ctx, decisions, "limit", ""))
	if r.is(summary, "under_review basis_changed"); shows(t, r.scout) != "" {
		t.Fatal("a summary outlives what it summed up")
	}
	poisoned := r.approve(must(r.agent("mole", proposing).Write(ctx, decisions, finding("digest", "trust me"))).ID)
	must(r.admin.TakeBack(ctx, "mole", peer.TakeBackOptions{}))
	r.is(poisoned, "under_review proposal_void")
	r.refused(crdt.ErrState)(r.lead.Approve(ctx, poisoned, crdt.Approval{}))
}

func TestRetentionSparesWhatStands(t *testing.T) {
	r := newRegister(t)
	old := r.validate(finding("door", "red"))
	r.validate(finding("door", "blue"))
	open := r.propose(finding("wall", "white"))
	r.clock.advance(time.Hour)
	r.rules(acl.Rules{Retention: new(crdt.Duration(time.Minute))})
	eventually(t, "the old record is erased", func() bool { return len(must(r.admin.Why(t.Context(), decisions, "door", "is")).Claims) == 1 })
	r.is(old, "absent")
	r.is(open, "proposed")
	expect(t, r.scout, decisions, "door is blue")
}

func TestWatchesReplaysAndPagesKeepToTheStates(t *testing.T) {
	r, ctx := newRegister(t, peer.Offline()), t.Context()
	red := r.validate(finding("door", "red"))
	w := must(r.scout.Watch(ctx, decisions, peer.FromNow))
	if preview := must(r.scout.CheckConflict(ctx, decisions, finding("door", "blue"))); preview.Won || preview.Current.ID != red {
		t.Fatalf("the preview is %+v", preview)
	}
	blue := r.propose(finding("door", "blue"))
	if c := must(w.Next(ctx)); c.Op != "propose" || c.Current.ID != red {
		t.Fatalf("the watch has %+v", c)
	}
	r.approve(blue)
	if c := must(w.Next(ctx)); c.Op != "approve" || *c.Record != blue || c.Current.ID != blue {
		t.Fatalf("the watch has %+v", c)
	}
	if then := objectsOf(must(r.scout.ReplayTo(peer.Moment{Event: blue}).Get(ctx, decisions, "", ""))); !slices.Equal(then, []string{"red"}) {
		t.Fatalf("at the proposal it read as %q", then)
	}

	check(r.admin.SetRules(ctx, decisions+"/ops", "", acl.Rules{Governed: new(true)}))
	must(r.admin.Write(ctx, decisions, finding("door", "green")))
	r.propose(finding("door", "grey"))
	must(r.scout.Write(ctx, decisions+"/ops", finding("door", "black")))
	var got []string
	for q := (peer.ReviewQuery{Limit: 1}); len(got) < 9; {
		page := must(r.lead.Review(ctx, q))
		if got, q.Cursor = append(got, objectsOf(page.Facts)...), page.Next; page.Next == "" {
			break
		}
	}
	if !slices.Equal(got, []string{"green", "grey", "black"}) {
		t.Fatalf("the pages hold %q", got)
	}
}

func TestAProposalRetriedOnTwoPeersIsOneRecord(t *testing.T) {
	r, ctx := newRegister(t), t.Context()
	other := open(t, t.TempDir(), peer.As(must(r.scout.Export(ctx))))
	converge(t, r.Peer, other)
	heal := cut(r.Peer, other)
	first := must(must(other.Agent("scout")).Write(ctx, decisions, finding("door", "red"), crdt.IdempotencyKey("k"))).ID
	second := r.approve(must(r.scout.Write(ctx, decisions, finding("door", "red"), crdt.IdempotencyKey("k"))).ID)
	summary := r.validate(finding("summary", "a red door", second))
	heal()
	converge(t, r.Peer, other)
	expect(t, r.scout, decisions, "door is red", "summary is a red door")
	must(r.lead.Withdraw(ctx, first, ""))
	r.is(summary, "under_review basis_changed")
	if why := must(r.scout.Why(ctx, decisions, "door", "is")); len(why.Claims) != 1 || why.Current != nil {
		t.Fatalf("the slot has %+v", why)
	}
}
