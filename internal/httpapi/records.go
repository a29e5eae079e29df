package httpapi

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) recordRoutes() {
	post(a, "/api/records/approve", "Validate a record in a governed namespace", approve)
	post(a, "/api/records/withdraw", "End a record for good", withdraw)
	post(a, "/api/records/report", "Report a source's new revision, or close a source or a task", report)
	get(a, "/api/review", "List the records that are proposed or under review", review)
	get(a, "/api/reads", "List who read what, where reads are audited", reads)
}

// ApproveRequest is the body of POST /api/records/approve.
type ApproveRequest struct {
	Acting
	ID crdt.ID `json:"id"`
	crdt.Approval
}

func approve(ctx context.Context, as *peer.Agent, in *ApproveRequest) (crdt.Result, error) {
	return as.Approve(ctx, in.ID, in.Approval)
}

// WithdrawRequest is the body of POST /api/records/withdraw.
type WithdrawRequest struct {
	Acting
	ID     crdt.ID `json:"id"`
	Reason string  `json:"reason,omitempty"`
}

func withdraw(ctx context.Context, as *peer.Agent, in *WithdrawRequest) (crdt.Result, error) {
	return as.Withdraw(ctx, in.ID, in.Reason)
}

// ReportRequest is the body of POST /api/records/report.
type ReportRequest struct {
	Acting
	Namespace string `json:"namespace,omitempty" doc:"A namespace or a pattern; without it, every governed one where the agent has the right."`
	crdt.Report
}

func report(ctx context.Context, as *peer.Agent, in *ReportRequest) (peer.Reported, error) {
	return as.Report(ctx, in.Namespace, in.Report)
}

type reviewQuery struct {
	Namespace string `query:"namespace" doc:"A namespace or a pattern."`
	Owner     string `query:"owner" doc:"Only the records that this owner answers for."`
	Paging
}

func review(ctx context.Context, as *peer.Agent, in *reviewQuery) (peer.FactPage, error) {
	return as.Review(ctx, peer.ReviewQuery{Namespace: in.Namespace, Owner: in.Owner, Limit: in.Limit, Cursor: in.Cursor})
}

// ReasonHeader gives, percent-encoded, the reason for whatever a request reads.
const ReasonHeader = "Factmesh-Reason"

// reasoned returns r's context with that reason.
func reasoned(r *http.Request) (context.Context, error) {
	reason, err := url.PathUnescape(r.Header.Get(ReasonHeader))
	if err != nil {
		return nil, crdt.Invalid(ReasonHeader, "is not percent-encoded: write %%25 for a percent sign")
	}
	return peer.WithReason(r.Context(), reason)
}

type readQuery struct {
	Namespace string    `query:"namespace" required:"true"`
	Agent     string    `query:"agent" doc:"A reader's name or key."`
	Record    string    `query:"record" doc:"Only the reads that showed the record with this ID."`
	Since     time.Time `query:"since"`
	Paging
}

func reads(ctx context.Context, as *peer.Agent, in *readQuery) (peer.ReadPage, error) {
	q := peer.ReadQuery{Namespace: in.Namespace, Agent: in.Agent, Since: in.Since, Limit: in.Limit, Cursor: in.Cursor}
	if in.Record != "" && q.Record.UnmarshalText([]byte(in.Record)) != nil {
		return peer.ReadPage{}, crdt.Invalid("record", "is %q, which is not an ID", brief(in.Record))
	}
	return as.Reads(ctx, q)
}

// states reads a list with commas between, or the word all.
func states(text string) (list []crdt.State) {
	if text == "all" {
		return crdt.RecordStates()
	}
	if text != "" {
		for name := range strings.SplitSeq(text, ",") {
			list = append(list, crdt.State(name))
		}
	}
	return list
}
