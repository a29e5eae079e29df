package replica_test

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
)

// sole is the only voter of a group, whose commits a test signs by hand.
type sole struct {
	*node
	seat *acl.Identity
}

// install starts a group on n. founder is nil for the network's first.
func (w *network) install(n *node, founder *acl.Identity) sole {
	v := sole{n, w.seat}
	if founder != nil {
		v.seat = must(acl.NewIdentity(w.random))
	}
	check(n.Install(cmp.Or(founder, w.seat), acl.Seat{Peer: "voter", Key: v.seat.Key()}))
	return v
}

func (v sole) commit(drafts ...*replica.Draft) {
	tip := v.Tip()
	h := delta.Header{Network: v.Network(), Grant: tip.By.Grant, Parents: []delta.ID{tip.ID}, Stamp: tip.Stamp}
	for _, d := range drafts {
		v.take(d.Proposal.Delta)
		h.Parents = append(h.Parents, d.ID())
	}
	slices.SortFunc(h.Parents, delta.ID.Compare)
	v.take(must(v.seat.Sign(h, []delta.Op{acl.Commit{Term: tip.Term, Index: tip.Index + 1}.Op(tip.ID)})).Delta().Bytes())
}

func (v sole) declare() {
	v.commit(must(v.Move(&replica.Motion{By: v.actor(), Namespace: ns, Declare: acl.Optimistic})))
}

func (n *node) propose(op crdt.Op) *replica.Draft {
	n.t.Helper()
	w := n.batch(op)
	drafts, _ := n.Propose([]*replica.Write{w})
	if len(drafts) != 1 {
		n.t.Fatalf("nothing was proposed: %+v, %v", w.Results, w.Err)
	}
	return drafts[0]
}

func TestWhatSawAnUncommittedAttemptDoesNotSupersedeItsRetry(t *testing.T) {
	w := newNetwork(t)
	v := w.install(w.admin, nil)
	v.declare()
	v.take(v.propose(once("room", "alice")).Proposal.Delta) // Its leader dies before the commit.
	v.commit(v.propose(crdt.Write(fact("room", "bob"))))
	v.commit(v.propose(crdt.Delete("room", "p")))
	v.commit(v.propose(once("room", "alice")))
	v.expect("room=alice")
	v.restart()
	v.expect("room=alice")
	v.commit(v.propose(crdt.Delete("room", "p")))
	v.expect("")
}

func TestTheLaterOfTwoRecoveriesFromOneBackupStands(t *testing.T) {
	w := newNetwork(t)
	first := w.install(w.admin, nil)
	first.commit(must(first.Move(&replica.Motion{By: first.actor(), Namespace: ns, Declare: acl.Locked})))
	var groups []sole
	var tokens []uint64
	for days, guest := range []string{"earlier", "later"} {
		n := w.open(w.admin.agent)
		n.cfg.Now = func() time.Time { return now().AddDate(0, 0, days) }
		n.restart()
		n.pull(w.admin)
		v := w.install(n, w.founder)
		v.commit(v.propose(crdt.Write(fact("room", guest))))
		v.commit(must(v.Move(&replica.Motion{By: v.actor(), Namespace: ns, Lease: &replica.Leasing{TTL: time.Minute}})))
		groups, tokens = append(groups, v), append(tokens, v.Leases(ns)[0].Token)
	}
	if tokens[1] <= tokens[0] {
		t.Errorf("the later group's fencing token is %d, and the earlier one's %d", tokens[1], tokens[0])
	}
	groups[0].pull(groups[1].node)
	groups[1].pull(groups[0].node)
	for _, v := range groups {
		v.expect("room=later")
	}
}

// dismiss has the founder remove the admin on n, from a peer that holds only seen.
func (w *network) dismiss(n *node, seen [][]byte) *node {
	away := w.open(must(acl.NewIdentity(w.random)))
	away.take(seen...)
	w.appoint(away)
	check(away.Revoke(replica.Revoking{By: away.actor(), Founder: w.founder, Key: n.agent.Key(), Access: office}))
	return away
}

func TestRemovingAnAdminUndoesNoCommit(t *testing.T) {
	w := newNetwork(t)
	clerk := w.join("clerk", acl.Write)
	w.admin.setRules("", acl.Rules{Owner: new("admin")})
	away := w.dismiss(w.admin, w.admin.log())

	// The admin has not heard, and goes on to lift the rule and start the group.
	w.admin.setRules("", acl.Rules{Owner: new("")})
	v := w.install(w.admin, nil)
	v.declare()
	clerk.pull(v.node)
	v.commit(clerk.propose(crdt.Write(fact("room", "alice"))))
	clerk.pull(v.node)
	clerk.expect("room=alice")

	late := w.open(clerk.agent) // It learns of the removal first.
	late.pull(away)
	late.pull(clerk)
	clerk.pull(away)
	for _, n := range []*node{clerk, late} {
		n.expect("room=alice")
		n.restart()
		n.expect("room=alice")
	}
}

func TestAnUncoordinatedWriteIsVoidEvenIfTheDeclarationDescendsFromIt(t *testing.T) {
	w := newNetwork(t)
	clerk := w.join("clerk", acl.Write)
	v := w.install(w.admin, nil)
	declaration := must(v.Move(&replica.Motion{By: v.actor(), Namespace: ns, Declare: acl.Optimistic}))
	clerk.pull(v.node)
	clerk.write(crdt.Write(fact("room", "alice")))
	v.pull(clerk)
	v.commit(declaration, must(v.Move(&replica.Motion{By: v.actor(), Namespace: "other", Declare: acl.Optimistic})))
	v.expect("")
}

func TestOnlyADeltaThatWasCheckedAtItsBaseCanBeCommitted(t *testing.T) {
	w := newNetwork(t)
	clerk := w.join("clerk", acl.Write)
	v := w.install(w.admin, nil)
	v.commit(must(v.Move(&replica.Motion{By: v.actor(), Namespace: "other", Declare: acl.Optimistic})))
	declaration := must(v.Move(&replica.Motion{By: v.actor(), Namespace: ns, Declare: acl.Optimistic}))
	v.commit(must(v.Move(&replica.Motion{By: v.actor(), Namespace: "third", Declare: acl.Optimistic})))
	clerk.pull(v.node)
	clerk.write(crdt.Write(fact("room", "uncoordinated")))
	log := clerk.log()
	uncoordinated, before := must(delta.Decode(log[len(log)-1])), v.Tip().ID
	v.commit(declaration)
	old := v.propose(crdt.Write(fact("room", "old")))
	v.commit(v.propose(crdt.Write(fact("room", "new"))))

	for what, c := range map[string]struct {
		*delta.Delta
		base delta.ID
		fit  bool
	}{
		"a draft":                       {old.Verified.Delta(), old.Base, true},
		"a draft under a later step":    {old.Verified.Delta(), v.Tip().ID, false},
		"a write from before":           {uncoordinated, before, false},
		"that write under a later step": {uncoordinated, v.Tip().ID, false},
	} {
		if _, err := v.Judge(c.Delta, &replica.Proposal{Base: c.base}); (err == nil) != c.fit || errors.Is(err, replica.ErrEarly) {
			t.Errorf("%s: %v", what, err)
		}
	}
}
