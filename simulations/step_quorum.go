package simulations

import (
	"cmp"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/simulations/internal/virtual"
)

func (r *run) caller(s seat) virtual.Caller {
	return virtual.Caller{Peer: r.world.Peers[s.peer], Agent: s.agent.Name}
}

// move has the admin make a motion. It does not wait for the outcome.
func (r *run) move(what string, m *replica.Motion) {
	r.ordered.open++
	r.caller(r.admin()).Move(m, func(err error) {
		r.ordered.open--
		r.say("admin %s%s", what, but(err))
	})
}

// Declare has the admin make a namespace optimistic or locked, and waits for that.
// Call steps then read and write it.
type Declare struct {
	Namespace   string `yaml:"namespace"`
	Consistency string `yaml:"consistency"`
}

func (s Declare) check(*cast) error {
	_, err := namespace(s.Namespace)
	return cmp.Or(err, acl.Consistency(s.Consistency).Check())
}

func (s Declare) apply(r *run) {
	ns, _ := namespace(s.Namespace)
	r.move("declares "+ns+" "+s.Consistency, &replica.Motion{Namespace: ns, Declare: acl.Consistency(s.Consistency)})
	r.awaitCalls()
}

// Voter has the admin add a peer to the voters, or remove it.
type Voter struct {
	Peer   string `yaml:"peer"`
	Remove bool   `yaml:"remove"`
}

func (s Voter) check(c *cast) error { return c.checkPeers("peer", s.Peer) }

func (s Voter) apply(r *run) {
	if s.Remove {
		r.move("removes the voter "+s.Peer, &replica.Motion{Unseat: s.Peer})
	} else {
		r.move("adds the voter "+s.Peer, &replica.Motion{Seat: &acl.Seat{Peer: s.Peer}})
	}
}

// Depose crashes whichever peer leads the voters, and starts it again after a while.
type Depose struct {
	For time.Duration `yaml:"for"`
}

func (s Depose) check(c *cast) error { return c.spend(s.For) }

func (s Depose) apply(r *run) {
	if voters := r.world.Voters(); len(voters) > 0 {
		leader := r.peer(voters[0])
		r.fault("%s, the leader, crashes%s", voters[0], but(leader.Stop()))
		r.world.After(s.For, func() { r.fault("%s is back%s", voters[0], but(leader.Start())) })
	}
}

// Recover has the founder key make a peer the only voter. As an operator would, it
// first ends every fault and lets the peer catch up, so that no write may be lost.
// It does nothing if a commit has been lost with every disk that held it.
type Recover struct {
	Peer string `yaml:"peer"`
}

func (s Recover) check(c *cast) error { return c.checkPeers("peer", s.Peer) }

func (s Recover) apply(r *run) {
	r.awaitCalls()
	r.mend()
	r.fault("every fault ends")
	if _, ok := r.converge(r.lastDue()); !ok {
		return
	}
	if !r.machine(s.Peer).Survives() {
		r.say("no recovery is made, since a commit was lost with every disk that held it")
		return
	}
	r.ordered.open++
	r.machine(s.Peer).Recover(func(err error) {
		r.ordered.open--
		r.say("the founder key makes %s the only voter%s", s.Peer, but(err))
	})
	r.awaitCalls()
	r.ordered.forgetful = nil // They had seats in a group that is gone.
	r.converge(0)
}

// Careless makes a peer leave the precondition out of the writes that it sends to
// the leader. It shows what the check for linearizability catches.
type Careless struct {
	Peer string `yaml:"peer"`
}

func (s Careless) check(c *cast) error { return c.checkPeers("peer", s.Peer) }

func (s Careless) apply(r *run) {
	r.machine(s.Peer).Careless = true
	r.fault("%s leaves out its preconditions", s.Peer)
}
