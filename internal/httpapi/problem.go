package httpapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

// Refusals that only HTTP has.
var (
	errNoToken  = errors.New("no token: send the header `Authorization: Bearer TOKEN`, with the one in api.json or from `peerd agent token NAME`")
	errOrigin   = errors.New("a web page from another origin may not use this API")
	errNoRoute  = errors.New("no such route")
	errMethod   = errors.New("the route does not take this method")
	errSlow     = errors.New("the body did not arrive in time, and nothing was written")
	errStreams  = errors.New("too many watches are open on this peer: close some, or use one with a wider pattern")
	errBodySize = error(&crdt.FieldError{Field: "body", Problem: "is past the limit of " + mebibytes(limits.RequestBytes) + ": send it in parts", TooLarge: true})
)

// Codes that the command line acts on.
const (
	// CodeClosed says that the peer is stopping, and the request can be sent again.
	CodeClosed    = "closed"
	CodeDenied    = "denied"
	CodeNoAddress = "no_address"
)

// kinds gives each error its status and code; the first match counts. Programs
// depend on the codes, which docs/http.md lists.
var kinds = []struct {
	is     error
	status int
	code   string
}{
	{errNotReplicated, http.StatusGatewayTimeout, "not_replicated"},
	{peer.ErrUnknownOutcome, http.StatusGatewayTimeout, "unknown_outcome"},
	{errNoToken, http.StatusUnauthorized, "unauthenticated"},
	{peer.ErrToken, http.StatusUnauthorized, "unauthenticated"},
	{errOrigin, http.StatusForbidden, "cross_origin"},
	{acl.ErrRemoved, http.StatusForbidden, "removed"},
	{acl.ErrOwned, http.StatusForbidden, "owned"},
	{acl.ErrAppendOnly, http.StatusForbidden, "append_only"},
	{crdt.ErrOwnProposal, http.StatusForbidden, "own_proposal"},
	{acl.ErrDenied, http.StatusForbidden, CodeDenied},
	{peer.ErrNoFounder, http.StatusForbidden, "no_founder"},
	{errNoRoute, http.StatusNotFound, "no_route"},
	{peer.ErrNoAgent, http.StatusNotFound, "no_agent"},
	{acl.ErrUnknownAgent, http.StatusNotFound, "unknown_agent"},
	{memory.ErrNotFound, http.StatusNotFound, "no_memory"},
	{errMethod, http.StatusMethodNotAllowed, "wrong_method"},
	{errSlow, http.StatusRequestTimeout, "too_slow"},
	{crdt.ErrStale, http.StatusConflict, "stale_version"},
	{crdt.ErrChanged, http.StatusConflict, "changed"},
	{crdt.ErrState, http.StatusConflict, "wrong_state"},
	{acl.ErrLeaseLost, http.StatusConflict, "lease_lost"},
	{peer.ErrNoAddress, http.StatusConflict, CodeNoAddress},
	{peer.ErrCursor, http.StatusGone, "cursor_lost"},
	{crdt.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{crdt.ErrCredential, http.StatusUnprocessableEntity, "credential"},
	{crdt.ErrInvalid, http.StatusUnprocessableEntity, "invalid"},
	{acl.ErrTicket, http.StatusUnprocessableEntity, "bad_ticket"},
	{peer.ErrOtherNetwork, http.StatusUnprocessableEntity, "bad_ticket"},
	{errStreams, http.StatusTooManyRequests, "too_many_watches"},
	{peer.ErrUnreachable, http.StatusServiceUnavailable, "unreachable"},
	{peer.ErrIncomplete, http.StatusServiceUnavailable, "incomplete"},
	{peer.ErrNotCaughtUp, http.StatusServiceUnavailable, "not_caught_up"},
	{peer.ErrClosed, http.StatusServiceUnavailable, CodeClosed},
	{peer.ErrNoQuorum, http.StatusServiceUnavailable, "no_quorum"},
	{acl.ErrLeased, http.StatusLocked, "leased"},
	{context.Canceled, http.StatusServiceUnavailable, "cancelled"},
	{peer.ErrDiskFull, http.StatusInsufficientStorage, "disk_full"},
}

// Problem is the body of every error, as in RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code" doc:"The kind of error, for programs. It does not change between releases."`
	Detail string `json:"detail" doc:"The cause and the way out, for people."`

	Field   string       `json:"field,omitempty" doc:"With invalid and too_large: the field at fault."`
	Index   *int         `json:"index,omitempty" doc:"In a batch of several: the operation at fault."`
	Version crdt.Version `json:"version,omitempty" doc:"With stale_version: the slot's version now."`
	Current *crdt.Claim  `json:"current,omitempty" doc:"With stale_version: the claim that stands, if any."`
	ID      crdt.ID      `json:"id,omitzero" doc:"With not_replicated: the write, which is on this peer's disk."`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus makes a Problem a huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType makes it a huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return "application/problem+json" }

func newProblem(err error) *Problem {
	p := &Problem{Status: http.StatusInternalServerError, Code: "internal", Detail: err.Error()}
	for _, kind := range kinds {
		if errors.Is(err, kind.is) {
			p.Status, p.Code = kind.status, kind.code
			break
		}
	}
	p.Title = http.StatusText(p.Status)
	if bad, ok := errors.AsType[*crdt.FieldError](err); ok {
		p.Field = bad.Field
	}
	if batch, ok := errors.AsType[*crdt.BatchError](err); ok {
		p.Index = &batch.Index
	}
	if stale, ok := errors.AsType[*crdt.StaleError](err); ok {
		p.Version, p.Current = stale.Version, stale.Current
	}
	if late, ok := errors.AsType[*notReplicated](err); ok {
		p.ID = late.id
	}
	return p
}

// problem is newProblem, and tells the operator of what is not the client's doing.
func (a *api) problem(err error) *Problem {
	p := newProblem(err)
	if p.Status == http.StatusInternalServerError || p.Status == http.StatusInsufficientStorage {
		a.logger.Error("a request failed", "error", err)
	}
	return p
}

// refuse answers with a problem, outside huma.
func (a *api) refuse(w http.ResponseWriter, err error) {
	p := a.problem(err)
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = encode(w, p) // The client has gone.
}

// restate turns huma's own refusals, which are all of parameters, into problems.
func restate(_ huma.Context, _ string, body any) (any, error) {
	refusal, ok := body.(*huma.ErrorModel)
	if !ok || len(refusal.Errors) == 0 {
		return body, nil
	}
	first := slices.MinFunc(refusal.Errors, func(a, b *huma.ErrorDetail) int { return strings.Compare(a.Location, b.Location) })
	_, name, _ := strings.Cut(first.Location, ".")
	return newProblem(crdt.Invalid(brief(name), "is refused: %s", brief(first.Message))), nil
}
