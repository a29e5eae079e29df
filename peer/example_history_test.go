package peer_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// debate opens a peer in memory, where three agents differ about Alpha's budget.
func debate(ctx context.Context, opts ...peer.Option) (*peer.Peer, *peer.Agent) {
	p := must(peer.Open(ctx, "", append(opts, peer.Offline(), peer.WithDatastore(dssync.MutexWrap(datastore.NewMapDatastore())))...))
	for _, c := range []struct {
		agent, budget string
		confidence    float64
	}{{"research", "100k", 0.6}, {"finance", "100K", 0.7}, {"scraper", "1M", 1}} {
		agent := must(p.Register(ctx, c.agent, acl.Permissions{Write: []string{"facts"}}))
		must(agent.Write(ctx, "facts", crdt.Fact{Subject: "Alpha", Predicate: "budget", Object: c.budget, Confidence: &c.confidence}))
	}
	return p, must(p.Agent("admin"))
}

func ExampleAgent_SetRules() {
	ctx := context.Background()
	p, admin := debate(ctx)
	defer p.Close()

	check(admin.SetRules(ctx, "facts", "budget", acl.Rules{Strategy: &crdt.Strategy{Name: crdt.Vote}}))
	fmt.Println(must(admin.Why(ctx, "facts", "Alpha", "budget")).Rationale)
	// Output: "100K" from finance (confidence 0.7) beats "1M" from scraper (confidence 1) because its votes (2) weigh 1.3, and the other's (1) weigh 1
}

func ExampleAgent_SetTrust() {
	ctx := context.Background()
	p, admin := debate(ctx)
	defer p.Close()

	check(admin.SetTrust(ctx, "", "scraper", new(0.5)))
	for _, claim := range must(admin.Why(ctx, "facts", "Alpha", "budget")).Claims {
		fmt.Println(claim.State, claim.Object, claim.Score)
	}
	// Output:
	// current 100K 0.7
	// lost 100k 0.6
	// lost 1M 0.5
}

func ExampleWithStrategy() {
	ctx := context.Background()
	p, admin := debate(ctx, peer.WithStrategy("first", func([]crdt.Claim) int { return 0 }))
	defer p.Close()

	check(admin.SetRules(ctx, "facts", "", acl.Rules{Strategy: &crdt.Strategy{Name: "func:first"}}))
	fmt.Println(must(admin.Get(ctx, "facts", "Alpha", "budget"))[0].Agent)
	// Output: research
}

func ExampleAgent_CheckConflict() {
	ctx := context.Background()
	p, admin := debate(ctx)
	defer p.Close()

	res := must(admin.CheckConflict(ctx, "facts", crdt.Fact{Subject: "Alpha", Predicate: "budget", Object: "90k", Confidence: new(0.9)}))
	fmt.Println(res.ConflictType, res.Resolution.Action, res.Current.Object)
	fmt.Println(len(must(admin.Why(ctx, "facts", "Alpha", "budget")).Claims), "claims, as before")
	// Output:
	// value keep_existing 1M
	// 3 claims, as before
}

func ExampleAgent_Resolve() {
	ctx := context.Background()
	p, admin := debate(ctx)
	defer p.Close()

	for _, c := range must(admin.Conflicts(ctx, peer.ConflictQuery{})).Conflicts {
		res := must(admin.Resolve(ctx, c.Namespace, c.Subject, c.Predicate, crdt.Choice{Value: "120k", IfVersion: c.Version}))
		fmt.Println(c.Subject, c.Predicate, "is now", res.Current.Object)
	}
	_, err := must(p.Agent("scraper")).Write(ctx, "facts", crdt.Fact{Subject: "Alpha", Predicate: "budget", Object: "1M"})
	fmt.Println("repeating 1M is stale:", errors.Is(err, crdt.ErrStale))
	// Output:
	// Alpha budget is now 120k
	// repeating 1M is stale: true
}

func ExampleAgent_ReplayTo() {
	ctx := context.Background()
	p, admin := debate(ctx)
	defer p.Close()

	for _, e := range must(admin.Events(ctx, peer.EventQuery{Namespace: "facts", Subject: "Alpha"})).Events {
		then := must(admin.ReplayTo(peer.Moment{Event: e.ID}).Get(ctx, "facts", "Alpha", "budget"))
		fmt.Println(e.Agent, e.Action, then[0].Object)
	}
	// Output:
	// research created 100k
	// finance superseded 100K
	// scraper superseded 1M
}

func ExampleAgent_Undo() {
	ctx := context.Background()
	p, admin := debate(ctx)
	defer p.Close()

	deleted := must(admin.Delete(ctx, "facts", "Alpha", "budget"))
	back := must(admin.Undo(ctx, "facts", deleted.ID)).Current
	fmt.Println(back.Object, "from", back.Agent)
	fmt.Println(must(admin.Redo(ctx, "facts", deleted.ID)).Version)
	// Output:
	// 1M from scraper
	// none
}
