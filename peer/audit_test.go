package peer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestReadsAreAuditedAcrossPeers(t *testing.T) {
	r, ctx := newRegister(t), t.Context()
	door := r.validate(finding("door", "red"))
	must(r.admin.Write(ctx, "facts", fact("door", "is", "open")))
	other, reader := join(t, r.Peer, "reader", acl.Permissions{Read: []string{"*"}})
	must(reader.Get(ctx, decisions, "", ""))
	r.rules(acl.Rules{AuditReads: new(true)})
	check(r.admin.Expel(ctx, "scout")) // The reader has to make the next content key.
	converge(t, r.Peer, other)

	ways := map[string]func(ctx context.Context){
		"get":    func(ctx context.Context) { must(reader.Get(ctx, decisions, "door", "")) },
		"search": func(ctx context.Context) { must(reader.Search(ctx, peer.SearchQuery{Text: "door"})) },
		"graph":  func(ctx context.Context) { must(reader.Neighbours(ctx, "door", peer.Walk{})) },
		"why":    func(ctx context.Context) { must(reader.Why(ctx, decisions, "door", "is")) },
		"events": func(ctx context.Context) { must(reader.Events(ctx, peer.EventQuery{})) },
		"watch":  func(ctx context.Context) { must(must(reader.Watch(ctx, decisions, peer.FromStart)).Next(ctx)) },
	}
	for reason, read := range ways {
		read(must(peer.WithReason(ctx, reason)))
	}
	must(reader.Get(ctx, decisions, "wall", ""))
	must(reader.Get(ctx, "facts", "", ""))
	check(other.Close())

	var reasons []string
	for q := (peer.ReadQuery{Namespace: decisions, Agent: "reader", Limit: 2}); len(reasons) < 20; {
		page := must(r.admin.Reads(ctx, q))
		for _, read := range page.Reads {
			if want := (peer.Located{ID: door, Namespace: decisions, Subject: "door", Predicate: "is"}); len(read.Records) != 1 || read.Records[0] != want {
				t.Errorf("%s read %+v", read.Reason, read.Records)
			}
			reasons = append(reasons, read.Reason)
		}
		if q.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	if slices.Sort(reasons); strings.Join(reasons, " ") != "events get graph search watch why" {
		t.Errorf("the audit has %q", reasons)
	}
	if page := must(r.admin.Reads(ctx, peer.ReadQuery{Namespace: "facts"})); len(page.Reads) > 0 {
		t.Errorf("a namespace that is not audited has %+v", page.Reads)
	}
	refusedAs[peer.ReadPage](t, acl.ErrDenied)(r.lead.Reads(ctx, peer.ReadQuery{Namespace: decisions}))
	if events := must(r.lead.Events(ctx, peer.EventQuery{Agent: "reader"})).Events; len(events) > 0 {
		t.Errorf("another agent sees the reads: %+v", events)
	}
}

func TestAnOrderedNamespaceCanBeGovernedAndAudited(t *testing.T) {
	r, ctx := newRegister(t), t.Context()
	check(r.admin.SetConsistency(ctx, decisions, acl.Optimistic))
	r.rules(acl.Rules{AuditReads: new(true)})
	r.validate(finding("door", "red"))
	blue := r.validate(finding("door", "blue"))
	expect(t, r.admin, decisions, "door is blue")
	if reads := must(r.admin.Reads(ctx, peer.ReadQuery{Namespace: decisions, Agent: "admin", Record: blue})).Reads; len(reads) != 1 {
		t.Fatalf("the audit has %+v", reads)
	}
	must(r.lead.Withdraw(ctx, blue, ""))
	expect(t, r.scout, decisions)
}

func TestALongReadIsAuditedWhole(t *testing.T) {
	const facts = 2500
	r, ctx := newRegister(t), t.Context()
	check(r.admin.SetRules(ctx, "facts", "", acl.Rules{AuditReads: new(true)}))
	reader := r.agent("reader", acl.Permissions{Read: []string{"facts"}})
	var ops []crdt.Op
	for i := range facts {
		ops = append(ops, crdt.Write(fact(fmt.Sprint(i), "is", "so")))
	}
	must(r.admin.Batch(ctx, "facts", ops...))
	for range 6 {
		must(reader.Get(must(peer.WithReason(ctx, strings.Repeat("why ", 1024))), "facts", "", ""))
	}
	check(r.admin.Expel(ctx, "reader"))
	count := 0
	for _, read := range must(r.admin.Reads(ctx, peer.ReadQuery{Namespace: "facts", Agent: "reader"})).Reads {
		count += len(read.Records)
	}
	if count != 6*facts {
		t.Fatalf("the audit has %d records read", count)
	}
}

func TestACredentialNeverReachesTheLog(t *testing.T) {
	r, ctx := newRegister(t), t.Context()
	own := []string{must(r.Invite(ctx, "guest", proposing)), must(r.admin.NewToken(ctx, "scout", peer.TokenOptions{}))}
	deltas := must(r.Status(ctx)).Deltas
	for _, secret := range append(own, "gh"+"p_"+strings.Repeat("a1B2", 9)) {
		for _, ns := range []string{"facts", decisions} {
			_, err := r.admin.Batch(ctx, ns, crdt.Write(finding("a", "b")), crdt.Write(finding(secret, "c"), crdt.IfVersion(crdt.Version(strings.Repeat("0", 32)))))
			if !errors.Is(err, crdt.ErrCredential) || strings.Contains(err.Error(), secret[4:12]) {
				t.Fatalf("got %v", err)
			}
		}
		if _, err := peer.WithReason(ctx, secret); !errors.Is(err, crdt.ErrCredential) {
			t.Fatalf("as the reason for a read: %v", err)
		}
	}
	if must(r.Status(ctx)).Deltas != deltas {
		t.Fatal("the log has grown")
	}
	check(r.admin.SetRules(ctx, "vault", "", acl.Rules{AllowCredentials: new(true)}))
	must(r.admin.Write(ctx, "vault", fact("guest", "ticket", own[0])))
	expect(t, r.admin, "vault", "guest ticket "+own[0])
}
