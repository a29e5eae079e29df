package quorum

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

// reign is what a leader knows, from when it has applied all that came before it.
// It has one commit in flight at a time, so it always decides on the folded
// state, and whatever arrives meanwhile shares the next.
type reign struct {
	term uint64
	recent
	waiting []*proposal

	// commit is in flight, with what it accepts.
	commit   *delta.Verified
	accepted []delta.Verified
	// previous is the commit before it, if it is of this reign.
	previous *delta.Verified

	// asks wait for a majority to confirm the reign, in rounds.
	asks      map[uint64][]*message
	rounds    uint64
	confirmed []raft.ReadState

	timers map[uint64]timer
}

type proposal struct {
	*message
	delta.Verified
	since int
}

// timer is when a lease runs out, unless it has been renewed after since.
type timer struct {
	since *acl.Step
	due   int
}

// recent says at which step each slot was last written. It is kept in memory only,
// and not for ever: a proposal from before the horizon is refused, as if all had
// been written then.
type recent struct {
	horizon, middle uint64
	older, newer    map[acl.Blind]uint64
}

func (r *recent) last(b acl.Blind) uint64 { return max(r.older[b], r.newer[b], r.horizon) }

func (r *recent) has(b acl.Blind) bool { return r.older[b]|r.newer[b] != 0 }

// age forgets the older half if it is time. No commit may be in flight.
func (r *recent) age(now uint64) {
	if len(r.newer) >= limits.RecentSlots {
		*r = recent{r.middle, now, r.newer, map[acl.Blind]uint64{}}
	}
}

// lead does a leader's work, if this voter is one.
func (v *voter) lead() error {
	status := v.raft.BasicStatus()
	requests := v.requests
	if v.requests = nil; v.reign != nil && (!v.leads() || v.reign.term != status.GetTerm()) {
		v.reign = nil
	}
	last, _ := v.store.LastIndex()
	idle := v.applied == last
	if v.reign == nil {
		if !v.leads() || !idle {
			return nil
		}
		if err := v.keep(v.unstored); err != nil {
			return err
		}
		tip := v.tip()
		if tip.ID != v.last {
			return errors.New("the ledger has moved on under another leader")
		}
		v.reign = &reign{term: status.GetTerm(), asks: map[uint64][]*message{}}
		v.reign.recent = recent{horizon: tip.Seq, middle: tip.Seq, newer: map[acl.Blind]uint64{}}
	}
	v.hear(requests)
	v.tell()
	if !idle {
		return nil
	}
	return v.decide(last + 1)
}

func (v *voter) hear(requests []*message) {
	g := v.reign
	var asks []*message
	size := 0
	for _, p := range g.waiting {
		size += len(p.Propose.Delta)
	}
	for _, m := range requests {
		if m.Ask != 0 {
			asks = append(asks, m)
		}
		if m.Propose == nil || size > limits.ProposalBytes {
			continue
		}
		if m.verified == nil {
			d, err := v.cfg.Replica.Verify(m.Propose.Delta)
			if err != nil {
				v.cfg.Replica.Drop(err)
				continue
			}
			m.verified = &d
		}
		g.waiting, size = append(g.waiting, &proposal{m, *m.verified, v.ticks}), size+len(m.Propose.Delta)
	}
	if len(asks) > 0 {
		g.rounds++
		g.asks[g.rounds] = asks
		v.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, g.rounds))
	}
}

// tell answers the asks that a majority has confirmed. Whatever was committed
// when they came has been applied, and so is in the ledger.
func (v *voter) tell() {
	g := v.reign
	for _, state := range g.confirmed {
		round := binary.BigEndian.Uint64(state.RequestCtx)
		for _, m := range g.asks[round] {
			v.send(m.from, &message{Told: &told{m.Ask, v.last}})
		}
		delete(g.asks, round)
	}
	g.confirmed = nil
}

// decide signs the commit that is to have the given index, if one is called for.
func (v *voter) decide(index uint64) error {
	g, tip := v.reign, v.tip()
	if tip.ID != v.last {
		return nil // attend will end the reign.
	}
	g.previous, g.commit, g.accepted = cmp.Or(g.commit, g.previous), nil, nil
	g.age(tip.Seq)
	voters := tip.Voters
	g.waiting = slices.DeleteFunc(g.waiting, func(p *proposal) bool {
		after, wait := v.judge(p, tip)
		if after != nil {
			if g.accepted = append(g.accepted, p.Verified); len(after) != len(tip.Voters) {
				voters = after
			}
		}
		return !wait || v.ticks-p.since > retryTicks // Its writer has sent it again.
	})
	content := acl.Commit{Term: g.term, Index: index, Expired: v.expired()}
	// A new leader makes itself known by a commit. One that is elected over and
	// over makes one too, to keep its seat small.
	if len(g.accepted)+len(content.Expired) == 0 && v.seat.is(*tip.By) && index-tip.Index <= keptEntries {
		return nil
	}
	h := delta.Header{
		Network: v.cfg.Replica.Network(), Grant: tip.Voters[slices.IndexFunc(tip.Voters, v.seat.is)].Grant,
		Parents: []delta.ID{tip.ID}, Stamp: hlc.At(v.cfg.Now()),
	}
	for _, d := range g.accepted {
		h.Parents = append(h.Parents, d.Delta().ID)
	}
	slices.SortFunc(h.Parents, delta.ID.Compare)
	commit, err := v.seat.id.Sign(h, []delta.Op{content.Op(tip.ID)})
	if err != nil {
		return err
	}
	g.commit = &commit
	if change := confChange(tip.Voters, voters); change != nil {
		change.Context = commit.Delta().Bytes()
		return v.raft.ProposeConfChange(change)
	}
	return v.raft.Propose(commit.Delta().Bytes())
}

