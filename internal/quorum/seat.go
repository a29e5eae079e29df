package quorum

import (
	"bytes"
	"context"
	"errors"
	"math"

	"github.com/ipfs/go-datastore"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

// record is all that a voter keeps beside the log. It is one value, so its key
// cannot outlive its votes.
type record struct {
	Seed []byte `cbor:"1,keyasint"`
	Term uint64 `cbor:"2,keyasint,omitempty"`
	Vote uint64 `cbor:"3,keyasint,omitempty"`
	// Base is the step of the ledger that stands for the entries before Tail.
	Base delta.ID `cbor:"4,keyasint,omitzero"`
	// Tail begins with the term and index of the entry that it follows.
	Tail []entry `cbor:"5,keyasint,omitempty"`
}

type entry struct {
	_           struct{} `cbor:",toarray"`
	Term, Index uint64
	Type        raftpb.EntryType
	Data        []byte
}

// seat is a record as it last reached the disk.
type seat struct {
	record
	id *acl.Identity
	// restUntil is the tick before which a voter that failed is not started again.
	restUntil int
}

func decodeSeat(state []byte) (s *seat, err error) {
	s = new(seat)
	if err = wire.Unmarshal(state, &s.record); err == nil {
		s.id, err = acl.NewIdentity(bytes.NewReader(s.Seed))
	}
	return s, err
}

func (s *seat) is(v acl.Seat) bool { return v.Key == s.id.Key() }

// takeSeat gives up any seat for a new one, which has never voted.
func (n *Node) takeSeat() error {
	id, err := acl.NewIdentity(n.cfg.Random)
	if err != nil {
		return err
	}
	s := &seat{record: record{Seed: id.Seed()}, id: id}
	if err := n.cfg.Replica.SaveSeat(wire.Marshal(s.record)); err != nil {
		return err
	}
	n.seat, n.voter = s, nil
	return nil
}

// Reserve puts the seat that genesis names in the store of a network's first peer.
// The key must be kept nowhere else, so that no copy can start a second group.
func Reserve(ctx context.Context, store datastore.Datastore, key *acl.Identity) error {
	err := store.Put(ctx, replica.SeatKey, wire.Marshal(record{Seed: key.Seed()}))
	return errors.Join(err, store.Sync(ctx, replica.SeatKey))
}

// vacate destroys the seat. If the disk fails, the next round of work tries again.
func (n *Node) vacate() {
	if n.voter = nil; n.cfg.Replica.SaveSeat(nil) == nil {
		n.seat = nil
	}
}

// fits reports whether the log still has all that the record rests on.
func (s *seat) fits(r *replica.Replica) bool { return s.Base.IsZero() || r.Holds(s.Base) }

// storage returns the Raft log that the record and the ledger make together. The
// tip is taken as a follower takes a snapshot.
func (s *seat) storage(tip *acl.Step) *raft.MemoryStorage {
	// An empty store takes any snapshot, any state and the entries that follow.
	store := raft.NewMemoryStorage()
	_ = store.ApplySnapshot(&raftpb.Snapshot{
		Data:     tip.ID[:],
		Metadata: &raftpb.SnapshotMetadata{Term: new(tip.Term), Index: new(tip.Index), ConfState: confState(tip)},
	})
	state := &raftpb.HardState{Term: new(s.Term), Vote: new(s.Vote), Commit: new(tip.Index)}
	if tip.Term > s.Term {
		state.Term, state.Vote = new(tip.Term), nil
	}
	_ = store.SetHardState(state)
	follows := false
	for _, e := range s.Tail {
		if follows {
			_ = store.Append([]*raftpb.Entry{{Term: new(e.Term), Index: new(e.Index), Type: e.Type.Enum(), Data: e.Data}})
		}
		follows = follows || e.Index == tip.Index && e.Term == tip.Term
	}
	return store
}

func confState(step *acl.Step) *raftpb.ConfState {
	state := new(raftpb.ConfState)
	for _, v := range step.Voters {
		state.Voters = append(state.Voters, raftID(v.Key))
	}
	return state
}

// save puts on disk what store holds beyond the tip of the ledger.
func (s *seat) save(r *replica.Replica, store *raft.MemoryStorage) error {
	// A MemoryStorage fails only outside its bounds.
	state, _, _ := store.InitialState()
	first, _ := store.FirstIndex()
	last, _ := store.LastIndex()
	tip := r.Tip()
	next := record{Seed: s.Seed, Term: state.GetTerm(), Vote: state.GetVote(), Base: s.Base}
	from := first - 1
	if tip != nil {
		next.Base, from = tip.ID, max(from, tip.Index)
	}
	if from < last {
		term, _ := store.Term(from)
		entries, _ := store.Entries(from+1, last+1, math.MaxUint64)
		next.Tail = append(next.Tail, entry{Term: term, Index: from})
		for _, e := range entries {
			next.Tail = append(next.Tail, entry{Term: e.GetTerm(), Index: e.GetIndex(), Type: e.GetType(), Data: e.GetData()})
		}
	}
	if err := r.SaveSeat(wire.Marshal(next)); err != nil {
		return err
	}
	s.record = next
	return nil
}
