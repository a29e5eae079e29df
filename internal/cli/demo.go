package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

func demoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch three peers disagree while cut off, and then converge",
		Long: `Watch three peers disagree while cut off, and then converge.

They are real peers, on loopback and in a temporary directory that is removed afterwards.`,
		Example: `  peerd demo`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Minute)
			defer cancel()
			dir, err := os.MkdirTemp("", "factmesh-demo")
			if err != nil {
				return err
			}
			d := &demo{app: a, dir: dir}
			for _, step := range []func(context.Context) error{d.start, d.disagree, d.heal, d.trespass} {
				if err = step(ctx); err != nil {
					break
				}
			}
			for _, p := range d.peers {
				err = errors.Join(err, p.Close())
			}
			return errors.Join(err, os.RemoveAll(dir))
		},
	}
}

// The demo's peers, each with one agent.
const (
	demoResearch = iota
	demoWriter
	demoReviewer
)

type demo struct {
	*app
	dir    string
	peers  []*peer.Peer
	agents []*peer.Agent
	writes map[*peer.Agent]crdt.ID
}

// say tells the story, which --json leaves out.
func (d *demo) say(format string, args ...any) {
	if !d.json {
		d.printf(format, args...)
	}
}

func (d *demo) start(ctx context.Context) error {
	d.say("1. Three peers start. One founds a network, and the others join it by ticket.")
	for i, member := range []struct {
		name   string
		rights acl.Permissions
	}{
		demoResearch: {"research", acl.Permissions{Admin: true}},
		demoWriter:   {"writer", acl.Permissions{Read: []string{"*"}, Write: []string{"facts/*"}}},
		demoReviewer: {"reviewer", acl.Permissions{Read: []string{"*"}}},
	} {
		option := peer.Name(member.name)
		if i != demoResearch {
			ticket, err := d.peers[demoResearch].Invite(ctx, member.name, member.rights)
			if err != nil {
				return err
			}
			option = peer.Join(ticket)
		}
		p, err := peer.Open(ctx, filepath.Join(d.dir, member.name), option)
		if err != nil {
			return err
		}
		d.peers = append(d.peers, p)
		agent, err := p.Agent(member.name)
		if err != nil {
			return err
		}
		d.agents = append(d.agents, agent)
		d.say("   %-8s  %s", member.name, describeRights(member.rights))
	}
	return nil
}

func (d *demo) disagree(ctx context.Context) error {
	d.say("")
	d.say("2. The writer is cut off. Both sides write Project_Alpha has_budget.")
	d.peers[demoWriter].Block(d.peers[demoResearch].ID(), d.peers[demoReviewer].ID())
	d.writes = map[*peer.Agent]crdt.ID{}
	for _, claim := range []struct {
		by         *peer.Agent
		budget     string
		confidence float64
	}{{d.agents[demoWriter], "$150,000", 0.9}, {d.agents[demoResearch], "$100,000", 0.8}} {
		res, err := claim.by.Write(ctx, "facts", crdt.Fact{
			Subject: "Project_Alpha", Predicate: "has_budget", Object: claim.budget, Confidence: &claim.confidence,
		})
		if err != nil {
			return err
		}
		d.writes[claim.by] = res.ID
		d.say("   %-8s  writes %s with confidence %v", claim.by.Name(), claim.budget, claim.confidence)
	}
	_, err := d.readAll(ctx, d.agents[demoResearch])
	return err
}

func (d *demo) heal(ctx context.Context) error {
	d.say("")
	d.say("3. The partition heals. Nobody writes again.")
	d.peers[demoWriter].Unblock(d.peers[demoResearch].ID(), d.peers[demoReviewer].ID())
	rows, err := d.readAll(ctx, d.agents[demoResearch], d.agents[demoWriter])
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.ID != d.writes[d.agents[demoWriter]] || len(row.Rivals) != 1 {
			return fmt.Errorf("the peers did not converge: one reads %s with %d rivals", row.Object, len(row.Rivals))
		}
	}
	d.say("   The loser is kept, with the reason: %s", rows[0].Rivals[0].Rationale)
	if d.json {
		raw, err := httpapi.EncodeRequest(peer.FactPage{Facts: rows[:1]})
		d.printJSON(raw)
		return err
	}
	return nil
}

// readAll has each agent read the budget, once the authors' writes have reached
// everyone on their side of any partition.
func (d *demo) readAll(ctx context.Context, authors ...*peer.Agent) (rows []crdt.Row, err error) {
	for _, author := range authors {
		if err := author.WaitReplicated(ctx, d.writes[author], len(authors)); err != nil {
			return nil, err
		}
	}
	for _, agent := range d.agents {
		facts, err := agent.Get(ctx, "facts", "Project_Alpha", "has_budget")
		if err != nil {
			return nil, err
		}
		if len(facts) != 1 {
			return nil, fmt.Errorf("%s reads %d budgets", agent.Name(), len(facts))
		}
		status, err := agent.Status(ctx)
		if err != nil {
			return nil, err
		}
		d.say("   %-8s  reads  %s  (log digest %.12s)", agent.Name(), facts[0].Object, status.Digest)
		rows = append(rows, facts[0])
	}
	return rows, nil
}

func (d *demo) trespass(ctx context.Context) error {
	d.say("")
	d.say("4. The writer tries a namespace that it may only read.")
	_, err := d.agents[demoWriter].Write(ctx, "entities", crdt.Fact{Subject: "Project_Alpha", Predicate: "is_a", Object: "project"})
	if !errors.Is(err, acl.ErrDenied) {
		return errors.Join(errors.New("the write was not refused"), err)
	}
	d.say("   %v", err)
	return nil
}
