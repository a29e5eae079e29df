package httpapi

import (
	"context"
	"encoding/json"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// DefaultLeaseTime is how long a lease lasts unless told otherwise.
const DefaultLeaseTime = 30 * time.Second

func (a *api) consistencyRoutes() {
	get(a, "/api/voters", "List the peers that order optimistic and locked namespaces", listVoters)
	post(a, "/api/voters", "Add a voter", changeVoters((*peer.Agent).AddVoter))
	post(a, "/api/voters/remove", "Remove a voter", changeVoters((*peer.Agent).RemoveVoter))
	post(a, "/api/voters/recover", "Replace voters whose majority is gone for good with this peer", recoverVoters)
	post(a, "/api/leases", "Take a lease on a locked namespace, or on a subject in it", a.lock)
	post(a, "/api/leases/renew", "Make a lease last longer", renewLease)
	post(a, "/api/leases/release", "End a lease", releaseLease)
}

// VoterList is all the voters.
type VoterList struct {
	Voters []peer.Voter `json:"voters"`
}

func listVoters(ctx context.Context, as *peer.Agent, _ *none) (out VoterList, err error) {
	out.Voters, err = as.Voters(ctx)
	return out, err
}

// VoterRequest adds or removes a voter.
type VoterRequest struct {
	Acting
	Peer string `json:"peer" minLength:"1" doc:"A peer's ID, or the agent that a linked peer goes by."`
}

func changeVoters(change func(*peer.Agent, context.Context, string) error) action[VoterRequest, VoterList] {
	return func(ctx context.Context, as *peer.Agent, in *VoterRequest) (VoterList, error) {
		if err := change(as, ctx, in.Peer); err != nil {
			return VoterList{}, err
		}
		return listVoters(ctx, as, nil)
	}
}

// RecoverRequest is the body of POST /api/voters/recover.
type RecoverRequest struct {
	Acting
	FounderKey json.RawMessage `json:"founder_key,omitempty" doc:"As for appointing an admin."`
}

func recoverVoters(ctx context.Context, as *peer.Agent, in *RecoverRequest) (VoterList, error) {
	if err := as.RecoverVoters(ctx, (&AdminRequest{FounderKey: in.FounderKey}).key()); err != nil {
		return VoterList{}, err
	}
	return listVoters(ctx, as, nil)
}

// Leased is part of the body or the query of a call that a lease can hold up.
type Leased struct {
	Lease uint64 `json:"lease,omitempty" query:"lease" doc:"In a locked namespace: the token of the lease to act under."`
}

// LockRequest is the body of POST /api/leases.
type LockRequest struct {
	Acting
	Namespace string    `json:"namespace" minLength:"1"`
	Subject   string    `json:"subject,omitempty" doc:"Without it, the lease is on the whole namespace."`
	TTL       *Duration `json:"ttl,omitempty" doc:"How long it lasts unless it is renewed; 30s if left out."`
	Wait      *Duration `json:"wait,omitempty" doc:"How long to wait for it; 30s if left out."`
}

// LeaseRequest names a lease, and is what taking one returns.
type LeaseRequest struct {
	Acting
	Namespace string `json:"namespace" minLength:"1"`
	Token     uint64 `json:"token" doc:"Greater than that of every earlier lease on the same thing."`
}

func (a *api) lock(ctx context.Context, as *peer.Agent, in *LockRequest) (LeaseRequest, error) {
	wait := in.Wait.or(limits.LeaseWait)
	if wait <= 0 || wait > limits.LeaseTime {
		return LeaseRequest{}, crdt.Invalid("wait", "is %v, and must be above 0 and at most %v", wait, limits.LeaseTime)
	}
	ctx, detach := a.untilStop(ctx)
	defer detach()
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	lease, err := as.Lock(ctx, in.Namespace, in.Subject, in.TTL.or(DefaultLeaseTime))
	if err != nil {
		return LeaseRequest{}, err
	}
	return LeaseRequest{Namespace: lease.Namespace, Token: lease.Token}, nil
}

// RenewRequest is the body of POST /api/leases/renew.
type RenewRequest struct {
	LeaseRequest
	TTL *Duration `json:"ttl,omitempty" doc:"How long it lasts from now; 30s if left out."`
}

func renewLease(ctx context.Context, as *peer.Agent, in *RenewRequest) (none, error) {
	return none{}, as.Lease(in.Namespace, in.Token).Renew(ctx, in.TTL.or(DefaultLeaseTime))
}

func releaseLease(ctx context.Context, as *peer.Agent, in *LeaseRequest) (none, error) {
	return none{}, as.Lease(in.Namespace, in.Token).Release(ctx)
}
