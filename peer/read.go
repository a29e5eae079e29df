package peer

import (
	"cmp"
	"context"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/search"
)

// Get returns the current values of a subject and predicate. An empty predicate
// means all of the subject's, and an empty subject all in the namespace.
func (a *Agent) Get(ctx context.Context, ns, subject, predicate string) (rows []crdt.Row, _ error) {
	if a.lone(ctx, ns, subject, predicate, func(l crdt.Lone) { rows = l.Rows() }) {
		return rows, nil
	}
	page, err := a.List(ctx, Query{Namespace: ns, Subject: subject, Predicate: predicate})
	return page.Facts, err
}

// Value is Get for a caller that wants only the one value that stands. It returns
// ErrNoValue if there is none, and ErrManyValues if there are several or the slot is
// in dispute. It is the quickest read, since it builds no row.
func (a *Agent) Value(ctx context.Context, ns, subject, predicate string) (value string, _ error) {
	if a.lone(ctx, ns, subject, predicate, func(l crdt.Lone) { value = l.Object() }) {
		return value, nil
	}
	if err := cmp.Or(crdt.CheckText("subject", subject, limits.TermBytes), crdt.CheckText("predicate", predicate, limits.TermBytes)); err != nil {
		return "", err
	}
	page, err := a.List(ctx, Query{Namespace: ns, Subject: subject, Predicate: predicate, Limit: 1})
	switch {
	case err != nil:
		return "", err
	case len(page.Facts) == 0:
		return "", ErrNoValue
	case page.Next != "" || page.Facts[0].Dispute != "":
		return "", ErrManyValues
	}
	return page.Facts[0].Object, nil
}

// lone is the short way for the commonest read. Stored names are valid and normal, so
// those that find a claim need no checking. Whatever it cannot answer is for List.
func (a *Agent) lone(ctx context.Context, ns, subject, predicate string, read func(crdt.Lone)) bool {
	if a.peer.enter(ctx) != nil {
		return false
	}
	defer a.peer.leave()
	return (a.token == nil || a.token.valid(a)) && a.peer.replica.Lone(a.actor.Caller(), ns, crdt.Slot{Subject: subject, Predicate: predicate}, read)
}

// Query selects current values. Only Namespace is needed.
type Query struct {
	Namespace, Subject, Predicate string
	// SubjectPrefix keeps the subjects that begin with it, and OnePerSubject the
	// first value of each. Neither pays for what it leaves out.
	SubjectPrefix string
	OnePerSubject bool
	// ObjectContains keeps the values that hold this text exactly.
	ObjectContains string
	// Words keeps the values that hold every one of them, as Search compares
	// words. It looks through the whole namespace; Search does not have to.
	Words string
	// At reads the past instead; see ReplayTo.
	At Moment
	// States, in a governed namespace, lists the records in any of these states
	// instead of the validated ones. Each row's Record says which.
	States []crdt.State
	// Vectors includes each claim's vector.
	Vectors bool
	// Local reads an optimistic or locked namespace as this peer has it, without
	// asking the voters.
	Local bool
	// Limit, up to 1,000, makes pages. Cursor is the Next of the one before.
	Limit  int
	Cursor string
}

// FactPage is current values, in order of subject, predicate and value.
type FactPage struct {
	Facts []crdt.Row `json:"facts"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
	// Incomplete is true while a content key, or content, is on its way, so
	// that some writes are not shown yet.
	Incomplete bool `json:"incomplete,omitempty"`
	// Stale is true if an optimistic or locked namespace was read without the
	// voters, so that later writes may be missing.
	Stale bool `json:"possibly_stale,omitempty"`
}

// List returns the current values that q selects.
func (a *Agent) List(ctx context.Context, q Query) (FactPage, error) {
	return call(ctx, a, func(p *Peer) (FactPage, error) {
		ns, err := crdt.Namespace(q.Namespace)
		if err != nil {
			return FactPage{}, err
		}
		filter, err := crdt.NewFilter(q.Subject, q.Predicate)
		filter.OnePerSubject, err = q.OnePerSubject, cmp.Or(err, filter.Narrow(q.SubjectPrefix, q.ObjectContains))
		if filter.Vectors = q.Vectors; err == nil && q.Words != "" {
			if err = crdt.CheckText("query", q.Words, limits.QueryBytes); err == nil {
				filter.Match = search.Words(q.Words)
			}
		}
		if filter.States, err = q.States, cmp.Or(err, crdt.CheckStates(q.States)); err != nil {
			return FactPage{}, err
		}
		rows, stale, err := a.rows(ctx, ns, filter, replica.Page{Limit: q.Limit, Cursor: q.Cursor, At: q.At}, q.Local)
		return FactPage{rows.Rows, rows.Next, rows.Incomplete, stale}, err
	})
}
