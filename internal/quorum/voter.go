package quorum

import (
	"errors"
	"io"
	"log"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
)

const (
	// electionTicks is the silence after which a leader is given up. Each voter
	// then stands staggerTicks after the one before it. The library would draw
	// that pause from a source that cannot be seeded.
	electionTicks = 10
	staggerTicks  = 2
	// keptEntries is how many applied entries stay in memory, at least, for
	// followers that are a little behind. The others are sent to the log.
	keptEntries = 32
	// inflightMessages is how far the leader runs ahead of a follower, and
	// parkedMessages how many may wait there for deltas. Raft sends again.
	inflightMessages = 128
	parkedMessages   = 4 * inflightMessages
)

var errNotStored = errors.New("a delta could not be stored")

// quiet drops the library's commentary. It still panics where it must.
var quiet = &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}

// voter drives Raft. It can be dropped at any moment, as in a crash, and made
// again from the seat and the ledger.
type voter struct {
	*Node
	raft  *raft.RawNode
	store *raft.MemoryStorage
	// peers names every voter that it has known of.
	peers   map[uint64]string
	applied uint64
	// last is the latest commit applied. It is in the log or on its way there.
	last delta.ID
	// unstored are the applied commits that the log may still lack.
	unstored []delta.Verified
	// saved is false until it has written its seat, which an earlier failure may
	// have left in doubt.
	saved   bool
	silence int
	parked  []*raftpb.Message
	// requests wait for a reign, and are dropped if this round of work ends in none.
	requests []*message
	reign    *reign
}

func newVoter(n *Node, tip *acl.Step) *voter {
	v := &voter{Node: n, store: n.seat.storage(tip), peers: map[uint64]string{}, applied: tip.Index, last: tip.ID}
	// NewRawNode panics at a bad Config, and returns no error.
	v.raft, _ = raft.NewRawNode(&raft.Config{
		ID: raftID(n.seat.id.Key()), Storage: v.store, Applied: tip.Index, Logger: quiet,
		ElectionTick: electionTicks, HeartbeatTick: 1, MaxSizePerMsg: limits.ReplyBytes, MaxInflightMsgs: inflightMessages,
		CheckQuorum: true, PreVote: true, StepDownOnRemoval: true, DisableProposalForwarding: true,
	})
	v.meet(tip)
	return v
}

func (v *voter) tip() *acl.Step { return v.cfg.Replica.Tip() }

func (v *voter) meet(step *acl.Step) {
	for _, s := range step.Voters {
		v.peers[raftID(s.Key)] = s.Peer
	}
}

// overtaken reports whether the ledger has moved on without Raft, and for good:
// past a leader, or past a follower that is about to stand.
func (v *voter) overtaken(tip *acl.Step) bool {
	if v.reign != nil {
		return tip.ID != v.last
	}
	return v.silence >= electionTicks-1 && tip.Index > v.applied
}

func (v *voter) receive(m *message) {
	if m.Raft == nil {
		v.requests = append(v.requests, m)
		return
	}
	msg := new(raftpb.Message)
	v.meet(v.tip())
	status := v.raft.BasicStatus()
	if proto.Unmarshal(m.Raft, msg) != nil || msg.GetTo() != status.ID || v.peers[msg.GetFrom()] != m.from {
		return
	}
	if last, _ := v.store.LastIndex(); msg.GetType() == raftpb.MsgHeartbeat && msg.GetCommit() > last {
		v.cfg.Logger.Error("this voter has forgotten entries that it had confirmed, as an old copy of a directory would, and gives up its seat")
		v.vacate()
		return
	}
	offer := &replica.Offer{From: m.from}
	for _, raw := range m.Deltas {
		if d, err := v.cfg.Replica.Inspect(raw); err == nil || errors.Is(err, replica.ErrUnknown) {
			offer.Deltas = append(offer.Deltas, d)
		}
	}
	if len(offer.Deltas) > 0 {
		v.cfg.Commit(offer, false)
	}
	switch kind := msg.GetType(); {
	case (kind == raftpb.MsgApp || kind == raftpb.MsgSnap || kind == raftpb.MsgHeartbeat) && msg.GetTerm() >= status.GetTerm():
		v.silence = 0
	case kind == raftpb.MsgVote:
		v.silence = min(v.silence, electionTicks) // Let that election end first.
	}
	if kind := msg.GetType(); kind != raftpb.MsgApp && kind != raftpb.MsgSnap {
		v.step(msg)
		return
	}
	// A leader's entries stay in order, or Raft would take a wait for a gap.
	v.parked = slices.DeleteFunc(v.parked, func(p *raftpb.Message) bool { return p.GetTerm() != msg.GetTerm() })
	v.parked = append(v.parked[max(0, len(v.parked)+1-parkedMessages):], msg)
}

