package peer

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/quorum"
	"github.com/factmesh/factmesh/internal/replica"
)

// quorumLoop runs the quorum's work. Its goroutine starts when there first is
// any, on an offline peer too.
type quorumLoop struct {
	node       *quorum.Node
	start      sync.Once
	wake, quit chan struct{}
	running    sync.WaitGroup
	updates    turns
	answered   int // the calls that one round of work has ended
}

func (p *Peer) openQuorum() (err error) {
	q := &p.quorum
	q.wake, q.quit = make(chan struct{}, 1), make(chan struct{})
	q.node, err = quorum.Open(context.Background(), quorum.Config{
		Self: p.mesh.ID(), Replica: p.replica, Links: p.node, Now: p.opts.now, Random: rand.Reader, Logger: p.opts.logger,
		Commit: func(o *replica.Offer, wait bool) { p.commits.submit(nil, o, wait) },
		Wake: func() {
			q.start.Do(func() { q.running.Go(q.run) })
			select {
			case q.wake <- struct{}{}:
			default:
			}
		},
	})
	return err
}

func (q *quorumLoop) run() {
	ticker := time.NewTicker(protocol.TickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			q.node.Tick()
		case <-q.wake:
			q.answered = 0
			if q.node.Work(); q.answered > 1 { // They come back together, and so share the next commit too.
				gather(q.answered, q.node.Queued)
			}
		case <-q.quit:
			return
		}
	}
}

func (q *quorumLoop) stop() {
	if q.node != nil {
		q.start.Do(func() {})
		close(q.quit)
		q.running.Wait()
	}
}

// order runs a call through the quorum. If ctx ends first, the error still says
// whether anything may have been written.
func (p *Peer) order(ctx context.Context, c *quorum.Call) error {
	if tip := p.replica.Tip(); p.opts.offline && c.Founder == nil && tip != nil && (len(tip.Voters) > 1 || tip.Voters[0].Peer != p.ID()) {
		return fmt.Errorf("%w: this peer is offline, and not the only voter; start it with `peerd run`", ErrNoQuorum)
	}
	done := make(chan error, 1)
	c.Done = func(err error) {
		p.quorum.answered++
		done <- err
	}
	p.quorum.node.Submit(c)
	var cause error
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		cause = context.Cause(ctx)
	case <-p.closing:
		cause = ErrClosed
	}
	p.quorum.node.Cancel(c)
	if err := <-done; err != nil {
		return fmt.Errorf("%w (%w)", err, cause)
	}
	return nil
}

// Voter is a peer that orders the writes to optimistic and locked namespaces.
type Voter struct {
	Peer string `json:"peer_id"`
	// Leader is true of the one that made the latest commit held here.
	Leader bool `json:"leader"`
	// Reachable is true of this peer, and of those that it has a link to.
	Reachable bool `json:"reachable"`
}

// Voters lists them as this peer knows them, and needs no quorum. There are none
// until a namespace is declared or a voter is added.
func (a *Agent) Voters(ctx context.Context) ([]Voter, error) {
	return call(ctx, a, func(p *Peer) ([]Voter, error) {
		voters := []Voter{}
		err := p.replica.Authorize(a.actor.Caller(), acl.Member, "")
		if tip := p.replica.Tip(); err == nil && tip != nil {
			near := append(p.node.Linked(), p.ID())
			for _, v := range tip.Voters {
				voters = append(voters, Voter{v.Peer, v.Key == tip.By.Key, slices.Contains(near, v.Peer)})
			}
		}
		return voters, err
	})
}

// AddVoter makes a voter of the peer with that ID, or of the neighbour that
// introduced itself as that agent. It must be this peer or linked to it. It needs
// an admin.
func (a *Agent) AddVoter(ctx context.Context, peer string) error {
	peer = a.peer.peerNamed(peer)
	if peer != a.peer.ID() && !slices.Contains(a.peer.node.Linked(), peer) {
		if err := a.peer.replica.Authorize(a.actor.Caller(), acl.Admin, ""); err != nil {
			return explain(err)
		}
		return crdt.Invalid("peer", "%.80q is not linked to this one: name one of those in `peerd status`", peer)
	}
	return a.move(ctx, &replica.Motion{Seat: &acl.Seat{Peer: peer}})
}

// RemoveVoter takes a peer, named as for AddVoter, out of the voters. It may be
// out of reach, as long as a majority is not. It needs an admin.
func (a *Agent) RemoveVoter(ctx context.Context, peer string) error {
	if a.peer.replica.Tip() == nil {
		return crdt.Invalid("peer", "%.80q is not a voter: the network has none yet", peer)
	}
	return a.move(ctx, &replica.Motion{Unseat: a.peer.peerNamed(peer)})
}

// peerNamed returns the ID of the one peer that goes by an agent's name, and any
// other name as it is.
func (p *Peer) peerNamed(name string) string {
	var ids []string
	if first := p.keys.Load().first(); first != nil && first.Name == name {
		ids = append(ids, p.ID())
	}
	for _, n := range p.node.Neighbours() {
		if n.Agent == name {
			ids = append(ids, n.Peer)
		}
	}
	if len(ids) != 1 {
		return name
	}
	return ids[0]
}

// RecoverVoters replaces the voters, whose majority is gone for good, with this
// peer alone. Commits that this peer does not hold become void, so let it catch up
// with every survivor first. Every lease ends. founderKey is as for Appoint.
func (a *Agent) RecoverVoters(ctx context.Context, founderKey []byte) error {
	return change(ctx, a, func(p *Peer) error {
		founder, err := a.founder(founderKey)
		if err != nil {
			return err
		}
		if founder == nil {
			return ErrNoFounder
		}
		return p.order(ctx, &quorum.Call{Founder: founder})
	})
}
