package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
	"github.com/factmesh/factmesh/simulations/internal/virtual"
)

// Grant gives an agent rights. In this step and those that follow, By is who acts,
// and is otherwise the admin. On is as in Write. A refusal is no violation.
type Grant struct {
	Agent   string   `yaml:"agent"`
	Read    []string `yaml:"read"`
	Append  []string `yaml:"append"`
	Write   []string `yaml:"write"`
	Propose []string `yaml:"propose"`
	Approve []string `yaml:"approve"`
	Roles   []string `yaml:"roles"`
	By      string   `yaml:"by"`
	On      string   `yaml:"on"`
}

// Revoke takes rights from an agent.
type Revoke Grant

func (s Grant) rights() acl.Permissions {
	return acl.Permissions{Read: s.Read, Append: s.Append, Write: s.Write, Propose: s.Propose, Approve: s.Approve, Roles: s.Roles}
}

func (s Grant) check(c *cast) error {
	access, err := s.rights().List()
	if err == nil && len(access) == 0 {
		err = errors.New("it names no right: give read, append, write, propose, approve or roles")
	}
	return cmp.Or(c.checkTarget(s.Agent), c.checkAdmin(s.By, s.On), err)
}

func (s Revoke) check(c *cast) error { return Grant(s).check(c) }

// checkTarget keeps the admin and the relay as they are: the first reads everything
// for the checkers, and the second keeps its peers in the network.
func (c *cast) checkTarget(name string) error {
	if name == adminName || name == relayName {
		return fmt.Errorf("%s is the simulator's own: name another agent", name)
	}
	return c.checkAgents("agent", name)
}

// checkAdmin also puts the relay on every peer, so that one whose agents are all
// removed still converges.
func (c *cast) checkAdmin(by, on string) error {
	if !c.governed {
		if c.governed = true; c.agents[relayName] == nil {
			c.add(cluster.Agent{Name: relayName})
		}
		for p, relay := 1, c.agents[relayName]; p < len(c.Peers); p++ {
			if !slices.Contains(relay.Peers, p) {
				relay.Peers, c.hosted[p] = append(relay.Peers, p), append(c.hosted[p], relay)
			}
		}
	}
	_, err := c.seat(cmp.Or(by, adminName), on)
	return err
}

// administer makes a change of policy. If it is acknowledged, kept must find its
// effect in what the peer then holds.
func (r *run) administer(by, on, what string, do virtual.Administration, kept func(before, after holding) bool) {
	s, _ := r.seat(cmp.Or(by, adminName), on)
	r.observe()
	before := r.seen[s.peer]
	err := r.world.Peers[s.peer].Administer(s.agent.Name, do)
	r.say("%s %s%s", r.describe(s), what, but(err))
	if r.observe(); err == nil && r.seen[s.peer].Up() && !kept(before, r.seen[s.peer]) {
		r.fail("access", fmt.Errorf("%s %s, and that had no effect", r.describe(s), what))
	}
}

// gives reports whether the model gives an agent each of access, if want is set, and
// otherwise whether it gives none. Roles are for the checker of that name.
func (r *run) gives(h holding, agent string, access []acl.Access, want bool) bool {
	return !slices.ContainsFunc(access, func(a acl.Access) bool {
		return a.Role == "" && h.log.May(r.world.Key(agent), string(a.Right), string(a.Pattern)) != want
	})
}

func (s Grant) apply(r *run) { r.grant(s.By, s.On, s.Agent, s.rights()) }

func (r *run) grant(by, on, agent string, rights acl.Permissions) {
	access, _ := rights.List()
	r.administer(by, on, fmt.Sprintf("grants %s to %s", rights, agent), func(to *replica.Replica, by replica.Actor, founder *acl.Identity) error {
		return to.Grant(replica.Granting{By: by, Founder: founder, Key: r.world.Key(agent), Name: agent, Access: access, Again: true})
	}, func(_, after holding) bool { return r.gives(after, agent, access, true) })
}

func (s Revoke) apply(r *run) {
	r.revoke(s.By, s.On, s.Agent, fmt.Sprintf("revokes %s from %s", Grant(s).rights(), s.Agent), Grant(s).rights())
}

// revoke expels the agent if rights are empty.
func (r *run) revoke(by, on, agent, what string, rights acl.Permissions) {
	access, _ := rights.List()
	lost := access
	if len(access) == 0 {
		lost = []acl.Access{{Right: acl.Member}}
	}
	r.administer(by, on, what, func(to *replica.Replica, by replica.Actor, founder *acl.Identity) error {
		return to.Revoke(replica.Revoking{By: by, Founder: founder, Key: r.world.Key(agent), Access: access})
	}, func(_, after holding) bool { return r.gives(after, agent, lost, false) })
}

// Expel removes an agent for good.
type Expel struct {
	Agent string `yaml:"agent"`
	By    string `yaml:"by"`
	On    string `yaml:"on"`
}

// The acts of the founder key, which is at hand on every peer.
type (
	// Appoint makes an agent an admin.
	Appoint Expel
	// Dismiss ends its appointment.
	Dismiss Expel
)

func (s Expel) check(c *cast) error   { return cmp.Or(c.checkTarget(s.Agent), c.checkAdmin(s.By, s.On)) }
func (s Appoint) check(c *cast) error { return Expel(s).check(c) }
func (s Dismiss) check(c *cast) error { return Expel(s).check(c) }

func (s Expel) apply(r *run)   { r.revoke(s.By, s.On, s.Agent, "expels "+s.Agent, acl.Permissions{}) }
func (s Appoint) apply(r *run) { r.grant(s.By, s.On, s.Agent, acl.Permissions{Admin: true}) }
func (s Dismiss) apply(r *run) {
	r.revoke(s.By, s.On, s.Agent, "dismisses "+s.Agent, acl.Permissions{Admin: true})
}

// Role defines a role, or with no rights deletes it.
type Role struct {
	Name   string   `yaml:"name"`
	Read   []string `yaml:"read"`
	Append []string `yaml:"append"`
	Write  []string `yaml:"write"`
	By     string   `yaml:"by"`
	On     string   `yaml:"on"`
}

func (s Role) rights() acl.Permissions {
	return acl.Permissions{Read: s.Read, Append: s.Append, Write: s.Write}
}

func (s Role) check(c *cast) error {
	_, err := s.rights().List()
	return cmp.Or(crdt.CheckLabel("name", s.Name), c.checkAdmin(s.By, s.On), err)
}

func (s Role) apply(r *run) {
	access, _ := s.rights().List()
	what := fmt.Sprintf("defines the role %s as %s", s.Name, cmp.Or(s.rights().String(), "nothing"))
	r.administer(s.By, s.On, what, func(to *replica.Replica, by replica.Actor, _ *acl.Identity) error {
		return to.SetRole(by, crdt.Normalize(s.Name), access)
	}, func(_, after holding) bool { return r.misfit(after) == nil })
}
