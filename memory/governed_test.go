package memory_test

import (
	"errors"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

func TestAGovernedMemoryIsRecalledOnlyWhileValidated(t *testing.T) {
	ctx := t.Context()
	ok := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	p, err := peer.Open(ctx, t.TempDir(), peer.Offline())
	ok(err)
	defer p.Close()
	bank, noBank := memory.Open(p, memory.Config{Every: -1})
	admin, noAdmin := p.Agent("admin")
	scout, err := p.Register(ctx, "scout", acl.Permissions{Propose: []string{"lessons"}})
	ok(noBank, noAdmin, err)
	defer bank.Close()
	ok(admin.SetRules(ctx, "lessons", "", acl.Rules{Governed: new(true)}))
	recalls := func(when string, want int) {
		t.Helper()
		got, err := bank.Retrieve(ctx, scout, memory.Query{Text: "deploy", Types: []string{memory.Episodic}})
		if ok(err); len(got.Memories) != want {
			t.Fatalf("%s it recalls %+v", when, got.Memories)
		}
	}

	stored, err := bank.Store(ctx, scout, memory.Note{Content: "never deploy on Friday", Namespace: "lessons", Source: "postmortem"})
	ok(err)
	recalls("before approval", 0)
	_, err = admin.Approve(ctx, stored.Proposal, crdt.Approval{})
	ok(err)
	recalls("once approved", 1)
	_, err = admin.Withdraw(ctx, stored.Proposal, "")
	ok(err)
	recalls("once withdrawn", 0)
}
