package peer

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// A token lets a program act as one agent on one peer, without the agent's key.
// It reads fm_ID_MAC, where the MAC is keyed by the peer's own key. So no token
// is stored, and one is worthless on any other peer.

// Token describes a token, and does not reveal it.
type Token struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// Local is true of the one token that each agent always has, which the
	// command line uses. Revoking it makes another.
	Local   bool      `json:"local,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Within, if set, narrows the agent's rights.
	Within *acl.Permissions `json:"within,omitempty"`
}

// TokenOptions restrict a new token. The zero value does not.
type TokenOptions struct {
	// Life is how long it lasts.
	Life time.Duration
	// Within narrows it to the rights that both the agent and these have.
	Within *acl.Permissions
	// Local returns the agent's local token and makes none, so that a program
	// that asks on every start leaves nothing behind. It cannot be restricted.
	Local bool
}

type tokenRecord struct {
	Key     delta.Author `json:"key"`
	Created time.Time    `json:"created"`
	Expires time.Time    `json:"expires,omitzero"`
	Within  []acl.Access `json:"within,omitempty"`
}

// heldToken is the token that an Agent was authenticated by.
type heldToken struct {
	id    string
	local bool
	tokenRecord
}

// valid is asked on every call, so a revoked token also ends a running watch.
func (t *heldToken) valid(a *Agent) bool {
	k := a.peer.keys.Load()
	if t.local {
		return k.owner(t.Key).localTokenID() == t.id
	}
	_, ok := k.Tokens[t.id]
	return ok && (t.Expires.IsZero() || a.peer.opts.now().Before(t.Expires))
}

func (h *hostedAgent) localTokenID() string {
	key := h.Key.Key()
	return hex.EncodeToString(key[:6]) + "-" + strconv.Itoa(h.Epoch)
}

func (k *keys) token(id string) string {
	mac := hmac.New(sha256.New, k.Host)
	mac.Write([]byte("factmesh token " + id))
	return "fm_" + id + "_" + hex.EncodeToString(mac.Sum(nil)[:20])
}

// findToken returns the token with this ID and its agent, or nil.
func (k *keys) findToken(id string) (*heldToken, *hostedAgent) {
	if record, ok := k.Tokens[id]; ok {
		return &heldToken{id: id, tokenRecord: record}, k.owner(record.Key)
	}
	h := k.find(func(h hostedAgent) bool { return !h.Joining && h.localTokenID() == id })
	if h == nil {
		return nil, nil
	}
	return &heldToken{id: id, local: true, Key: h.Key.Key()}, h
}

// Authenticate returns the agent that a token acts as, with its restrictions.
func (p *Peer) Authenticate(token string) (*Agent, error) {
	id, _, _ := strings.Cut(strings.TrimPrefix(token, "fm_"), "_")
	k := p.keys.Load()
	if !hmac.Equal([]byte(token), []byte(k.token(id))) {
		return nil, ErrToken
	}
	held, h := k.findToken(id)
	if h == nil {
		return nil, ErrToken
	}
	a := p.agent(h)
	if a.token, a.actor.Within = held, held.Within; !held.valid(a) {
		return nil, ErrToken
	}
	return a, nil
}

// LocalToken returns the local token of an agent in dir, or of the first if the
// name is empty. It only reads, so it works beside a running peer.
func LocalToken(dir, agent string) (string, error) {
	k, err := (&home{dir: cmp.Or(dir, ".")}).loadKeys()
	if k == nil {
		return "", cmp.Or(err, noPeer(dir))
	}
	h, err := k.lookup(agent)
	if err != nil {
		return "", err
	}
	return k.token(h.localTokenID()), nil
}

// manages returns why a may not handle the tokens of key, or nil. A token that
// was handed out manages none, unless it is an unrestricted admin's: otherwise
// its bearer could outlive its revocation or expiry by making another.
func (a *Agent) manages(key delta.Author) error {
	restricted := a.actor.Within != nil || a.token != nil && !a.token.Expires.IsZero()
	if restricted {
		return fmt.Errorf("%w: a token that is narrowed or expires cannot handle tokens", acl.ErrDenied)
	}
	if key == a.Key() && (a.token == nil || a.token.local) {
		return nil
	}
	return a.peer.replica.Authorize(a.actor.Caller(), acl.Admin, "")
}

// NewToken makes a token for a hosted agent: for a itself, or for any if a is an
// admin. The token is not shown again.
func (a *Agent) NewToken(ctx context.Context, agent string, opts TokenOptions) (string, error) {
	return call(ctx, a, func(p *Peer) (string, error) {
		record := tokenRecord{Created: p.opts.now().UTC()}
		h, err := p.keys.Load().lookup(cmp.Or(agent, a.name))
		if h != nil {
			record.Key = h.Key.Key()
		}
		if err = cmp.Or(a.manages(record.Key), err); err != nil {
			return "", err
		}
		if opts.Local {
			if opts != (TokenOptions{Local: true}) {
				return "", crdt.Invalid("local", "cannot go with expires or within")
			}
			return p.keys.Load().token(h.localTokenID()), nil
		}
		if opts.Life < 0 {
			return "", crdt.Invalid("expires", "is %v, and must not be negative", opts.Life)
		} else if opts.Life > 0 {
			record.Expires = record.Created.Add(opts.Life)
		}
		if opts.Within != nil {
			if record.Within, err = opts.Within.List(); err != nil {
				return "", err
			}
			if len(opts.Within.Roles) > 0 {
				return "", crdt.Invalid("roles", "cannot narrow a token: give rights on patterns")
			}
			record.Within = append(record.Within, acl.Access{Right: acl.Member}) // never empty, which would mean all
		}
		id := strings.ToLower(rand.Text()[:12])
		err = p.editKeys(func(k *keys) error {
			maps.DeleteFunc(k.Tokens, func(_ string, t tokenRecord) bool {
				return !t.Expires.IsZero() && t.Expires.Before(record.Created)
			})
			k.Tokens[id] = record
			return nil
		})
		if err != nil {
			return "", err
		}
		return p.keys.Load().token(id), nil
	})
}

// Tokens lists those that a may revoke, by agent and then age.
func (a *Agent) Tokens(ctx context.Context) ([]Token, error) {
	return call(ctx, a, func(p *Peer) (tokens []Token, _ error) {
		if err := a.manages(a.Key()); err != nil {
			return nil, err
		}
		k := p.keys.Load()
		for _, h := range k.Agents {
			if !h.Joining && a.manages(h.Key.Key()) == nil {
				tokens = append(tokens, Token{ID: h.localTokenID(), Agent: h.Name, Local: true})
			}
		}
		for id, t := range k.Tokens {
			if a.manages(t.Key) == nil {
				token := Token{ID: id, Agent: k.owner(t.Key).Name, Created: t.Created, Expires: t.Expires}
				if t.Within != nil {
					token.Within = new(acl.PermissionsOf(t.Within))
				}
				tokens = append(tokens, token)
			}
		}
		slices.SortFunc(tokens, func(x, y Token) int {
			return cmp.Or(cmp.Compare(x.Agent, y.Agent), x.Created.Compare(y.Created), cmp.Compare(x.ID, y.ID))
		})
		return tokens, nil
	})
}

// RevokeToken ends the token with this ID, at once.
func (a *Agent) RevokeToken(ctx context.Context, id string) error {
	_, err := call(ctx, a, func(p *Peer) (struct{}, error) {
		defer p.changed.raise()
		return struct{}{}, p.editKeys(func(k *keys) error {
			held, h := k.findToken(id)
			if h == nil || a.manages(held.Key) != nil {
				return cmp.Or(a.manages(a.Key()), crdt.Invalid("id", "names no token that %s may revoke; `peerd token list` shows them", a.name))
			}
			if delete(k.Tokens, id); held.local {
				h.Epoch++
			}
			return nil
		})
	})
	return err
}
