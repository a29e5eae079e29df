package mcpserver

import (
	"context"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

func factTools() []tool {
	return []tool{
		define("assert_fact", adds, "State what you believe the one value of something is, with how sure you are and where you learnt it. It "+
			"replaces your own earlier claim. Other agents' claims stay as rivals and the namespace's rule picks one, by default the most "+
			"confident. Check won in the result: if it is false, current is the value that stands and resolution says why.", assertFact),
		define("get_facts", reads, "Read current values, each with its author, confidence, source, rival claims and version.", getFacts),
		define("update_fact", replaces, "Correct a value that you have just read, in place of every agent's claim, whatever their confidence. "+
			"Pass the version that you read. If anything has changed since, nothing is written and the error gives the present value and "+
			"version: think again before you retry. It also settles a conflict.", updateFact),
		define("conflicts", reads, "List the facts on which agents disagree, with every side's claim and which one stands. Settle one with "+
			"update_fact and its version.", conflicts),
		define("why", reads, "Explain why a fact has its present value: every claim made, by whom and from what source, and the rule that decided.", why),
		define("history", reads, "List changes, latest first, with who made each and what it replaced. Claims that lost or were deleted are included.", history),
	}
}

type scope struct {
	Namespace string `json:"namespace,omitempty" jsonschema:"Leave it out for the usual shared one."`
}

type slotIn struct {
	Subject   string `json:"subject" jsonschema:"What the fact is about, such as Project_Alpha. Spell it as it is already stored."`
	Predicate string `json:"predicate" jsonschema:"Which property, such as has_budget."`
}

type claimIn struct {
	slotIn
	Object     string    `json:"object" jsonschema:"The value, such as $100,000."`
	Confidence *float64  `json:"confidence,omitempty" jsonschema:"From 0 to 1; 1 if left out. Give less for hearsay or a guess."`
	Source     string    `json:"source,omitempty" jsonschema:"Where you learnt it: a URL, a file or a person."`
	Revision   string    `json:"revision,omitempty" jsonschema:"Which version of the source, such as a commit or a date."`
	Reason     string    `json:"reason,omitempty" jsonschema:"Why you believe it, or why it changed."`
	ExpiresAt  time.Time `json:"expires_at,omitzero" jsonschema:"When it stops being true, such as 2030-01-31T09:00:00Z."`
	scope
}

func (in *claimIn) fact() crdt.Fact {
	return crdt.Fact{
		Subject: in.Subject, Predicate: in.Predicate, Object: in.Object, Confidence: in.Confidence,
		Source: in.Source, Revision: in.Revision, Reason: in.Reason, ExpiresAt: in.ExpiresAt,
	}
}

func assertFact(ctx context.Context, c call, in *claimIn) (crdt.Result, error) {
	return c.as.Write(ctx, c.in(in.Namespace), in.fact(), crdt.IdempotencyKey(c.key))
}

type updateIn struct {
	claimIn
	IfVersion crdt.Version `json:"if_version" jsonschema:"The version that you read, or none if there must be no value yet."`
}

func updateFact(ctx context.Context, c call, in *updateIn) (crdt.Result, error) {
	return c.as.Write(ctx, c.in(in.Namespace), in.fact(), crdt.IfVersion(in.IfVersion), crdt.IdempotencyKey(c.key))
}

type filterIn struct {
	Subject   string `json:"subject,omitempty" jsonschema:"Only facts about exactly this."`
	Predicate string `json:"predicate,omitempty" jsonschema:"Only this property."`
	scope
	paging
}

// listItems is the length of a list of ordinary facts.
const listItems = 50

// fit returns a list with as many items as a result has room for, and at least one.
func fit[T any](list func(limit int) (T, error)) (T, error) {
	for limit := listItems; ; {
		out, err := list(limit)
		if err != nil {
			return out, err
		}
		text, err := encode(out)
		if err != nil || limit == 1 || len(text) <= limits.ToolResultBytes {
			return out, err
		}
		limit = max(1, limit*limits.ToolResultBytes/len(text))
	}
}

type factsOut struct {
	Facts      []crdt.Row `json:"facts"`
	Incomplete bool       `json:"incomplete,omitempty"`
	cut
}

func getFacts(ctx context.Context, c call, in *filterIn) (factsOut, error) {
	return fit(func(limit int) (factsOut, error) {
		page, err := c.as.List(ctx, peer.Query{Namespace: c.in(in.Namespace), Subject: in.Subject, Predicate: in.Predicate, Limit: limit, Cursor: in.Cursor})
		return factsOut{page.Facts, page.Incomplete, cutAt(page.Next, "get_facts")}, err
	})
}

type conflictsOut struct {
	Conflicts []crdt.Conflict `json:"conflicts"`
	cut
}

func conflicts(ctx context.Context, c call, in *filterIn) (conflictsOut, error) {
	return fit(func(limit int) (conflictsOut, error) {
		page, err := c.as.Conflicts(ctx, peer.ConflictQuery{
			Namespace: c.in(in.Namespace), Subject: in.Subject, Predicate: in.Predicate, Limit: limit, Cursor: in.Cursor,
		})
		return conflictsOut{page.Conflicts, cutAt(page.Next, "conflicts")}, err
	})
}

type whyIn struct {
	slotIn
	scope
}

type whyOut struct {
	crdt.Explanation
	cut
}

func why(ctx context.Context, c call, in *whyIn) (whyOut, error) {
	whole, err := c.as.Why(ctx, c.in(in.Namespace), in.Subject, in.Predicate)
	return fit(func(limit int) (whyOut, error) {
		out := whyOut{Explanation: whole.Explanation}
		out.Claims = out.Claims[:min(limit, len(out.Claims))]
		if out.Omitted += len(whole.Claims) - len(out.Claims); out.Omitted > 0 {
			out.Notice = "This is only part of the claims. To page through them all, call history with this subject and predicate."
		}
		return out, err
	})
}

type historyIn struct {
	filterIn
	Agent string    `json:"agent,omitempty" jsonschema:"Only this agent's changes."`
	Since time.Time `json:"since,omitzero" jsonschema:"Only changes from this time on, such as 2030-01-31T09:00:00Z."`
}

type historyOut struct {
	Events []crdt.Event `json:"events"`
	cut
}

func history(ctx context.Context, c call, in *historyIn) (historyOut, error) {
	return fit(func(limit int) (historyOut, error) {
		page, err := c.as.Events(ctx, peer.EventQuery{
			Namespace: c.in(in.Namespace), Subject: in.Subject, Predicate: in.Predicate, Agent: in.Agent, Since: in.Since,
			Reverse: true, Limit: limit, Cursor: in.Cursor,
		})
		return historyOut{page.Events, cutAt(page.Next, "history")}, err
	})
}
