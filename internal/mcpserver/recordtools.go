package mcpserver

import (
	"context"
	"fmt"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func recordTools() []tool {
	return []tool{
		define("propose", adds, "Put forward a decision, a finding or a hypothesis in a governed namespace. Other agents are not shown it as "+
			"a fact until someone else approves it, and repeating it adds no weight. A decision or a finding needs a source.", propose),
		define("review", reads, "List the records in governed namespaces that wait for approval, are overdue or are disputed, and why.", review),
		define("approve", replaces, "Validate a record that another agent proposed, in place of the present one. Every agent will rely on it, "+
			"so check it against its source first. It needs the approve right. Take id and version from review.", approve),
	}
}

func rulesOf(ctx context.Context, as *peer.Agent, namespace string) (acl.Rules, error) {
	ns, err := crdt.Namespace(namespace) // not a pattern
	if err != nil {
		return acl.Rules{}, err
	}
	exact, err := as.Namespaces(ctx, ns)
	if err != nil {
		return acl.Rules{}, err
	}
	return exact[0].Rules, nil
}

func set(rule *bool) bool { return rule != nil && *rule }

type proposalIn struct {
	claimIn
	Kind        string    `json:"kind" jsonschema:"One of decision, finding and hypothesis."`
	Owner       string    `json:"owner,omitempty" jsonschema:"Who answers for it; you if left out."`
	ReviewAt    time.Time `json:"review_at,omitzero" jsonschema:"When it should be checked again, such as 2030-01-31T09:00:00Z."`
	DerivedFrom []crdt.ID `json:"derived_from,omitempty" jsonschema:"The ids of the records that it follows from. It goes under review if they change."`
}

func propose(ctx context.Context, c call, in *proposalIn) (crdt.Result, error) {
	ns := c.in(in.Namespace)
	if rules, err := rulesOf(ctx, c.as, ns); err != nil {
		return crdt.Result{}, err
	} else if !set(rules.Governed) {
		return crdt.Result{}, fmt.Errorf("%q is not governed, so nobody would be asked to approve: name a namespace that is, or use assert_fact", ns)
	}
	fact := in.fact()
	fact.Kind, fact.Owner, fact.ReviewAt, fact.DerivedFrom = in.Kind, in.Owner, in.ReviewAt, in.DerivedFrom
	return c.as.Write(ctx, ns, fact, crdt.IdempotencyKey(c.key))
}

type reviewIn struct {
	Namespace string `json:"namespace,omitempty" jsonschema:"Leave it out for all that you may read."`
	Owner     string `json:"owner,omitempty" jsonschema:"Only the records that this owner answers for."`
	paging
}

func review(ctx context.Context, c call, in *reviewIn) (factsOut, error) {
	return fit(func(limit int) (factsOut, error) {
		page, err := c.as.Review(ctx, peer.ReviewQuery{Namespace: in.Namespace, Owner: in.Owner, Limit: limit, Cursor: in.Cursor})
		return factsOut{page.Facts, page.Incomplete, cutAt(page.Next, "review")}, err
	})
}

type approvalIn struct {
	ID        crdt.ID      `json:"id" jsonschema:"The id of the record."`
	IfVersion crdt.Version `json:"if_version" jsonschema:"The version that came with it. If anything has changed since, nothing is approved."`
	Revision  string       `json:"revision,omitempty" jsonschema:"The revision of the source that you checked it against."`
	Reason    string       `json:"reason,omitempty" jsonschema:"What you checked."`
}

func approve(ctx context.Context, c call, in *approvalIn) (crdt.Result, error) {
	return c.as.Approve(ctx, in.ID, crdt.Approval{IfVersion: in.IfVersion, Revision: in.Revision, Reason: in.Reason}, crdt.IdempotencyKey(c.key))
}
