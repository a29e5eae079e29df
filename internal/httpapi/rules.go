package httpapi

import (
	"context"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) ruleRoutes() {
	get(a, "/api/namespaces", "List namespaces and their rules", listNamespaces)
	post(a, "/api/namespaces", "Change the rules of a namespace or a predicate", setRules)
	get(a, "/api/trust", "List the agents' weights", listTrust)
	post(a, "/api/trust", "Weigh an agent's claims", setTrust)
}

// NamespacePage is part of the list of namespaces.
type NamespacePage struct {
	Namespaces []peer.Namespace `json:"namespaces"`
	Next       string           `json:"next,omitempty"`
}

// scopeQuery is the input of a list that spans namespaces.
type scopeQuery struct {
	Namespace string `query:"namespace" doc:"A namespace or a pattern."`
	Paging
}

func listNamespaces(ctx context.Context, as *peer.Agent, in *scopeQuery) (out NamespacePage, err error) {
	if out.Namespaces, err = as.Namespaces(ctx, in.Namespace); err == nil {
		out.Namespaces, out.Next, err = page(in.Paging, out.Namespaces, func(n peer.Namespace) string { return n.Name })
	}
	return out, err
}

// RulesRequest is the body of POST /api/namespaces.
type RulesRequest struct {
	Acting
	Namespace   string          `json:"namespace" minLength:"1"`
	Predicate   string          `json:"predicate,omitempty" doc:"Change the rules of this predicate only."`
	Consistency acl.Consistency `json:"consistency,omitempty" enum:"eventual,optimistic,locked" doc:"Declared once, before the first write."`
	// A rule that is left out stays as it is, and its zero value lifts it.
	acl.Rules
}

// Check refuses a consistency that is bound to be refused.
func (in *RulesRequest) Check() error {
	switch {
	case in.Consistency == "":
		return nil
	case in.Predicate != "":
		return crdt.Invalid("consistency", "is for a whole namespace: leave the predicate out")
	}
	return in.Consistency.Check()
}

func setRules(ctx context.Context, as *peer.Agent, in *RulesRequest) (peer.Namespace, error) {
	err := in.Check()
	if err == nil && (in.Consistency == "" || in.Rules != acl.Rules{}) {
		err = as.SetRules(ctx, in.Namespace, in.Predicate, in.Rules)
	}
	if err == nil && in.Consistency != "" { // Last, since it cannot be taken back.
		err = as.SetConsistency(ctx, in.Namespace, in.Consistency)
	}
	if err != nil {
		return peer.Namespace{}, err
	}
	now, err := as.Namespaces(ctx, in.Namespace)
	if err != nil {
		return peer.Namespace{}, err
	}
	return now[0], nil
}

// TrustPage is part of the list of weights.
type TrustPage struct {
	Trust []acl.Trusted `json:"trust"`
	Next  string        `json:"next,omitempty"`
}

func listTrust(ctx context.Context, as *peer.Agent, in *Paging) (out TrustPage, err error) {
	if out.Trust, err = as.Trusts(ctx); err == nil {
		out.Trust, out.Next, err = page(*in, out.Trust, func(t acl.Trusted) string {
			return t.Namespace + "\x00" + t.Agent + "\x00" + t.Key.String()
		})
	}
	return out, err
}

// TrustRequest is the body of POST /api/trust.
type TrustRequest struct {
	Acting
	Agent     string   `json:"agent" minLength:"1" doc:"A name or a key."`
	Namespace string   `json:"namespace,omitempty" doc:"Without it, the weight holds wherever no other is set."`
	Weight    *float64 `json:"weight,omitempty" minimum:"0" maximum:"1000" doc:"Leave it out to take a weight back."`
}

func setTrust(ctx context.Context, as *peer.Agent, in *TrustRequest) (none, error) {
	return none{}, as.SetTrust(ctx, in.Namespace, in.Agent, in.Weight)
}
