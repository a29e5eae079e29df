package httpapi

import (
	"context"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) memoryRoutes() {
	post(a, "/api/memory/store", "Remember something", a.storeMemory)
	post(a, "/api/memory/retrieve", "Recall the memories that best answer a query", a.retrieveMemories)
	get(a, "/api/memory", "Read one memory", a.getMemory)
	post(a, "/api/memory/forget", "Delete one memory", a.forgetMemory)
	post(a, "/api/memory/consolidate", "Promote, prune, merge and find patterns", a.consolidate)
	post(a, "/api/memory/feedback", "Report how a task went, and what it used", a.reportOutcome)
	post(a, "/api/memory/transfer", "Hand on an agent's memories of a topic", a.transferMemories)
}

// StoreRequest is the body of POST /api/memory/store.
type StoreRequest struct {
	Acting
	memory.Note
}

func (a *api) storeMemory(ctx context.Context, as *peer.Agent, in *StoreRequest) (memory.Stored, error) {
	return a.bank.Store(ctx, as, in.Note)
}

// RetrieveRequest is the body of POST /api/memory/retrieve.
type RetrieveRequest struct {
	Acting
	memory.Query
}

func (a *api) retrieveMemories(ctx context.Context, as *peer.Agent, in *RetrieveRequest) (memory.Recollection, error) {
	return a.bank.Retrieve(ctx, as, in.Query)
}

type memoryQuery struct {
	ID string `query:"id" required:"true"`
}

func (a *api) getMemory(ctx context.Context, as *peer.Agent, in *memoryQuery) (memory.Memory, error) {
	return a.bank.Get(ctx, as, in.ID)
}

// ForgetRequest is the body of POST /api/memory/forget.
type ForgetRequest struct {
	Acting
	ID string `json:"id" minLength:"1"`
}

func (a *api) forgetMemory(ctx context.Context, as *peer.Agent, in *ForgetRequest) (memory.Memory, error) {
	return a.bank.Forget(ctx, as, in.ID)
}

// ConsolidateRequest is the body of POST /api/memory/consolidate.
type ConsolidateRequest struct {
	Acting
	memory.Consolidation
}

func (a *api) consolidate(ctx context.Context, as *peer.Agent, in *ConsolidateRequest) (memory.Report, error) {
	return a.bank.Consolidate(ctx, as, in.Consolidation)
}

// OutcomeRequest is the body of POST /api/memory/feedback.
type OutcomeRequest struct {
	Acting
	memory.Outcome
	// Success takes the place of Outcome's, so that leaving it out is no failure.
	Success *bool `json:"success" nullable:"false"`
}

// OutcomeReply has the record of each memory that was used.
type OutcomeReply struct {
	Memories []memory.Rated `json:"memories"`
}

func (a *api) reportOutcome(ctx context.Context, as *peer.Agent, in *OutcomeRequest) (out OutcomeReply, err error) {
	if in.Success == nil {
		return out, crdt.Invalid("success", "is needed, as true or false")
	}
	in.Outcome.Success = *in.Success
	out.Memories, err = a.bank.Feedback(ctx, as, in.Outcome)
	return out, err
}

// TransferRequest is the body of POST /api/memory/transfer.
type TransferRequest struct {
	Acting
	memory.Transfer
}

// TransferReply has the copies that were made.
type TransferReply struct {
	Memories []memory.Memory `json:"memories"`
}

func (a *api) transferMemories(ctx context.Context, as *peer.Agent, in *TransferRequest) (out TransferReply, err error) {
	out.Memories, err = a.bank.Transfer(ctx, as, in.Transfer)
	return out, err
}
