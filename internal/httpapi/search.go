package httpapi

import (
	"cmp"
	"context"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) searchRoutes() {
	get(a, "/api/search", "Search by words", searchWords)
	post(a, "/api/search", "Search by words, a vector or both", searchAny)
	get(a, "/api/graph", "List the stated and inferred facts that fit a pattern", matchGraph)
	get(a, "/api/graph/neighbours", "List the facts around a node", listNeighbours)
	get(a, "/api/graph/path", "Find a shortest path between two nodes", findPath)
	get(a, "/api/graph/central", "Rank nodes by PageRank", listCentral)
	post(a, "/api/knowledge/query", "Answer words with facts, and what those lead to", queryKnowledge)
	post(a, "/api/feedback", "Say that a value turned out right or wrong", giveFeedback)
	get(a, "/api/reliability", "List what feedback has found of each agent", listReliability)
}

type searchQuery struct {
	Text      string   `query:"q" required:"true"`
	Namespace string   `query:"namespace" doc:"A namespace or a pattern."`
	Kinds     []string `query:"kind,explode" doc:"Only claims of this kind. It repeats."`
	Limit     int      `query:"limit" default:"20" minimum:"1" maximum:"1000"`
	Leased
}

func searchWords(ctx context.Context, as *peer.Agent, in *searchQuery) (peer.Found, error) {
	return as.Under(in.Lease).Search(ctx, peer.SearchQuery{Text: in.Text, Namespace: in.Namespace, Kinds: in.Kinds, Limit: in.Limit})
}

// SearchRequest is the body of POST /api/search.
type SearchRequest struct {
	Acting
	Query     string       `json:"query,omitempty"`
	Vector    *crdt.Vector `json:"vector,omitempty"`
	Namespace string       `json:"namespace,omitempty" doc:"A namespace or a pattern."`
	Kinds     []string     `json:"kinds,omitempty"`
	Limit     int          `json:"limit,omitempty" minimum:"0" maximum:"1000" doc:"20 if left out."`
	Leased
}

func searchAny(ctx context.Context, as *peer.Agent, in *SearchRequest) (peer.Found, error) {
	return as.Under(in.Lease).Search(ctx, peer.SearchQuery{Text: in.Query, Vector: in.Vector, Namespace: in.Namespace, Kinds: in.Kinds, Limit: in.Limit})
}

// GraphScope is part of the input of every query of the graph.
type GraphScope struct {
	Namespace string  `query:"namespace" doc:"A namespace or a pattern."`
	Predicate string  `query:"predicate"`
	Depth     int     `query:"depth" minimum:"1" maximum:"1000" doc:"The most facts in a path."`
	Threshold float64 `query:"confidence_threshold" minimum:"0" maximum:"1"`
	Limit     int     `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
	Leased
}

func (in *GraphScope) scope() peer.Scope {
	return peer.Scope{Namespace: in.Namespace, Depth: in.Depth, Threshold: in.Threshold, Limit: in.Limit}
}

type patternQuery struct {
	Subject string `query:"subject"`
	Object  string `query:"object"`
	Stated  bool   `query:"stated" doc:"Leave out inferred facts."`
	GraphScope
}

func matchGraph(ctx context.Context, as *peer.Agent, in *patternQuery) (peer.Subgraph, error) {
	return as.Under(in.Lease).Match(ctx, peer.Pattern{Subject: in.Subject, Predicate: in.Predicate, Object: in.Object, Stated: in.Stated, Scope: in.scope()})
}

// WalkQuery is the input of a walk from a node.
type WalkQuery struct {
	Node     string `query:"node" required:"true"`
	Directed bool   `query:"directed" doc:"Follow facts only from subject to object."`
	GraphScope
}

func (in *WalkQuery) walk() peer.Walk {
	return peer.Walk{Predicate: in.Predicate, Directed: in.Directed, Scope: in.scope()}
}

func listNeighbours(ctx context.Context, as *peer.Agent, in *WalkQuery) (peer.Subgraph, error) {
	return as.Under(in.Lease).Neighbours(ctx, in.Node, in.walk())
}

type pathQuery struct {
	To string `query:"to" required:"true"`
	WalkQuery
}

func findPath(ctx context.Context, as *peer.Agent, in *pathQuery) (peer.Subgraph, error) {
	return as.Under(in.Lease).Path(ctx, in.Node, in.To, in.walk())
}

func listCentral(ctx context.Context, as *peer.Agent, in *GraphScope) (peer.Centrality, error) {
	return as.Under(in.Lease).Central(ctx, in.Predicate, in.scope())
}

// KnowledgeRequest is the body of POST /api/knowledge/query.
type KnowledgeRequest struct {
	Acting
	Query     string  `json:"query" minLength:"1"`
	Namespace string  `json:"namespace,omitempty" doc:"A namespace or a pattern."`
	Depth     *int    `json:"inference_depth,omitempty" minimum:"0" maximum:"1000" doc:"The most facts in a path: 2 if left out, and 0 is as 1."`
	Threshold float64 `json:"confidence_threshold,omitempty" minimum:"0" maximum:"1"`
	Limit     int     `json:"limit,omitempty" minimum:"0" maximum:"10000" doc:"100 if left out."`
	Leased
}

func queryKnowledge(ctx context.Context, as *peer.Agent, in *KnowledgeRequest) (peer.Subgraph, error) {
	s := peer.Scope{Namespace: in.Namespace, Threshold: in.Threshold, Limit: in.Limit}
	if in.Depth != nil {
		s.Depth = cmp.Or(*in.Depth, 1)
	}
	return as.Under(in.Lease).Knowledge(ctx, in.Query, s)
}

// FeedbackRequest is the body of POST /api/feedback.
type FeedbackRequest struct {
	Acting
	Namespace string `json:"namespace" minLength:"1"`
	Subject   string `json:"subject" minLength:"1"`
	Predicate string `json:"predicate" minLength:"1"`
	Object    string `json:"object" minLength:"1"`
	Right     *bool  `json:"right" nullable:"false" doc:"True also says that its rivals are wrong."`
}

func giveFeedback(ctx context.Context, as *peer.Agent, in *FeedbackRequest) (crdt.Result, error) {
	if in.Right == nil {
		return crdt.Result{}, crdt.Invalid("right", "is needed, as true or false")
	}
	return as.Feedback(ctx, in.Namespace, in.Subject, in.Predicate, in.Object, *in.Right)
}

// Reliabilities are those of a namespace's agents, the most accurate first.
type Reliabilities struct {
	Agents []crdt.Reliability `json:"agents"`
}

type reliabilityQuery struct {
	Namespace string `query:"namespace" required:"true"`
}

func listReliability(ctx context.Context, as *peer.Agent, in *reliabilityQuery) (out Reliabilities, err error) {
	out.Agents, err = as.Reliability(ctx, in.Namespace)
	return out, err
}