// confChange returns the step between two lists that differ by one voter at most.
func confChange(before, after []acl.Seat) *raftpb.ConfChange {
	if len(after) > len(before) {
		return &raftpb.ConfChange{Type: raftpb.ConfChangeAddNode.Enum(), NodeId: new(raftID(after[len(before)].Key))}
	}
	for _, s := range before {
		if !slices.Contains(after, s) {
			return &raftpb.ConfChange{Type: raftpb.ConfChangeRemoveNode.Enum(), NodeId: new(raftID(s.Key))}
		}
	}
	return nil
}

// judge accepts a proposal for the next commit, and returns the voters after it;
// or refuses it; or says that it has to wait.
//
// A refusal is final. Only the voter that signed a proposal's base ever judges
// it, since the horizon of any other is later, and that voter remembers each delta
// that it has judged.
func (v *voter) judge(p *proposal, tip *acl.Step) (after []acl.Seat, wait bool) {
	g, r, d := v.reign, v.cfg.Replica, p.Delta()
	if r.Committed(d.ID) {
		return nil, false
	}
	self := acl.Blind(d.ID[:])
	touches := append(slices.Clip(p.Propose.Touches), self)
	written := uint64(0)
	for _, b := range touches {
		written = max(written, g.last(b))
	}
	after, err := r.Judge(d, p.Propose)
	if written > tip.Seq || len(g.accepted) == limits.Parents-1 || errors.Is(err, replica.ErrEarly) {
		return nil, true
	}
	if err == nil && len(after) != len(tip.Voters) {
		err = v.viable(after)
	}
	no := &refusal{Delta: d.ID, Tip: tip.ID}
	switch base := r.Step(p.Propose.Base); {
	case base == nil || written > base.Seq || !v.seat.is(*base.By):
	case r.Holds(d.ID): // It is void, and any member could send it with another precondition.
	case err == nil && !g.has(self):
		for _, b := range touches {
			g.newer[b] = tip.Seq + 1
		}
		return after, false
	case err != nil && base == tip:
		no.Reason = err.Error() // The writer could not find it out for itself.
	}
	g.newer[self] = tip.Seq
	v.send(p.from, &message{Refusal: no})
	return nil, false
}

// viable refuses a change that would leave the group unable to go on.
func (v *voter) viable(voters []acl.Seat) error {
	away := slices.DeleteFunc(slices.Clone(voters), func(s acl.Seat) bool { return v.reaches(s.Peer) })
	if 2*len(away) >= len(voters) {
		return fmt.Errorf("the leader would reach only %d of %d voters, and not %s: bring that one back, or remove it first",
			len(voters)-len(away), len(voters), away[0].Peer)
	}
	return nil
}

// expired returns the leases that have run out. A new leader cannot tell how long
// another's have run, and gives them their whole time again.
func (v *voter) expired() (tokens []uint64) {
	timers := map[uint64]timer{}
	for _, l := range v.cfg.Replica.Leases("") {
		if l.Since == nil {
			continue
		}
		t := v.reign.timers[l.Token]
		if t.since != l.Since {
			left := l.TTL
			if v.reign.timers == nil && v.seat.is(*l.Since.By) {
				left = min(left, l.Since.Stamp.Time().Add(l.TTL).Sub(v.cfg.Now()))
			}
			t = timer{l.Since, v.ticks + ticksIn(left)}
		}
		if timers[l.Token] = t; v.ticks > t.due {
			tokens = append(tokens, l.Token)
		}
	}
	v.reign.timers = timers
	return tokens
}

// luggage returns the deltas that travel with the commit in flight. With the commit
// before among them, a follower that is behind stores several rounds at once. Any
// that do not fit reach the followers as other deltas do.
func (g *reign) luggage() (raws [][]byte) {
	if g.previous != nil {
		raws = append(raws, g.previous.Delta().Bytes())
	}
	size := 0
	for _, d := range g.accepted {
		if size += len(d.Delta().Bytes()); size <= limits.DeltaBytes {
			raws = append(raws, d.Delta().Bytes())
		}
	}
	return raws
}

// publish stores the leader's decided commit, and gossips it with what it commits
// if any neighbour does not have them by Raft.
func (v *voter) publish() error {
	decided := slices.Concat(v.reign.accepted, v.unstored)
	before := v.tip()
	if err := v.keep(v.unstored); err != nil {
		return err
	}
	tip := v.tip()
	v.meet(tip)
	if slices.ContainsFunc(v.cfg.Links.Linked(), func(peer string) bool {
		return len(before.Voters) != len(tip.Voters) || !slices.ContainsFunc(tip.Voters, func(s acl.Seat) bool { return s.Peer == peer })
	}) {
		deltas := make([]*delta.Delta, len(decided))
		for i, d := range decided {
			deltas[i] = d.Delta()
		}
		v.cfg.Links.Spread(deltas)
	}
	return nil
}
