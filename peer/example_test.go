package peer_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// In these examples, must panics on an error and otherwise returns the value.

func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "memory"))
	defer os.RemoveAll(dir)
	p := must(peer.Open(ctx, dir))
	defer p.Close()

	rights := acl.Permissions{Read: []string{"*"}, Write: []string{"facts/*"}}
	research, writer := must(p.Register(ctx, "research", rights)), must(p.Register(ctx, "writer", rights))

	must(writer.Write(ctx, "facts", crdt.Fact{Subject: "Project_Alpha", Predicate: "has_budget", Object: "$150,000", Confidence: new(0.9)}))
	res := must(research.Write(ctx, "facts", crdt.Fact{Subject: "Project_Alpha", Predicate: "has_budget", Object: "$100,000", Confidence: new(0.8)}))
	fmt.Println(res.Won, res.Resolution.Action)
	fmt.Println(res.Resolution.Rationale)

	for _, f := range must(research.Read(ctx, "facts", "Project_Alpha budget")) {
		fmt.Println(f.Object, "from", f.Agent)
	}
	// Output:
	// false keep_existing
	// "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	// $150,000 from writer
}

func ExampleAgent_Write_ifVersion() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "memory"))
	defer os.RemoveAll(dir)
	p := must(peer.Open(ctx, dir))
	defer p.Close()
	agent := must(p.Agent(""))

	open := must(agent.Write(ctx, "tasks", crdt.Fact{Subject: "T1", Predicate: "status", Object: "open"}, crdt.IfVersion(crdt.None)))
	must(agent.Write(ctx, "tasks", crdt.Fact{Subject: "T1", Predicate: "status", Object: "running"}, crdt.IfVersion(open.Version)))

	_, err := agent.Write(ctx, "tasks", crdt.Fact{Subject: "T1", Predicate: "status", Object: "done"}, crdt.IfVersion(open.Version))
	if stale, ok := errors.AsType[*crdt.StaleError](err); ok {
		fmt.Println("refused; it is now", stale.Current.Object)
	}
	// Output: refused; it is now running
}

func ExampleAgent_Watch() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "memory"))
	defer os.RemoveAll(dir)
	p := must(peer.Open(ctx, dir))
	defer p.Close()
	agent := must(p.Agent(""))

	watcher := must(agent.Watch(ctx, "team/*", peer.FromNow))
	must(agent.Batch(ctx, "team/api",
		crdt.Add(crdt.Fact{Subject: "API", Predicate: "needs", Object: "auth"}),
		crdt.Add(crdt.Fact{Subject: "API", Predicate: "needs", Object: "billing"})))

	first := must(watcher.Next(ctx))
	fmt.Println(first.Op, first.Object)

	// Keep the cursor, and go on from it later, even after a restart.
	second := must(must(agent.Watch(ctx, "team/*", first.Cursor)).Next(ctx))
	fmt.Println(second.Op, second.Object)
	// Output:
	// add auth
	// add billing
}
