package httpapi

import (
	"context"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func (a *api) tokenRoutes() {
	get(a, "/api/tokens", "List tokens, without revealing them", listTokens)
	post(a, "/api/tokens", "Make a token for a hosted agent", newToken)
	route(a, "DELETE /api/tokens/{id}", "Revoke a token", a.revokeToken)
}

// TokenPage is part of the list of tokens.
type TokenPage struct {
	Tokens []peer.Token `json:"tokens"`
	Next   string       `json:"next,omitempty"`
}

func listTokens(ctx context.Context, as *peer.Agent, in *Paging) (out TokenPage, err error) {
	if out.Tokens, err = as.Tokens(ctx); err == nil {
		out.Tokens, out.Next, err = page(*in, out.Tokens, func(t peer.Token) string {
			return t.Agent + "\x00" + t.Created.Format(time.DateTime) + t.ID
		})
	}
	return out, err
}

// TokenRequest is the body of POST /api/tokens.
type TokenRequest struct {
	Acting
	Agent   string           `json:"agent,omitempty" doc:"Whom it acts as; the caller if left out."`
	Expires *Duration        `json:"expires,omitempty" doc:"How long it lasts; until revoked if left out."`
	Within  *acl.Permissions `json:"within,omitempty" doc:"Narrows it to the rights that both the agent and these have."`
	Local   bool             `json:"local,omitempty" doc:"Return the agent's local token, which is the same each time, and make none."`
}

// NewToken is a token, shown this once.
type NewToken struct {
	Token string `json:"token"`
}

func newToken(ctx context.Context, as *peer.Agent, in *TokenRequest) (out NewToken, err error) {
	if life := in.Expires.or(1); life <= 0 { // To the library, zero means for ever.
		return out, crdt.Invalid("expires", "is %v, and must be more than zero", life)
	}
	out.Token, err = as.NewToken(ctx, in.Agent, peer.TokenOptions{Life: in.Expires.or(0), Within: in.Within, Local: in.Local})
	return out, err
}

type tokenPath struct {
	ID string `path:"id"`
}

func (a *api) revokeToken(ctx context.Context, as *peer.Agent, in *tokenPath) (none, error) {
	if err := as.RevokeToken(ctx, in.ID); err != nil {
		return none{}, err
	}
	return none{}, a.publish() // It may have been the one in api.json.
}
