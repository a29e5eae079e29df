// A team keeps a register of decisions. Agents propose, a lead approves, and a
// coding agent reads only what is confirmed and still valid.
//
//	go run ./examples/decision-register
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

const register = "decisions"

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

type team struct{ admin, analyst, lead, coder *peer.Agent }

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "factmesh-decisions")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	p, err := peer.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer p.Close()

	var t team
	here := []string{register}
	if t.admin, err = p.Agent("admin"); err != nil {
		return err
	}
	if t.analyst, err = p.Register(ctx, "analyst", acl.Permissions{Propose: here}); err != nil {
		return err
	}
	if t.lead, err = p.Register(ctx, "lead", acl.Permissions{Approve: here}); err != nil {
		return err
	}
	if t.coder, err = p.Register(ctx, "coder", acl.Permissions{Read: here}); err != nil {
		return err
	}
	if err := t.admin.SetRules(ctx, register, "", acl.Rules{Governed: new(true), AuditReads: new(true)}); err != nil {
		return err
	}
	return t.work(ctx)
}

func (t team) work(ctx context.Context) error {
	limit := crdt.Fact{
		Subject: "api", Predicate: "rate_limit", Object: "100 a minute",
		Kind: crdt.Decision, Source: "docs/limits.md", Revision: "v7", Owner: "platform",
	}
	proposal, err := t.analyst.Write(ctx, register, limit)
	if err != nil {
		return err
	}
	if err := t.show(ctx, "The analyst proposes a limit."); err != nil {
		return err
	}

	// The advice derives from the limit, and so stands only while the limit does.
	advice, err := t.analyst.Write(ctx, register, crdt.Fact{
		Subject: "client", Predicate: "pause", Object: "600 ms between calls",
		Kind: crdt.Finding, Source: "load test", DerivedFrom: []crdt.ID{proposal.ID},
	})
	if err != nil {
		return err
	}
	if err := t.approve(ctx, "The lead approves it, and advice that follows from it.", proposal.ID, advice.ID); err != nil {
		return err
	}

	if _, err := t.analyst.Report(ctx, register, crdt.Report{Source: limit.Source, Revision: "v8"}); err != nil {
		return err
	}
	if err := t.show(ctx, "The source changes."); err != nil {
		return err
	}

	limit.Object, limit.Revision = "50 a minute", "v8"
	if proposal, err = t.analyst.Write(ctx, register, limit); err != nil {
		return err
	}
	if _, err := t.lead.Withdraw(ctx, advice.ID, "it assumed the old limit"); err != nil {
		return err
	}
	if err := t.approve(ctx, "The lead withdraws the advice, and approves a new limit.", proposal.ID); err != nil {
		return err
	}

	audit, err := t.admin.Reads(ctx, peer.ReadQuery{Namespace: register, Agent: "coder"})
	fmt.Println("The admin looks at the audit.")
	for _, read := range audit.Reads {
		fmt.Printf("  %s read %d, to %s\n", read.Agent, len(read.Records), read.Reason)
	}
	return err
}

func (t team) approve(ctx context.Context, heading string, ids ...crdt.ID) error {
	for _, id := range ids {
		if _, err := t.lead.Approve(ctx, id, crdt.Approval{}); err != nil {
			return err
		}
	}
	return t.show(ctx, heading)
}

// show prints what the coder reads, and what awaits the lead.
func (t team) show(ctx context.Context, heading string) error {
	fmt.Println(heading)
	asking, err := peer.WithReason(ctx, "write the client")
	if err != nil {
		return err
	}
	rows, err := t.coder.Get(asking, register, "", "")
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		fmt.Println("  coder reads nothing")
	}
	for _, row := range rows {
		fmt.Printf("  coder reads %s %s: %s (approved by %s)\n", row.Subject, row.Predicate, row.Object, row.Record.Approver)
	}
	queue, err := t.lead.Review(ctx, peer.ReviewQuery{})
	for _, row := range queue.Facts {
		state := string(row.Record.State)
		if row.Record.Cause != "" {
			state += ", " + string(row.Record.Cause)
		}
		fmt.Printf("  for %s to review: %s %s (%s)\n", row.Record.Owner, row.Subject, row.Predicate, state)
	}
	return err
}
