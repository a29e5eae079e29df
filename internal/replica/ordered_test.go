package replica_test

import (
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
	v := sole{n, must(acl.NewIdentity(w.random))}
	check(n.Install(founder, acl.Seat{Peer: "voter", Key: v.seat.Key()}))
	return v
}

func (v sole) commit(d *replica.Draft) {
	tip := v.Tip()
	h := delta.Header{Network: v.Network(), Grant: tip.By.Grant, Parents: []delta.ID{tip.ID, d.ID()}, Stamp: tip.Stamp}
	if tip.ID.Compare(d.ID()) > 0 {
		h.Parents = []delta.ID{d.ID(), tip.ID}
	}
	commit := must(v.seat.Sign(h, []delta.Op{acl.Commit{Term: tip.Term, Index: tip.Index + 1}.Op(tip.ID)}))
	v.take(d.Proposal.Delta, commit.Delta().Bytes())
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
	w.install(w.admin, nil).declare()
	var groups []sole
	for days, guest := range []string{"earlier", "later"} {
		n := w.open(w.admin.agent)
		n.cfg.Now = func() time.Time { return now().AddDate(0, 0, days) }
		n.restart()
		n.pull(w.admin)
		v := w.install(n, w.founder)
		v.commit(v.propose(crdt.Write(fact("room", guest))))
		groups = append(groups, v)
	}
	groups[0].pull(groups[1].node)
	groups[1].pull(groups[0].node)
	for _, v := range groups {
		v.expect("room=later")
	}
}
