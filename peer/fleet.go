package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Identity is an agent's private key, with all that an empty directory needs to
// come up as that agent. Keep it as you would a password. It is stored as JSON.
type Identity struct {
	Format  int      `json:"format"`
	Network delta.ID `json:"network"`
	Name    string   `json:"name"`
	Seed    []byte   `json:"key"`
	// Credential shows any member that the agent is one too.
	Credential [][]byte `json:"credential"`
	// Addrs are where members were when it was exported. Connect adds to them.
	Addrs []string `json:"addrs"`
}

// ParseIdentity reads the JSON of an Identity.
func ParseIdentity(data []byte) (id Identity, _ error) {
	if json.Unmarshal(data, &id) != nil {
		return Identity{}, errBadIdentity
	}
	_, err := id.agent()
	return id, err
}

var errBadIdentity = crdt.Invalid("identity", "is damaged, or is not what `peerd agent export` prints")

// agent checks the identity, and returns it as an agent that has yet to catch up.
func (id *Identity) agent() (hostedAgent, error) {
	if id.Format > keysFormat {
		return hostedAgent{}, fmt.Errorf("%w (the identity has format %d; this one reads %d): upgrade to use it", ErrNewerFormat, id.Format, keysFormat)
	}
	key, err := secretOf(id.Seed)
	if err != nil {
		return hostedAgent{}, errBadIdentity
	}
	name, badName := acl.AgentName(id.Name)
	if _, err := acl.NewPolicy().Recognize(id.Network, key.Key(), id.Credential); err != nil || badName != nil {
		return hostedAgent{}, errBadIdentity
	}
	return hostedAgent{Name: name, Key: key, Credential: id.Credential, Joining: true, Granted: true}, nil
}

// Export returns the agent's identity, for As. A token can export only if it is
// the agent's local one, since the key would outlast the token.
func (a *Agent) Export(ctx context.Context) (Identity, error) {
	return call(ctx, a, func(p *Peer) (Identity, error) {
		if a.actor.Within != nil || a.token != nil && !a.token.local {
			return Identity{}, fmt.Errorf("%w: only an agent's local token can export its key", acl.ErrDenied)
		}
		if err := p.replica.Authorize(a.actor.Caller(), acl.Member, ""); err != nil {
			return Identity{}, err
		}
		credential, err := p.replica.Credential(a.Key())
		addrs := slices.Clone(p.ownAddrs())
		p.book.mu.Lock()
		defer p.book.mu.Unlock()
		return Identity{keysFormat, p.replica.Network(), a.name, a.actor.Seed(), credential, append(addrs, p.book.Members...)}, err
	})
}

// assume returns keys that hold the identity's agent. k is nil in an empty directory.
func (h *home) assume(k *keys, id *Identity) (*keys, error) {
	agent, err := id.agent()
	switch {
	case err != nil:
		return nil, err
	case k == nil:
		k = newKeys(id.Network)
	case k.Network != id.Network:
		return nil, fmt.Errorf("%w: %s is in another network than the identity; use an empty directory", ErrOtherNetwork, h.dir)
	case k.owner(agent.Key.Key()) != nil:
		return k, nil
	case k.first() != nil:
		return nil, crdt.Invalid("identity", "is that of %s, and %s belongs to another agent: use an empty directory", agent.Name, h.dir)
	}
	k.Agents = []hostedAgent{agent}
	return k, h.save(keysFile, k)
}

// enlist waits, the first time, until the peer holds the agent's grant and as much
// of the log as its neighbours did. Sooner, it might write under a revoked grant.
func (p *Peer) enlist(ctx context.Context, id *Identity) error {
	h := p.keys.Load().find(func(h hostedAgent) bool { return h.Joining && slices.Equal(h.Key.Seed(), id.Seed) })
	if h == nil {
		return nil
	}
	addrs := slices.Concat(p.opts.connect, id.Addrs)
	if p.opts.offline || len(addrs) == 0 {
		return fmt.Errorf("%w: the first start as %s needs to be online, with a member's address", ErrUnreachable, h.Name)
	}
	if err := p.mesh.Seek(id.Addrs...); err != nil {
		return err
	}
	key, start, first := h.Key.Key(), time.Now(), map[string]int{}
	p.node.Host(h.Key.Identity, h.Credential)
	err := p.catchUp(ctx, func() (bool, error) {
		goal := 0
		for _, n := range p.node.Neighbours() {
			if first[n.Peer] == 0 { // Later counts could outrun this peer for ever.
				first[n.Peer] = n.Deltas
			}
			goal = max(goal, first[n.Peer])
		}
		switch {
		case p.replica.Noticed(key):
			return false, acl.ErrRemoved
		case p.replica.Frontier().Deltas == 0 && time.Since(start) > reachTimeout:
			return false, fmt.Errorf("%w at %s in %v%s: check that one is running, or give its address", ErrUnreachable, strings.Join(addrs, ", "), reachTimeout, p.refusal())
		}
		return goal > 0 && p.replica.Frontier().Deltas >= goal && len(p.replica.Grants(key)) > 0, nil
	})
	if err != nil {
		return err
	}
	return p.editKeys(func(k *keys) error {
		k.owner(key).Joining = false
		return nil
	})
}

// refusal quotes a reason for which a member turned this peer away, if one did.
func (p *Peer) refusal() string {
	for _, reason := range p.node.Refusals() {
		return " (one refused: " + reason + ")"
	}
	return ""
}
