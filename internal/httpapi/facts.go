package httpapi

import (
	"cmp"
	"context"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) factRoutes() {
	post(a, "/api/facts", "Write a fact, or add one of many", a.one(""))
	post(a, "/api/facts/remove", "Remove an added value", a.one("remove"))
	post(a, "/api/facts/retract", "Withdraw the agent's own claims in a slot", a.one("retract"))
	post(a, "/api/facts/delete", "Clear a slot of every claim", a.one("delete"))
	post(a, "/api/facts/batch", "Make several operations, all or none", a.batch)
	post(a, "/api/facts/wait", "Wait until other peers hold a write", a.wait)
	get(a, "/api/facts", "List current values", listFacts)
}

// Operation is one operation on a slot.
type Operation struct {
	Acting
	Op         string   `json:"op,omitempty" enum:"write,add,remove,retract,delete" doc:"Write, unless the route or many says otherwise."`
	Subject    string   `json:"subject" minLength:"1"`
	Predicate  string   `json:"predicate" minLength:"1"`
	Object     string   `json:"object,omitempty" doc:"Needed by write, add and remove."`
	Confidence *float64 `json:"confidence,omitempty" minimum:"0" maximum:"1" doc:"1 if left out."`
	Many       bool     `json:"many,omitempty" doc:"True means add."`
	// IfVersion is a pointer so that an empty one is refused, not ignored.
	IfVersion      *crdt.Version `json:"if_version,omitempty" doc:"Refuse unless the slot is at this version; none means empty."`
	IdempotencyKey string        `json:"idempotency_key,omitempty"`
	Vector         *crdt.Vector  `json:"vector,omitempty" doc:"An embedding, for search by meaning."`
	crdt.Provenance
	crdt.Upkeep
}

// Parse returns the operation that in describes.
func (in *Operation) Parse() (op crdt.Op, err error) {
	fact := crdt.Fact{Subject: in.Subject, Predicate: in.Predicate, Object: in.Object, Confidence: in.Confidence, Vector: in.Vector, Provenance: in.Provenance, Upkeep: in.Upkeep}
	if string(fact.Metadata) == "null" {
		fact.Metadata = nil
	}
	var opts []crdt.Option
	if in.IfVersion != nil {
		opts = append(opts, crdt.IfVersion(*in.IfVersion))
	}
	if in.IdempotencyKey != "" {
		opts = append(opts, crdt.IdempotencyKey(in.IdempotencyKey))
	}
	name := in.Op
	if in.Many {
		if name = cmp.Or(name, "add"); name != "add" {
			return op, crdt.Invalid("many", "means add, and cannot go with %s", brief(name))
		}
	}
	return crdt.NamedOp(cmp.Or(name, "write"), fact, opts...)
}

// FactRequest is the body of the routes that make one operation.
type FactRequest struct {
	Namespace string `json:"namespace" minLength:"1"`
	Operation
	Durability
	Leased
}

// one returns the action of a route that makes the named operation, or any.
func (a *api) one(op string) action[FactRequest, crdt.Result] {
	return func(ctx context.Context, as *peer.Agent, in *FactRequest) (crdt.Result, error) {
		if in.Op = cmp.Or(in.Op, op); op != "" && in.Op != op {
			return crdt.Result{}, crdt.Invalid("op", "is %q, but the route is for %s", brief(in.Op), op)
		}
		reply, err := a.batch(ctx, as, &BatchRequest{Namespace: in.Namespace, Facts: []Operation{in.Operation}, Durability: in.Durability, Leased: in.Leased})
		if err != nil {
			return crdt.Result{}, err
		}
		return reply.Results[0], nil
	}
}

// BatchRequest is the body of POST /api/facts/batch.
type BatchRequest struct {
	Acting
	Namespace string      `json:"namespace" minLength:"1"`
	Facts     []Operation `json:"facts" minItems:"1" nullable:"false"`
	Durability
	Leased
}

func parseAll(as *peer.Agent, facts []Operation) (ops []crdt.Op, err error) {
	ops = make([]crdt.Op, len(facts))
	for i := range facts {
		ops[i], err = facts[i].Parse()
		if err = cmp.Or(facts[i].actsAs(as), err); err != nil {
			return nil, crdt.InBatch(err, i, len(ops))
		}
	}
	return ops, nil
}

// BatchReply has one result for each operation.
type BatchReply struct {
	Results []crdt.Result `json:"results"`
}

func (a *api) batch(ctx context.Context, as *peer.Agent, in *BatchRequest) (reply BatchReply, err error) {
	if err := in.Check(); err != nil {
		return reply, err
	}
	ops, err := parseAll(as, in.Facts)
	if err != nil {
		return reply, err
	}
	if reply.Results, err = as.Under(in.Lease).Batch(ctx, in.Namespace, ops...); err != nil || in.Replicas == 0 {
		return reply, err
	}
	return reply, a.replicate(ctx, as, in.Durability, reply.Results)
}

type factQuery struct {
	Namespace      string `query:"namespace" required:"true"`
	Subject        string `query:"subject"`
	Predicate      string `query:"predicate"`
	SubjectPrefix  string `query:"subject_prefix" doc:"Only the subjects that begin with this."`
	ObjectContains string `query:"object_contains" doc:"Only the values that hold this text exactly."`
	OnePerSubject  bool   `query:"one_per_subject" doc:"Only the first value of each subject, to list subjects."`
	At             string `query:"at" doc:"Read the past: an RFC 3339 time, or an event's ID."`
	State          string `query:"state" doc:"In a governed namespace: all, or some of proposed, validated, under_review, superseded and withdrawn, with commas between."`
	Local          bool   `query:"local" doc:"In an optimistic or locked namespace: read this peer's copy without asking the voters."`
	Leased
	Paging
}

func listFacts(ctx context.Context, as *peer.Agent, in *factQuery) (peer.FactPage, error) {
	at, err := moment("at", in.At)
	if err != nil {
		return peer.FactPage{}, err
	}
	return as.Under(in.Lease).List(ctx, peer.Query{
		Namespace: in.Namespace, Subject: in.Subject, Predicate: in.Predicate,
		SubjectPrefix: in.SubjectPrefix, ObjectContains: in.ObjectContains, OnePerSubject: in.OnePerSubject,
		At: at, Local: in.Local, States: states(in.State), Limit: in.Limit, Cursor: in.Cursor,
	})
}