// step gives Raft a message, unless the log lacks what it rests on. So a majority
// holds a write, with all its ancestors, before that is committed.
func (v *voter) step(m *raftpb.Message) bool {
	r := v.cfg.Replica
	if id := m.GetSnapshot().GetData(); m.GetType() == raftpb.MsgSnap && (len(id) != len(delta.ID{}) || !r.Holds(delta.ID(id))) {
		return false
	}
	for _, e := range m.GetEntries() {
		raw, _, err := unpack(e)
		if err != nil {
			return false
		}
		if raw == nil {
			continue
		}
		commit, err := delta.Decode(raw)
		if err != nil || slices.ContainsFunc(commit.Parents, func(id delta.ID) bool { return !r.HoldsWhole(id) }) {
			return false
		}
	}
	_ = v.raft.Step(m) // It refuses only what a stranger to the group sent.
	return true
}

// unpack returns the commit in an entry, if any, and its change of voters.
func unpack(e *raftpb.Entry) (commit []byte, change *raftpb.ConfChange, err error) {
	if e.GetType() == raftpb.EntryNormal {
		if len(e.GetData()) > 0 {
			commit = e.GetData()
		}
		return commit, nil, nil
	}
	change = new(raftpb.ConfChange)
	err = proto.Unmarshal(e.GetData(), change)
	return change.GetContext(), change, err
}

func (v *voter) leads() bool { return v.raft.BasicStatus().RaftState == raft.StateLeader }

// work runs Raft until it has nothing to do. After an error the voter must go.
func (v *voter) work(tick bool) error {
	for len(v.parked) > 0 && v.step(v.parked[0]) {
		v.parked = v.parked[1:]
	}
	v.keepTime(tick)
	for {
		for v.raft.HasReady() {
			if err := v.ready(v.raft.Ready()); err != nil {
				return err
			}
		}
		if err := v.lead(); err != nil || !v.raft.HasReady() {
			return err
		}
	}
}

func (v *voter) keepTime(tick bool) {
	tip := v.tip()
	switch {
	case v.leads():
		if v.silence = 0; tick {
			v.raft.Tick()
		}
	case len(tip.Voters) == 1:
		// An election costs an fsync, which a run with nothing to order is spared.
		if len(v.requests) > 0 || !v.seat.is(*tip.By) || tick && len(v.cfg.Replica.Leases("")) > 0 {
			_ = v.raft.Campaign() // It does nothing where it may not.
		}
	case tick:
		if v.silence++; v.silence == electionTicks {
			_ = v.raft.ForgetLeader()
		}
		if v.silence > electionTicks+staggerTicks*slices.IndexFunc(tip.Voters, v.seat.is) {
			_, v.silence = v.raft.Campaign(), 0
		}
	}
}

func (v *voter) ready(rd raft.Ready) error {
	// A leader may send before it has synced, so that the disks work together.
	// Its term and vote are on disk since it stood.
	early := v.saved && v.leads() && rd.SoftState == nil
	if early {
		v.transmit(rd.Messages)
	}
	if err := v.persist(&rd); err != nil {
		return err
	}
	if !early {
		v.transmit(rd.Messages)
	}
	if err := v.apply(rd.CommittedEntries); err != nil {
		return err
	}
	if v.reign != nil {
		v.reign.confirmed = append(v.reign.confirmed, rd.ReadStates...)
	}
	v.raft.Advance(rd)
	return nil
}

