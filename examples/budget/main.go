// Two agents on separate peers disagree about a budget. Whichever writes first,
// and whether or not they are connected at the time, both end up reading the
// more confident claim, and can see the one that lost.
//
//	go run ./examples/budget
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func main() {
	for _, partitioned := range []bool{false, true} {
		for _, first := range []string{"research", "writer"} {
			fmt.Printf("%s writes first, partitioned: %v\n", first, partitioned)
			if err := run(first, partitioned); err != nil {
				log.Fatal(err)
			}
		}
	}
}

func run(first string, partitioned bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "factmesh-budget")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// The first peer founds a network, and hosts research.
	a, err := peer.Open(ctx, filepath.Join(dir, "a"))
	if err != nil {
		return err
	}
	defer a.Close()
	research, err := a.Register(ctx, "research", acl.Permissions{Write: []string{"facts/*", "entities/*"}})
	if err != nil {
		return err
	}

	// The second joins with a ticket, and hosts writer.
	ticket, err := a.Invite(ctx, "writer", acl.Permissions{Read: []string{"*"}, Write: []string{"facts/*"}})
	if err != nil {
		return err
	}
	b, err := peer.Open(ctx, filepath.Join(dir, "b"), peer.Join(ticket))
	if err != nil {
		return err
	}
	defer b.Close()
	writer, err := b.Agent("writer")
	if err != nil {
		return err
	}

	claims := []claim{{research, "$100,000", 0.8}, {writer, "$150,000", 0.9}}
	if first == "writer" {
		claims[0], claims[1] = claims[1], claims[0]
	}
	if err := disagree(ctx, a, b, claims, partitioned); err != nil {
		return err
	}

	for _, agent := range []*peer.Agent{research, writer} {
		facts, err := agent.Read(ctx, "facts", "Project_Alpha budget")
		if err != nil {
			return err
		}
		for _, f := range facts {
			fmt.Printf("  %s reads %s\n", agent.Name(), f.Object)
			for _, rival := range f.Rivals {
				fmt.Printf("    lost: %s\n", rival.Rationale)
			}
		}
	}

	_, err = writer.Write(ctx, "entities", crdt.Fact{Subject: "Project_Alpha", Predicate: "is_a", Object: "project"})
	if !errors.Is(err, acl.ErrDenied) {
		return errors.Join(errors.New("the write to entities should have been refused"), err)
	}
	fmt.Printf("  %v\n", err)
	return nil
}

type claim struct {
	agent      *peer.Agent
	budget     string
	confidence float64
}

// disagree makes the claims in turn, and returns once both peers hold them.
func disagree(ctx context.Context, a, b *peer.Peer, claims []claim, partitioned bool) error {
	if partitioned {
		a.Block(b.ID())
	}
	ids := make([]crdt.ID, len(claims))
	for i, c := range claims {
		res, err := c.agent.Write(ctx, "facts", crdt.Fact{
			Subject: "Project_Alpha", Predicate: "has_budget", Object: c.budget, Confidence: new(c.confidence),
		})
		if err == nil && !partitioned {
			err = c.agent.WaitReplicated(ctx, res.ID, 1)
		}
		if err != nil {
			return err
		}
		ids[i] = res.ID
		fmt.Printf("  %s writes %s at %v: %s\n", c.agent.Name(), c.budget, c.confidence, res.Resolution.Action)
	}
	a.Unblock(b.ID())
	for i, c := range claims {
		if err := c.agent.WaitReplicated(ctx, ids[i], 1); err != nil {
			return err
		}
	}
	return nil
}