func (v *voter) transmit(messages []*raftpb.Message) {
	for _, m := range messages {
		out := &message{}
		out.Raft, _ = proto.Marshal(m) // The library's own messages encode.
		if n := len(m.GetEntries()); v.reign != nil && n > 0 && m.GetEntries()[n-1].GetIndex() > v.applied {
			out.Deltas = v.reign.luggage()
		}
		v.send(v.peers[m.GetTo()], out)
		if m.GetType() == raftpb.MsgSnap {
			v.raft.ReportSnapshot(m.GetTo(), raft.SnapshotFinish) // If it is lost, the next probe shows that.
		}
	}
}

func (v *voter) persist(rd *raft.Ready) error {
	if v.reign != nil && len(rd.Entries) > 0 {
		if err := v.keep(v.reign.accepted); err != nil {
			return err
		}
	}
	// What Raft hands out always fits its own store.
	if !raft.IsEmptySnap(rd.Snapshot) {
		_ = v.store.ApplySnapshot(rd.Snapshot)
		v.applied, v.last = rd.Snapshot.GetMetadata().GetIndex(), delta.ID(rd.Snapshot.GetData())
	}
	if !raft.IsEmptyHardState(rd.HardState) {
		_ = v.store.SetHardState(rd.HardState)
	}
	_ = v.store.Append(rd.Entries)
	if v.saved && !rd.MustSync {
		return nil
	}
	v.saved = true
	return v.seat.save(v.cfg.Replica, v.store)
}

// keep returns once deltas are in the log.
func (v *voter) keep(deltas []delta.Verified) error {
	if len(deltas) == 0 {
		return nil
	}
	offer := &replica.Offer{Deltas: deltas}
	if v.cfg.Commit(offer, true); offer.Err != nil {
		return offer.Err
	}
	if slices.ContainsFunc(deltas, func(d delta.Verified) bool { return !v.cfg.Replica.Holds(d.Delta().ID) }) {
		return errNotStored
	}
	return nil
}

// apply releases the commits that Raft has decided. Until then they exist in no
// log, so a commit that any peer holds is final.
func (v *voter) apply(entries []*raftpb.Entry) error {
	r := v.cfg.Replica
	var fresh []delta.Verified
	for _, e := range entries {
		v.applied = e.GetIndex()
		raw, change, err := unpack(e)
		if err != nil {
			return err
		}
		if change != nil {
			v.raft.ApplyConfChange(change)
		}
		if raw == nil {
			continue
		}
		d, err := delta.Decode(raw)
		if err != nil {
			return err
		}
		if v.last = d.ID; r.Holds(d.ID) {
			continue
		}
		commit, err := v.verify(raw)
		if err != nil {
			return err
		}
		fresh = append(fresh, commit)
	}
	defer v.compact()
	if len(fresh) == 0 {
		return nil
	}
	v.unstored = slices.DeleteFunc(append(v.unstored, fresh...), func(d delta.Verified) bool { return r.Holds(d.Delta().ID) })
	if v.reign != nil {
		return v.publish()
	}
	v.cfg.Commit(&replica.Offer{Deltas: fresh}, false)
	return nil
}

// verify spares a leader the check of its own signature.
func (v *voter) verify(raw []byte) (delta.Verified, error) {
	if v.reign != nil && v.reign.commit != nil && slices.Equal(raw, v.reign.commit.Delta().Bytes()) {
		return *v.reign.commit, nil
	}
	return v.cfg.Replica.Verify(raw)
}

// compact lets the tip of the ledger stand for the entries up to it.
func (v *voter) compact() {
	first, _ := v.store.FirstIndex()
	if tip := v.tip(); tip.Index <= v.applied && tip.Index >= first+2*keptEntries {
		// Both are within the store's bounds.
		_, _ = v.store.CreateSnapshot(tip.Index, confState(tip), tip.ID[:])
		_ = v.store.Compact(tip.Index - keptEntries)
	}
}
